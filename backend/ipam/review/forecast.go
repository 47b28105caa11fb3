package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Forecast does a transaction's jobs at once, as the reconciler would, and says what came of them. It is for a dry run.
func (f *Files) Forecast(all *state.Hosts, jobs []*state.Job) (*wire.HostImpact, error) {
	concerned := map[string]bool{}
	for _, job := range jobs {
		ids, err := job.HostIDs(f.Tx)
		if err != nil {
			return nil, err
		}
		if job.Reopen {
			f.Requests.Reopen(all.Load(ids))
		}
		for _, id := range ids {
			concerned[id] = true
		}
	}
	hosts := all.Load(slices.Sorted(maps.Keys(concerned)))
	pins := f.Pins.OfHosts(hosts)
	result := forecast{
		impact: &wire.HostImpact{
			Created:   []string{},
			Automatic: []string{},
			Failures:  []wire.HostRemark{},
			Warnings:  []wire.HostRemark{},
		},
		changes: map[string]*state.PendingChange{},
		diffs:   map[string]string{},
	}
	for _, h := range hosts {
		result.add(f, h, pins[h.ID])
	}
	impact := result.impact
	impact.Groups = groupChanges(result.changes)
	for _, group := range impact.Groups {
		group.Diff = result.diffs[group.Hosts[0]]
	}
	impact.Subnets = f.Allocator.Room()
	return impact, nil
}

// forecast is an impact in the making. Its maps are by host.
type forecast struct {
	impact  *wire.HostImpact
	changes map[string]*state.PendingChange
	diffs   map[string]string
}

// add renders a host, and notes what differs from before.
func (c *forecast) add(f *Files, h *state.Host, pins []*state.IPaddr) {
	f.Requests.noteClosed(h)
	before := *h.Status
	impact := c.impact
	file, failure := f.Renderer.Render(h, pins)
	switch {
	case failure != nil:
		impact.Failures = append(impact.Failures, wire.HostRemark{Host: h.ID, Message: failure.Error()})
	case h.Effective == nil:
		impact.Created = append(impact.Created, h.ID)
	case isNewChange(h, file, f.Tx.Now):
		c.changes[h.ID] = f.Requests.describe(h, file)
		c.diffs[h.ID] = h.DiffTo(file)
	}
	for _, warning := range h.Status.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			impact.Warnings = append(impact.Warnings, wire.HostRemark{Host: h.ID, Message: warning})
		}
	}
	f.consider(h, file, failure)
	if before.Revision > 0 && h.Status.Revision > before.Revision {
		impact.Automatic = append(impact.Automatic, h.ID)
	}
	f.Allocator.HoldForHost(h, h.Slots())
}

// isNewChange reports whether a render is a change that was not waiting for approval already.
func isNewChange(h *state.Host, file *state.File, now time.Time) bool {
	if file.Hash == h.Effective.Hash || file.Hash == h.Status.Declined {
		return false
	}
	waiting := h.Status.Candidate != nil && h.Status.Candidate.Hash == file.Hash
	return !waiting || h.UpdatesItself(now)
}

// Annotate tells the impact in the notes of the last change, which is the last thing that a dry run prints.
func Annotate(impact *wire.HostImpact, changes []catalog.Change) {
	var notes []string
	say := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if len(impact.Created) > 0 {
		say("%s would get a first file: %s.", lists.Count(len(impact.Created), "host"), lists.Brief(impact.Created))
	}
	for _, g := range impact.Groups {
		risk := ""
		if len(g.Risks) > 0 {
			risk = " This is high risk: " + strings.Join(g.Risks, "; ") + "."
		}
		say("%s would change like this: %s.%s\n%s", lists.Count(len(g.Hosts), "host"), lists.Brief(g.Hosts), risk, g.Diff)
	}
	if len(impact.Automatic) > 0 {
		say("%s would not wait for approval: %s.", lists.Count(len(impact.Automatic), "host"), lists.Brief(impact.Automatic))
	}
	for message, hosts := range byMessage(impact.Failures) {
		say("%s would fail: %s: %s.", lists.Count(len(hosts), "host"), lists.Brief(hosts), message)
	}
	for message, hosts := range byMessage(impact.Warnings) {
		say("Warning for %s: %s.", lists.Brief(hosts), message)
	}
	if len(impact.Created)+len(impact.Groups)+len(impact.Failures) == 0 {
		say("No host's file would change.")
	}
	for _, room := range impact.Subnets {
		say("Subnet %s would have %s of %s addresses left.", room.Subnet, address.FormatCount(room.Allocatable),
			address.FormatCount(room.Capacity))
	}
	for n := range slices.Backward(changes) {
		if changes[n].Action != catalog.Unchanged {
			changes[n].Notes = append(changes[n].Notes, notes...)
			return
		}
	}
}

// byMessage yields each message once, in order, with the hosts that it is about.
func byMessage(remarks []wire.HostRemark) func(yield func(string, []string) bool) {
	hosts := map[string][]string{}
	for _, remark := range remarks {
		hosts[remark.Message] = append(hosts[remark.Message], remark.Host)
	}
	return func(yield func(string, []string) bool) {
		for _, message := range slices.Sorted(maps.Keys(hosts)) {
			if !yield(message, hosts[message]) {
				return
			}
		}
	}
}
