package review

import (
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// forecastRounds bounds how often a forecast renders hosts again because another host's render concerns them.
const forecastRounds = 8

// Forecast does a transaction's jobs at once, as the reconciler would, and says what came of them. It is for a dry run.
func (f *Files) Forecast(all *state.Hosts) (*wire.HostImpact, error) {
	ids, err := f.queuedHosts(all)
	if err != nil {
		return nil, err
	}
	outcomes := map[string]*outcome{}
	for range forecastRounds {
		hosts := all.Load(ids)
		pins := f.Pins.OfHosts(hosts)
		f.Allocator.Prefetch(hosts)
		for _, h := range hosts {
			if outcomes[h.ID] == nil {
				f.Requests.noteClosed(h)
				outcomes[h.ID] = &outcome{before: *h.Status}
			}
			outcomes[h.ID].render(f, h, pins[h.ID])
		}
		ids, err = f.concernedNext(outcomes)
		if err != nil {
			return nil, err
		}
	}
	impact := impactOf(outcomes)
	impact.Subnets = f.Allocator.Rooms()
	return impact, nil
}

// queuedHosts returns the hosts of the jobs in the reconciler's order, which decides who gets a Subnet's last address.
// That first does the jobs which name their hosts, and puts the hosts of the others behind those.
func (f *Files) queuedHosts(all *state.Hosts) (ids []string, _ error) {
	seen := map[string]bool{}
	for _, namesHosts := range []bool{true, false} {
		for _, job := range lists.Filter(f.Jobs.Queued(), func(j *state.Job) bool { return (j.Hosts != nil) == namesHosts }) {
			concerned, err := f.Layout.HostsOf(f.Tx.Peek(), job)
			if err != nil {
				return nil, err
			}
			if job.Reopen {
				f.Requests.Reopen(all.Load(concerned))
			}
			for _, id := range concerned {
				if !seen[id] {
					seen[id] = true
					ids = append(ids, id)
				}
			}
		}
	}
	return ids, nil
}

// concernedNext returns the hosts that the reconciler would render because of the renders so far.
func (f *Files) concernedNext(outcomes map[string]*outcome) ([]string, error) {
	freed, ids := f.Allocator.Effects()
	if freed {
		failed, err := (&state.Job{Failed: true}).HostIDs(f.Tx)
		if err != nil {
			return nil, err
		}
		ids = append(ids, failed...)
		for id, o := range outcomes {
			if o.failure != nil {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// outcome is what a forecast has found of one host.
type outcome struct {
	before state.Status

	failure            error
	created, automatic bool
	change             *state.PendingChange
	diff, move         string
	warnings           []string
}

func (o *outcome) render(f *Files, h *state.Host, pins []*state.IPaddr) {
	file, failure := f.Renderer.Render(h, f.Adopter.Adopt(h, pins))
	o.failure = failure
	switch {
	case failure != nil:
	case h.Effective == nil:
		o.created = true
	case isNewChange(h, file, f.Tx.Now):
		o.change, o.diff, o.move = f.Requests.describe(h, file), h.DiffTo(file), moveOf(h.Effective.Slots, file.Slots)
	}
	o.warnings = lists.Filter(h.Status.Warnings, func(w string) bool { return !slices.Contains(o.before.Warnings, w) })
	f.consider(h, file, failure)
	o.automatic = o.before.Revision > 0 && h.Status.Revision > o.before.Revision
	f.Allocator.Record(h)
}

// moveOf says which addresses a host loses, and which it gets in their place. It is empty if the host loses none.
func moveOf(before, after []state.Slot) string {
	onlyIn := func(these, those []state.Slot) string {
		only := lists.Filter(these, func(slot state.Slot) bool { return state.SlotAt(those, slot.Scoped()) == nil })
		return strings.Join(lists.Map(only, func(slot state.Slot) string { return slot.Addr().String() }), ", ")
	}
	lost, gained := onlyIn(before, after), onlyIn(after, before)
	switch {
	case lost == "":
		return ""
	case gained == "":
		return "lose " + lost
	}
	return "move from " + lost + " to " + gained
}

func impactOf(outcomes map[string]*outcome) *wire.HostImpact {
	impact := &wire.HostImpact{
		Created: []string{}, Automatic: []string{},
		Moves: []wire.HostRemark{}, Failures: []wire.HostRemark{}, Warnings: []wire.HostRemark{},
	}
	changes := map[string]*state.PendingChange{}
	for _, id := range slices.Sorted(maps.Keys(outcomes)) {
		o := outcomes[id]
		if o.failure != nil {
			impact.Failures = append(impact.Failures, wire.HostRemark{Host: id, Message: o.failure.Error()})
		}
		if o.created {
			impact.Created = append(impact.Created, id)
		}
		if o.automatic {
			impact.Automatic = append(impact.Automatic, id)
		}
		if o.change != nil {
			changes[id] = o.change
		}
		if o.move != "" {
			impact.Moves = append(impact.Moves, wire.HostRemark{Host: id, Message: o.move})
		}
		for _, warning := range o.warnings {
			impact.Warnings = append(impact.Warnings, wire.HostRemark{Host: id, Message: warning})
		}
	}
	impact.Groups = groupChanges(changes)
	for _, group := range impact.Groups {
		group.Diff = outcomes[group.Hosts[0]].diff
	}
	return impact
}

// isNewChange reports whether a render is a change that was not waiting for approval already.
func isNewChange(h *state.Host, file *state.File, now time.Time) bool {
	if h.IsEffective(file) || file.Hash == h.Status.Declined {
		return false
	}
	waiting := h.Status.Candidate != nil && h.Status.Candidate.Hash == file.Hash
	return !waiting || h.UpdatesItself(now)
}
