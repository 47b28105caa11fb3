package ipam

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Impact is what an apply would do to hosts and Subnets.
type Impact struct {
	// Created holds the hosts that would get their first file.
	Created []string `json:"created"`
	// Groups holds those whose file would change, and Automatic those among them that would not wait for approval.
	Groups    []*Group `json:"groups"`
	Automatic []string `json:"automatic"`
	Failures  []Remark `json:"failures"`
	Warnings  []Remark `json:"warnings"`
	Subnets   []Room   `json:"subnets"`
}

// Remark is something to know about a host.
type Remark struct {
	Host    string `json:"host"`
	Message string `json:"message"`
}

// Room is what would be left in a Subnet.
type Room struct {
	Subnet      string  `json:"subnet"`
	Capacity    float64 `json:"capacity"`
	Allocatable float64 `json:"allocatable"`
}

// Impact says what applying the files would do to hosts and Subnets, and stores nothing.
func (s *Service) Impact(ctx context.Context, files []manifest.File) (impact *Impact, err error) {
	if err := identity.Require(ctx, identity.Operator, "try documents out"); err != nil {
		return nil, err
	}
	documents, problems := manifest.Read(files...)
	if b := readBatch(documents); b.valid() {
		err = s.store.DryRun(ctx, func(tx *store.Tx) error {
			return s.within(ctx, tx, func(d *draft) (err error) {
				if _, err = d.stage(b, false); err == nil && b.valid() {
					impact, err = d.forecast()
				}
				return err
			})
		})
	}
	if err != nil {
		return nil, err
	}
	return impact, fault.Invalid(append(problems, manifest.ProblemsOf(documents)...))
}

// forecast does the draft's jobs at once, as the reconciler would, and says what came of them.
func (d *draft) forecast() (*Impact, error) {
	f := forecast{
		Impact: &Impact{Created: []string{}, Automatic: []string{}, Failures: []Remark{}, Warnings: []Remark{}, Subnets: []Room{}},
		offers: map[string]*offer{}, diffs: map[string]string{},
	}
	concerned := map[string]bool{}
	for _, job := range d.jobs {
		ids, err := hostsOf(d.tx, job)
		if err != nil {
			return f.Impact, err
		}
		hosts := d.hosts(ids)
		if job.Reopen {
			d.reopen(hosts)
		}
		for _, h := range hosts {
			concerned[h.ID] = true
		}
	}
	hosts := d.hosts(slices.Sorted(maps.Keys(concerned)))
	pins := d.pinsFor(hosts)
	for _, h := range hosts {
		d.noteVerdict(h)
		f.add(d, h, pins[h.ID])
	}
	f.Groups = groupOffers(f.offers)
	for _, g := range f.Groups {
		g.Diff = f.diffs[g.Hosts[0]]
	}
	for _, id := range slices.Sorted(maps.Keys(d.ledger.gaps)) {
		f.Subnets = append(f.Subnets, Room{id, approximate(d.subnet(id).Pool.Capacity()), approximate(d.ledger.gaps[id].all().Count())})
	}
	return f.Impact, nil
}

type forecast struct {
	*Impact
	offers map[string]*offer
	diffs  map[string]string
}

// add settles a host, and notes what differs from before.
func (f *forecast) add(d *draft, h *host, pins []*ipaddrRow) {
	before := *h.state
	file, failure := d.render(h, pins)
	switch {
	case failure != nil:
		f.Failures = append(f.Failures, Remark{h.ID, failure.Error()})
	case h.effective == nil:
		f.Created = append(f.Created, h.ID)
	case file.Hash != h.effective.Hash && file.Hash != before.Declined && (before.Candidate == nil || file.Hash != before.Candidate.Hash || h.updatesItself(d.tx.Now)):
		f.offers[h.ID], f.diffs[h.ID] = d.describe(h, file), h.diffTo(file)
	}
	for _, warning := range h.state.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			f.Warnings = append(f.Warnings, Remark{h.ID, warning})
		}
	}
	if d.consider(h, file, failure); before.Revision > 0 && h.state.Revision > before.Revision {
		f.Automatic = append(f.Automatic, h.ID)
	}
	d.hold(h, h.slots())
}

func approximate(n *big.Int) float64 {
	value, _ := n.Float64()
	return value
}

// annotate tells the impact in the notes of the last change, which is the last thing that a dry run prints.
func (i *Impact) annotate(changes []catalog.Change) {
	var notes []string
	say := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if len(i.Created) > 0 {
		say("%s would get a first file: %s.", hostCount(len(i.Created)), some(i.Created))
	}
	for _, g := range i.Groups {
		risk := ""
		if len(g.Risks) > 0 {
			risk = " This is high risk: " + strings.Join(g.Risks, "; ") + "."
		}
		say("%s would change like this: %s.%s\n%s", hostCount(len(g.Hosts)), some(g.Hosts), risk, g.Diff)
	}
	if len(i.Automatic) > 0 {
		say("%s would not wait for approval: %s.", hostCount(len(i.Automatic)), some(i.Automatic))
	}
	for message, hosts := range byMessage(i.Failures) {
		say("%s would fail: %s: %s.", hostCount(len(hosts)), some(hosts), message)
	}
	for message, hosts := range byMessage(i.Warnings) {
		say("Warning for %s: %s.", some(hosts), message)
	}
	if len(i.Created)+len(i.Groups)+len(i.Failures) == 0 {
		say("No host's file would change.")
	}
	for _, room := range i.Subnets {
		say("Subnet %s would have %s of %s addresses left.", room.Subnet, amount(room.Allocatable), amount(room.Capacity))
	}
	for n := range slices.Backward(changes) {
		if changes[n].Action != catalog.Unchanged {
			changes[n].Notes = append(changes[n].Notes, notes...)
			return
		}
	}
}

// byMessage yields each message once, in order, with the hosts that it is about.
func byMessage(remarks []Remark) func(yield func(string, []string) bool) {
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

// amount writes a number of addresses, which in IPv6 is too long to read in full.
func amount(n float64) string {
	if n < 1e12 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.1e", n)
}
