package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Evidence belongs to the thing that was observed. This file drops it when a binding
// comes to name another thing, and takes in what each new observation contradicts.

// context is what observations are made under. When it changes, they are made again.
type context struct {
	epoch, operations, doubts uint64
	running                   bool
}

type siteIdentity struct{ workload, deadMen string }

// identityOf names the thing that a binding acts on. How much lag it accepts is no part of that.
func identityOf(b Binding, device string) string {
	params := maps.Clone(b.Params)
	delete(params, "max_lag_seconds")
	delete(params, "relax_after_seconds")
	if len(params) == 0 {
		params = nil
	}
	return digest(b.Site, b.Role, b.Controller, device, b.Capability, b.Resource, params)
}

func digest(parts ...any) string {
	encoded, err := json.Marshal(parts)
	if err != nil {
		panic(err) // they are strings, and parameters that were read from JSON
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:6])
}

// dropStaleEvidence forgets what was learned for another operation, epoch or configuration.
func (s *step) dropStaleEvidence(plan *Plan) {
	edited := plan != s.plan && !reflect.DeepEqual(plan, s.plan)
	s.plan = plan
	if edited || s.aDeviceChanged() {
		s.identify()
		s.context = context{}
		s.dropObservations(true)
	}
	s.enterContext()
	for i, site := range s.plan.Sites {
		s.dropStaleRecords(site, s.sites[i], &s.Status.Sites[i])
	}
	for i, b := range s.plan.Services {
		s.dropStaleRecord(b, &s.Status.Services[i])
	}
}

func (s *step) enterContext() {
	now := context{s.Status.Epoch, s.Status.Operations, s.Status.Doubts, s.Status.Operation != nil}
	for _, n := range s.Neighbours {
		now.doubts += n.Status.Doubts
	}
	if now == s.context {
		return
	}
	sameEffort := s.context
	sameEffort.doubts = now.doubts
	s.dropObservations(now != sameEffort)
	s.context = now
}

func (s *step) dropObservations(attemptsToo bool) {
	for _, t := range s.trackers {
		t.seen, t.looking, t.liftedWithQuorum = nil, nil, false
		if attemptsToo {
			t.attempt = nil
		}
	}
}

func (s *step) aDeviceChanged() bool {
	changed := func(b Binding) bool { return s.tracker(b.ID).device != s.Devices[b.Controller] }
	atSite := func(site Site) bool { return slices.ContainsFunc(site.Bindings, changed) }
	return slices.ContainsFunc(s.plan.Sites, atSite) || slices.ContainsFunc(s.plan.Services, changed)
}

// identify starts a new tracker for each binding that names another thing than before.
func (s *step) identify() {
	maps.DeleteFunc(s.trackers, func(id string, t *tracker) bool {
		_, kept := s.plan.Binding(id)
		return !kept && t.acting == nil && t.feeding.call == nil
	})
	for _, b := range s.plan.Bindings() {
		t, device := s.tracker(b.ID), s.Devices[b.Controller]
		if identity := identityOf(b, device); identity != t.identity {
			*t = tracker{identity: identity, device: device, acting: t.acting, feeding: t.feeding}
		}
	}
	s.sites = each(s.plan.Sites, func(site Site) siteIdentity {
		return siteIdentity{
			workload: s.identityOfAll(site, driver.RoleSwitchover, driver.RoleReadiness),
			deadMen:  s.identityOfAll(site, driver.RoleDeadMan),
		}
	})
}

func (s *step) identityOfAll(site Site, roles ...driver.Role) string {
	bindings := where(site.Bindings, func(b Binding) bool { return slices.Contains(roles, b.Role) })
	identities := each(bindings, func(b Binding) string { return s.tracker(b.ID).identity })
	slices.Sort(identities)
	return digest(identities)
}

// differs takes a record that names no identity to be of the present one: nothing had been learned before it.
func differs(recorded, present string) bool { return recorded != "" && recorded != present }

func (s *step) dropStaleRecords(site Site, identity siteIdentity, known *SiteStatus) {
	const edited = "its bindings have come to name something else"
	s.followRenamed(site, known)
	if b, has := logBinding(site); !has || s.Status.binding(b).Of != s.tracker(b.ID).identity {
		known.Lacks = 0
	}
	for i, b := range site.Bindings {
		if s.dropStaleRecord(b, &known.Bindings[i]) && b.Role == driver.RoleFence {
			known.Restarted = false
			s.Status.dropAttestation(b)
			s.unretire(known, edited)
		}
	}
	if known.Demoted && !s.plan.mayRunPassive(site) {
		known.Demoted = false
	}
	if differs(known.DeadMen, identity.deadMen) {
		known.DeadMenArmed = false
	}
	if differs(known.Workload, identity.workload) {
		known.Demoted, known.Restarted = false, false
		s.dropDataRecords(site, known)
		s.unretire(known, edited)
	}
	known.Workload, known.DeadMen = identity.workload, identity.deadMen
}

// followRenamed gives a binding what was learned of the same thing under another id.
func (s *step) followRenamed(site Site, known *SiteStatus) {
	before := s.committed.Site(site.Name)
	for i, b := range site.Bindings {
		identity := s.tracker(b.ID).identity
		if before == nil || known.Bindings[i].Of == identity {
			continue
		}
		if at := slices.IndexFunc(before.Bindings, func(old BindingStatus) bool { return old.Of == identity }); at >= 0 {
			known.Bindings[i] = before.Bindings[at]
			known.Bindings[i].ID = b.ID
			s.Status.dropAttestation(b)
		}
	}
}

func (s *step) dropStaleRecord(b Binding, known *BindingStatus) (dropped bool) {
	identity := s.tracker(b.ID).identity
	dropped = differs(known.Of, identity)
	if dropped {
		*known = BindingStatus{ID: b.ID, State: Unknown}
	}
	known.Of = identity
	return dropped
}

// weighObservations brings the committed records into line with the observations at hand. It asks for none.
func (s *step) weighObservations() {
	if s.highestEpoch > max(s.Status.Epoch, s.Status.HighestEpoch) {
		s.Status.HighestEpoch = s.highestEpoch
	}
	if owner := s.owner(); s.shownPassive(owner) {
		s.ownerPassiveAt = s.tracker(owner.With(driver.RoleSwitchover)[0].ID).seen.at
	}
	s.sampleOwnerLog()
	for i, site := range s.plan.Sites {
		known := &s.Status.Sites[i]
		for j, b := range site.Bindings {
			if b.Role == driver.RoleFence {
				s.weighFence(site, b, &known.Bindings[j])
			}
		}
		if known.Replaced && every(site.With(driver.RoleSwitchover), s.showing(driver.Active)) {
			known.Replaced = false
			s.leaveBehind(func(other Site) bool { return s.Status.Site(other.Name).Demoted })
		}
		if known.Forgiven && !known.Retired {
			known.Forgiven = false
			s.owe(site)
		}
		s.weighDeadMen(site, known)
		if site.Name != s.Status.Owner {
			s.weighData(site, known)
			s.weighLag(site, known)
		}
	}
	s.weighSynchrony()
	s.weighQuorum()
	s.weighOwnerEnd()
	s.weighOutage()
}

const (
	// largestEpoch is the most that JSON carries exactly. A target that reports more is not believed.
	largestEpoch = 1 << 53
	// mostRaises keeps two clusters, or two plans, from outbidding each other for ever.
	mostRaises = 3
	// epochLeap covers a clock that is wrong when a cluster is recovered.
	epochLeap = 1000
)

var firstEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// beginEpoch takes one that exceeds every epoch that has been used or observed.
func (s *Status) beginEpoch() {
	s.Epoch = max(s.Epoch, s.HighestEpoch) + 1
	s.HighestEpoch = 0
}

// outbidTargets raises the running operation's epoch, if a target turns out to hold a higher one and would refuse it.
func (s *step) outbidTargets() {
	op := s.Status.Operation
	if s.Status.HighestEpoch <= s.Status.Epoch || op.Raises >= mostRaises {
		return
	}
	op.Raises++
	s.Status.beginEpoch()
	s.note("Epoch %d begins, as a target holds the one before it", s.Status.Epoch)
	s.enterContext()
}

// Reset returns the status of a plan that has no owner. It keeps the debts, the pause, what speaks against a site or
// a fence, and what the targets may remember: the epoch, their dead-men's durations, and the calls that may reach them.
func (s Status) Reset() Status {
	fresh := Status{
		State: Initializing, Epoch: s.Epoch, HighestEpoch: s.HighestEpoch, Operations: s.Operations,
		Unsettled: s.Unsettled, Doubts: s.Doubts + 1, Debts: s.Debts, Pause: s.Pause, Handover: s.Handover,
	}
	if fresh.Handover.From == "" {
		fresh.Handover.From = s.Owner // if another site is adopted, the standbys must turn to it
	}
	for _, site := range s.Sites {
		fresh.Sites = append(fresh.Sites, SiteStatus{
			Site: site.Site, State: Unproven, OpenFor: site.OpenFor, NotFollowing: site.NotFollowing, Lacks: site.Lacks,
			Emptied: site.Emptied, Unconfirmed: site.Unconfirmed, Unseen: true, Workload: site.Workload,
			ClosedByDeadMan: site.ClosedByDeadMan, Forgiven: site.Forgiven, Bindings: site.bindingsToKeep(),
		})
	}
	return fresh
}

// bindingsToKeep returns the fences that the site has outlived, and the identities that Lacks was learned through.
func (s *SiteStatus) bindingsToKeep() (kept []BindingStatus) {
	for _, b := range s.Bindings {
		if b.Broken != "" || b.Outlived != "" {
			kept = append(kept, b)
		} else if s.Lacks > 0 {
			kept = append(kept, BindingStatus{ID: b.ID, State: Unknown, Of: b.Of})
		}
	}
	return kept
}

// Deleted returns what is kept of a deleted plan, for one that is later given the same id: what targets remember.
func (s Status) Deleted() Status {
	fresh := s.Reset()
	fresh.Debts, fresh.Pause, fresh.Handover = nil, nil, Handover{}
	for i := range fresh.Sites {
		site := &fresh.Sites[i]
		site.NotFollowing, site.Emptied, site.Unconfirmed, site.Workload = "", false, false, ""
		site.Lacks, site.Forgiven = 0, false
	}
	return fresh
}

// Restored is Reset for a cluster whose state may be older than what its targets have seen. The lost nodes may have
// gone on to later epochs. No plan takes one a second for long, so the seconds since firstEpoch are past all of those.
func (s Status) Restored(now time.Time) Status {
	fresh := s.Reset()
	seconds := uint64(max(0, now.Sub(firstEpoch).Seconds()))
	fresh.Epoch = max(fresh.Epoch+epochLeap, seconds)
	return fresh
}
