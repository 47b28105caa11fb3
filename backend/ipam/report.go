package ipam

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Report is all that an agent knows of its host. Sending one twice changes nothing.
type Report struct {
	NICs      []NIC    `json:"nics,omitempty" maxItems:"256"`
	Addresses []string `json:"addresses,omitempty" maxItems:"4096" doc:"Those that the host has now, without prefix lengths."`
	// Digest is of all of /etc/netplan. When that holds only the file at FilePath, it is that file's hash.
	Digest  string   `json:"digest" minLength:"64" maxLength:"64"`
	Applied string   `json:"applied,omitempty" maxLength:"64" doc:"The hash of the file that the agent last confirmed."`
	Files   []string `json:"files,omitempty" maxItems:"256" doc:"What is in /etc/netplan, in order and with secrets masked."`
	Revert  *Revert  `json:"revert,omitempty"`
}

// Revert says that an agent tried an order, and went back.
type Revert struct {
	Order  string `json:"order" maxLength:"200"`
	Reason string `json:"reason" maxLength:"2000"`
}

// Reply answers a Report.
type Reply struct {
	Host  string `json:"host"`
	Phase Phase  `json:"phase"`
	// Order is absent when the agent is to leave the host as it is.
	Order *Order `json:"order,omitempty"`
}

// Order tells an agent to put an approved file in the place of what it has just reported.
type Order struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
	Hash     string `json:"hash"`
	Content  string `json:"content"`
}

// Report takes in what the calling agent says, and answers with what it is to do.
// It creates the host if there is none. A report with no news writes nothing.
func (s *Service) Report(ctx context.Context, report *Report) (*Reply, error) {
	h, err := s.ownHost(ctx)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	news := h == nil || h.takeIn(report, time.Now())
	if h != nil && news {
		if err := s.agents.admitNews(h, time.Now()); err != nil {
			return nil, err
		}
	}
	if news {
		if err := s.update(ctx, func(d *draft) (err error) {
			h, err = d.record(report)
			return err
		}); err != nil {
			return nil, err
		}
	}
	s.agents.of(h).last.Store(new(time.Now().UTC()))
	reply := &Reply{Host: h.ID, Phase: h.shownPhase()}
	held, err := h.heldBack(s.store.Reader(ctx))
	if !held {
		reply.Order = h.order()
	}
	return reply, err
}

// OwnFile returns the effective file of the calling host.
func (s *Service) OwnFile(ctx context.Context) (*Revision, error) {
	h, err := s.ownHost(ctx)
	if err != nil {
		return nil, err
	}
	if h.effective == nil {
		return nil, noFileYet(h.ID, h.message())
	}
	return h.effective.shown(), nil
}

func (s *Service) ownHost(ctx context.Context) (h *host, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		id, err := callingHost(ctx)
		if err != nil {
			return err
		}
		found, err := readHosts(r, []string{id})
		if len(found) == 0 {
			return cmp.Or(err, catalog.NotFound(refOf(kindHost, id)))
		}
		h = found[0]
		return err
	})
	return h, err
}

func (d *draft) record(report *Report) (*host, error) {
	id, err := callingHost(d.ctx)
	if err != nil {
		return nil, err
	}
	h, _ := d.host(id)
	if h == nil {
		if h, err = d.enroll(id, report.NICs); err != nil {
			return nil, err
		}
	}
	wasConfirmed, wasReverted, wasForeign := h.confirmed(), h.reverted(), h.foreign()
	h.takeIn(report, d.tx.Now)
	d.settle([]*host{h})
	note := func(action string, topic audit.Topic, format string, args ...any) {
		audit.Write(d.ctx, d.tx, audit.Event{Action: action, Object: refOf(kindHost, id).String(), Detail: fmt.Sprintf(format, args...), Topic: topic})
	}
	switch {
	case h.confirmed() && !wasConfirmed:
		note("confirm-netplan", "", "revision %d is in place", h.state.Revision)
	case h.reverted() && !wasReverted:
		note("revert-netplan", audit.Alerts, "went back from revision %d: %s", h.state.Revision, h.state.Agent.Reason)
		// In the same entry, so that no other agent is told to start in between.
		rollout, err := store.Get[Rollout](d.tx, h.state.Rollout)
		d.tx.Fail(err)
		d.stop(rollout, revertedBy(h))
	case h.foreign() && !wasForeign:
		note("report-drift", "", "/etc/netplan holds what nobody has approved")
	}
	return h, nil
}

// enroll creates a host from the NICs that its agent found.
func (d *draft) enroll(id string, nics []NIC) (*host, error) {
	var refusal error
	if len(nics) == 0 {
		refusal = fault.New(fault.InvalidArgument, "there is no IpamHost %s, and its agent found no NICs to make one from; apply it", id)
	}
	nics = slices.Clone(nics)
	checkNICs(nics, func(i int, field, message string) {
		refusal = fault.New(fault.InvalidArgument, "cannot make IpamHost %s: the %s of %q: %s", id, field, nics[i].Name, message)
	})
	if refusal != nil {
		return nil, refusal
	}
	sortNICs(nics)
	h := &host{hostRow: &hostRow{}}
	document := newDocument(kindHost, id, nil, HostSpec{NICs: nics, UpdateMode: modeManual})
	change := d.saveHost(h, document, false)
	d.tx.Fail(describe(&change, nil, document))
	if err := d.checkMACs(h.hostRow, ""); err != nil {
		return nil, fault.New(fault.Conflict, "cannot make IpamHost %s: %v", id, err)
	}
	audit.Write(d.ctx, d.tx, audit.Event{Action: "create", Object: change.String(), Diff: change.Diff})
	return h, nil
}

// orderID differs for a host that was deleted and made again, whose revisions count from 1 anew.
func (h *host) orderID() string { return fmt.Sprintf("%s/%d", h.UID, h.state.Revision) }

func (h *host) order() *Order {
	if h.effective == nil || h.foreign() || h.confirmed() || h.reverted() {
		return nil
	}
	return &Order{ID: h.orderID(), Revision: h.state.Revision, Hash: h.effective.Hash, Content: h.effective.Content}
}

// Bare returns the address without its prefix length.
func (a HostAddress) Bare() string {
	prefix, _ := netip.ParsePrefix(a.Address)
	return prefix.Addr().String()
}
