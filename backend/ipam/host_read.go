package ipam

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/catalog"
	"holdfast/backend/identity"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/manifest"
	"holdfast/backend/store"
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
	agent := &Agent{AppliedHash: reported.Applied, AppliedAt: reported.AppliedAt, Differences: reported.Differences}
	if at, ok := s.lastSeen.Load(h.UID); ok {
		agent.LastSeen = new(at.(time.Time))
	}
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
	return hosts[0], err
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

// HostFilter selects hosts. Its empty fields select all.
type HostFilter struct {
	Namespace, Selector string
	Phases              []Phase
	// Text is part of a name, an address or a MAC.
	Text string
}

// phaseOfHost is shownPhase in SQL, for a row of the hosts' table.
const phaseOfHost = "COALESCE((SELECT phase FROM " + StatesTable + " s WHERE s.id = " + HostsTable + ".id AND observed = generation), '" + string(Rendering) + "')"

// selectHosts returns the ids of the hosts that a filter selects, in order.
func selectHosts(r store.Reader, filter HostFilter) ([]string, error) {
	selector, err := catalog.ParseSelector(filter.Selector)
	if err != nil {
		return nil, err
	}
	query := named(r.DB().Model(&hostRow{}), filter.Namespace, "").Order("id")
	if len(filter.Phases) > 0 {
		query = query.Where(phaseOfHost+" IN ?", filter.Phases)
	}
	if text := searchText(filter.Text); text != "" {
		query = query.Where("instr(name, @text) OR instr(aliases, @mac) OR id IN (SELECT host FROM "+addressesTable+" WHERE instr(address, @text))",
			map[string]any{"text": text, "mac": macText(text)})
	}
	if len(selector) == 0 {
		var ids []string
		return ids, query.Pluck("id", &ids).Error
	}
	var rows []*hostRow
	err = query.Select("id", "uid", "labels", "spec").Find(&rows).Error
	return each(keep(rows, func(h *hostRow) bool { return selector.Matches(h.allLabels()) }), func(h *hostRow) string { return h.ID }), err
}

// searchText spells what someone looks for as it is stored.
func searchText(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	bare, _, _ := strings.Cut(text, "/")
	if addr, err := address.Parse(bare); err == nil {
		return addr.String()
	}
	return text
}

// macText spells a MAC, or part of one, as it is stored. Text that cannot be one matches no alias.
func macText(text string) string {
	if mac, err := address.ParseMAC(text); err == nil {
		return mac
	}
	if text = strings.ReplaceAll(text, "-", ":"); strings.Contains(text, ":") {
		return text
	}
	return "\n"
}

// Hosts returns up to limit hosts whose ids come after the given one, and how many there are on all pages.
func (s *Service) Hosts(ctx context.Context, filter HostFilter, after string, limit int) (page []*Host, total int, err error) {
	page, err = view(ctx, s, func(r store.Reader) ([]*Host, error) {
		ids, err := selectHosts(r, filter)
		if err != nil {
			return nil, err
		}
		total = len(ids)
		ids = keep(ids, func(id string) bool { return id > after })
		return s.showAll(r, ids[:min(len(ids), limit)])
	})
	return page, total, err
}

// HostCount is how many hosts are in a phase.
type HostCount struct {
	Phase Phase
	Count int
}

// HostCounts counts the hosts in each phase that has any.
func (s *Service) HostCounts(ctx context.Context) ([]*HostCount, error) {
	return view(ctx, s, func(r store.Reader) (counts []*HostCount, err error) {
		err = r.DB().Raw("SELECT " + phaseOfHost + " AS phase, count(*) AS count FROM " + HostsTable + " GROUP BY 1 ORDER BY 1").Scan(&counts).Error
		return counts, err
	})
}
