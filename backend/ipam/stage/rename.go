package stage

import (
	"fmt"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Rename gives a host another id. Its files, history, addresses, pins and agent's tokens go with it.
func (st *Hosts) Rename(id, newID string) ([]catalog.Change, error) {
	h, err := st.Hosts.Get(id)
	if err != nil {
		return nil, err
	}
	to := spec.Ref(spec.KindHost, newID)
	if err := st.checkRename(h, to); err != nil {
		return nil, err
	}
	before, pins := h.Declared(spec.KindHost), st.Pins.OfHost(h)
	st.Requests.Withdraw(h)
	st.Allocator.Release(h)
	revisions := st.Hosts.Delete(h)

	renamed := &state.Host{HostRow: new(*h.HostRow), Status: new(*h.Status)}
	renamed.Row, renamed.Status.Row = store.Row{ID: newID}, store.Row{ID: newID}
	renamed.Namespace, renamed.Name, renamed.Updated = to.Namespace, to.Name, st.Tx.Now
	for _, revision := range revisions {
		moved := new(*revision)
		moved.Row = store.Row{ID: state.RevisionID(newID, revision.Number)}
		st.Tx.Insert(moved)
		if moved.Number == h.Status.Revision {
			renamed.Effective = moved
		}
	}
	renamed.Status.ClearRollback()
	st.Hosts.Put(renamed)
	for _, pin := range pins {
		if err := st.movePin(pin, h, renamed); err != nil {
			return nil, err
		}
	}
	st.Approver.Files.Save(renamed)
	auth.MoveScope(st.Tx, TokenScope(id), TokenScope(newID))
	st.Jobs.AddHosts([]string{newID}, false)

	change := catalog.Change{Ref: to, Action: catalog.Updated}
	change.Notes = []string{fmt.Sprintf(
		"It was IpamHost %s, and keeps its addresses, its history, its agent's token and %s.",
		id, lists.Count(len(pins), "pin"))}
	err = spec.Describe(&change, before, renamed.Declared(spec.KindHost))
	return []catalog.Change{change}, err
}

func (st *Hosts) checkRename(h *state.Host, to catalog.Ref) error {
	risks := st.Requests.RoleRisks(h)
	switch {
	case !spec.IsName(to.Name) || !manifest.IsDNSLabel(to.Namespace):
		return fault.New(fault.InvalidArgument, "a host has %s, and its namespace %s", spec.NameRule, manifest.DNSLabelRule)
	case st.Hosts.Find(spec.ID(to.Namespace, to.Name)) != nil:
		return fault.New(fault.Conflict, "%s exists already; choose another name", to)
	case h.Status.Rollout != "":
		return fault.New(fault.Refused, "%s is in rollout %s; let that finish, or cancel it", h.Ref(), h.Status.Rollout)
	case len(risks) > 0:
		return fault.New(fault.Refused, "%s must keep the name by which a plan knows it: %s", h.Ref(), risks[0])
	}
	return nil
}

// movePin points a pin at a renamed host. It follows the host into another namespace, where alone it has an effect.
func (st *Hosts) movePin(pin *state.IPaddr, from, to *state.Host) error {
	moved := new(*pin)
	if pin.Namespace != to.Namespace {
		moved.Row, moved.Namespace = store.Row{ID: spec.ID(to.Namespace, pin.Name)}, to.Namespace
		if st.Pins.Get(moved.ID) != nil {
			return fault.New(fault.Conflict, "its pin %s cannot follow it, as IPaddr %s exists; delete one", pin.ID, moved.ID)
		}
		st.Pins.Delete(pin)
		st.Allocator.HoldForIPaddr(st.Layout.AddressOf(pin), moved.ID, pin.Spec.SubnetRef)
	}
	if pin.Target == from.ID {
		moved.Spec.Host = to.Name
	}
	moved.Target, moved.Updated = moved.DeclaredTarget(), st.Tx.Now
	moved.Generation++
	st.Pins.Put(moved)
	return nil
}
