// Package render makes one host's netplan file: it finds the host's template, and answers the template's calls with
// NICs, Subnets and addresses. An address is a pinned one, else the one that the host had, else a new one.
package render

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/state"
)

// Renders counts the files that this process has rendered.
var Renders = promauto.NewCounter(prometheus.CounterOpts{
	Name: "holdfast_host_renders_total",
	Help: "Netplan files that this node has rendered, dry runs included.",
})

// Renderer renders hosts within one transaction.
type Renderer struct {
	Layout    *layout.Layout
	Allocator *allocator.Allocator
	Secrets   *secrets.Secrets
	Now       time.Time
}

// Sketch renders a host only to see what its template does with it. It changes nothing, and holds no address.
// The file is nil if the render fails.
func (r *Renderer) Sketch(h *state.Host) (file *state.File, subnets []string) {
	defer r.Allocator.PutBack()
	sketched := *h
	sketched.Status = new(*h.Status)
	file, _ = r.Render(&sketched, nil) // the host's own render reports a failure
	return file, sketched.Status.Subnets
}

// Render makes a host's file, and notes in the host's status which template and Subnets it used, and any warnings.
// The caller must hold the addresses that it drew, or put them back, before the next render.
func (r *Renderer) Render(h *state.Host, pins []*state.IPaddr) (*state.File, error) {
	Renders.Inc()
	status := h.Status
	status.Template = ""
	status.TemplateRef = ""
	status.Subnets = nil
	status.Warnings = nil

	template, err := r.Layout.TemplateFor(h.HostRow)
	if err != nil {
		return nil, err
	}
	if template != nil {
		status.Template = template.ID
		status.TemplateRef = template.StatusRef()
	}
	text, err := textFor(h, template)
	if err != nil {
		return nil, err
	}
	cards, err := cardsOf(h, template)
	if err != nil {
		return nil, err
	}
	s := &source{
		layout:    r.Layout,
		allocator: r.Allocator,
		secrets:   r.Secrets,
		host:      h,
		template:  template,
		cards:     cards,
		ipaddrs:   pins,
		pins:      pinsOf(r.Layout, h, pins),
		full:      map[string]int{},
		used:      map[string]bool{},
	}
	rendered, err := s.attempt(text)
	for s.again {
		rendered, err = s.attempt(text)
	}
	status.Subnets = slices.Sorted(maps.Keys(s.used))
	if err == nil {
		err = s.checkPins()
	}
	if err != nil {
		return nil, err
	}
	status.Warnings = append(rendered.Warnings, s.unusedAddresses()...)
	return &state.File{
		Hash:       rendered.Hash,
		Content:    rendered.Content,
		RenderedAt: r.Now,
		Slots:      s.slots,
		Cards:      cards,
	}, nil
}

func textFor(h *state.Host, template *layout.Template) (*netplan.Template, error) {
	if h.Spec.TemplateOverride != "" {
		return netplan.Parse(h.Spec.TemplateOverride)
	}
	return template.Parsed()
}

func cardsOf(h *state.Host, template *layout.Template) (state.Cards, error) {
	var cards state.Cards
	nics := make([]netplan.NIC, len(h.Spec.NICs))
	for i, nic := range h.Spec.NICs {
		nics[i] = netplan.NIC{Name: nic.Name, MAC: nic.MAC, Primary: nic.Primary}
		if nic.Primary {
			cards.Primary = nics[i]
		}
	}
	names := h.Spec.NICNames
	var prefixes []string
	if template != nil && len(names) == 0 {
		names = template.Spec.NICNames
		prefixes = template.Spec.NICPrefixes
	}
	ordered, err := netplan.OrderNICs(nics, names, prefixes)
	cards.Ordered = ordered
	return cards, err
}
