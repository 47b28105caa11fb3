package ipam

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
)

// Host is a host as people see it.
type Host struct {
	ID         string        `json:"id"`
	Namespace  string        `json:"namespace"`
	Name       string        `json:"name"`
	Labels     []Label       `json:"-"`
	Phase      Phase         `json:"phase"`
	Message    string        `json:"message,omitempty"`
	Warnings   []string      `json:"warnings,omitempty"`
	Template   string        `json:"template,omitempty"`
	UpdateMode string        `json:"updateMode"`
	NICs       []NIC         `json:"nics"`
	Addresses  []HostAddress `json:"addresses"`
	Effective  *Revision     `json:"effective,omitempty"`
	Candidate  *Candidate    `json:"candidate,omitempty"`
	Agent      *Agent        `json:"agent,omitempty"`
	Rollout    string        `json:"rollout,omitempty"`
	// Duties is set when one host is asked for.
	Duties []Duty `json:"duties,omitempty"`

	declared *Document[HostSpec]
}

// Manifest returns the document to edit and apply.
func (h *Host) Manifest() (string, error) { return manifest.YAML(h.declared) }

// HostAddress is an address in a host's effective file.
type HostAddress struct {
	Address   string   `json:"address"`
	Interface string   `json:"interface"`
	Subnet    string   `json:"subnet,omitempty"`
	Services  []string `json:"services,omitempty"`
}

// Candidate is a file that would replace the effective one.
type Candidate struct {
	Hash       string    `json:"hash"`
	Content    string    `json:"content"`
	Diff       string    `json:"diff"`
	Risks      []string  `json:"risks,omitempty"`
	RenderedAt time.Time `json:"renderedAt"`
	// Approval is the id of the pending request, if there is one.
	Approval string `json:"approval,omitempty"`
}

// Devices returns the interfaces of the file.
func (c *Candidate) Devices() []netplan.Device { return netplan.Devices(c.Content) }

// Agent is what is known from a host's agent.
type Agent struct {
	AppliedHash string     `json:"appliedHash,omitempty"`
	AppliedAt   *time.Time `json:"appliedAt,omitempty"`
	// LastSeen is known only to the node that the agent calls.
	LastSeen *time.Time `json:"lastSeen,omitempty"`
	// Drift is a diff from the effective file to what is on the host, when that is not Holdfast's.
	Drift string `json:"drift,omitempty"`
	// Differences are in its NICs and addresses, each a sentence.
	Differences []string `json:"differences,omitempty"`
	// Reverted says why it went back from the effective file.
	Reverted string `json:"reverted,omitempty"`
}

// shownPhase takes into account an edit that the reconciler has not seen yet.
func (h *host) shownPhase() Phase {
	if h.state.Observed != h.Generation {
		return Rendering
	}
	return h.state.Phase
}

func (h *host) message() string { return h.messageFor(h.shownPhase()) }

func (h *host) messageFor(phase Phase) string {
	const reopen = "; change it, or offer it again with `holdfast apply --force`"
	switch state := h.state; phase {
	case Rendering:
		return "it has not been rendered yet"
	case Failed:
		return strings.ReplaceAll(state.Error, "\n", "; also ")
	case AwaitingApproval:
		return h.offerMessage()
	case Scheduled:
		return fmt.Sprintf("revision %d is approved, and waits for its batch of rollout %s", state.Revision, state.Rollout)
	case Rejected:
		return "candidate " + Short(state.Declined) + " was rejected" + reopen
	case RolledBack:
		return "a rollback keeps candidate " + Short(state.Declined) + " from being effective" + reopen
	case Applying:
		return fmt.Sprintf("revision %d is approved, and its agent has not confirmed it yet", state.Revision)
	case Reverted:
		return fmt.Sprintf("its agent went back from revision %d: %s; correct it, roll it back, or try it again with `holdfast host rollback --to %[1]d`",
			state.Revision, state.Agent.Reason)
	}
	return ""
}

func (h *host) offerMessage() string {
	message := "candidate " + Short(h.offered().Hash)
	switch {
	case h.state.Rollback != nil:
		message = fmt.Sprintf("the rollback to revision %d, %s", h.state.RollbackTo, Short(h.state.Rollback.Hash))
	case h.foreign():
		message += ", in place of what the agent found in /etc/netplan"
	}
	if offer := h.state.Offer; offer != nil && len(offer.Risks) > 0 {
		message += "; high risk: " + strings.Join(offer.Risks, "; ")
	}
	return message
}

func (l *layout) addressesOf(h *host) []HostAddress {
	if h.effective == nil {
		return []HostAddress{}
	}
	return each(h.effective.Slots, func(s slot) HostAddress {
		return HostAddress{Address: s.Address.String(), Interface: s.Interface, Subnet: s.Subnet, Services: l.subnet(s.Subnet).services()}
	})
}

func (s *Service) agentOf(h *host) *Agent {
	reported := h.state.Agent
	if reported == nil {
		return nil
	}
	agent := &Agent{AppliedHash: reported.Applied, AppliedAt: reported.AppliedAt, LastSeen: s.agents.lastSeen(h), Differences: reported.Differences}
	if h.foreign() && h.effective != nil {
		agent.Drift = manifest.DiffText(h.effective.Content, reported.Found)
	}
	if h.reverted() {
		agent.Reverted = reported.Reason
	}
	return agent
}

func (s *Service) show(l *layout, h *host) *Host {
	shown := &Host{
		ID: h.ID, Namespace: h.Namespace, Name: h.Name, Labels: labelList(h.Labels),
		Phase: h.shownPhase(), Message: h.message(), Warnings: h.state.Warnings,
		Template: refOf(kindTemplate, h.state.Template).Name, UpdateMode: h.Spec.UpdateMode, NICs: append([]NIC{}, h.Spec.NICs...),
		Addresses: l.addressesOf(h), Effective: h.effective.shown(), Agent: s.agentOf(h), Rollout: h.state.Rollout, declared: h.declared(kindHost),
	}
	if file := cmp.Or(h.state.Rollback, h.state.Candidate); file != nil {
		shown.Candidate = &Candidate{Hash: file.Hash, Content: file.Content, Diff: h.diffTo(file), RenderedAt: file.RenderedAt, Approval: h.state.Request}
		if h.state.Offer != nil {
			shown.Candidate.Risks = h.state.Offer.Risks
		}
	}
	return shown
}

func (s *Service) showAll(r store.Reader, ids []string) ([]*Host, error) {
	l, err := readLayout(r)
	if err != nil {
		return nil, err
	}
	hosts, err := readHosts(r, ids)
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Compare(a.ID, b.ID) })
	return each(hosts, func(h *host) *Host { return s.show(l, h) }), err
}

// Host returns one host.
func (s *Service) Host(ctx context.Context, namespace, name string) (*Host, error) {
	hosts, err := view(ctx, s, func(r store.Reader) ([]*Host, error) { return s.showAll(r, []string{idOf(namespace, name)}) })
	if len(hosts) == 0 {
		return nil, cmp.Or(err, catalog.NotFound(refOf(kindHost, idOf(namespace, name))))
	}
	duties, errDuties := s.config.Duties(ctx)
	hosts[0].Duties = duties.of(hosts[0].ID, name)
	return hosts[0], cmp.Or(err, errDuties)
}

// view reads the state of one moment for a viewer.
func view[T any](ctx context.Context, s *Service, read func(store.Reader) (T, error)) (result T, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return result, err
	}
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		result, err = read(r)
		return err
	})
	return result, err
}
