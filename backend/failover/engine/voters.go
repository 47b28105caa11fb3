package engine

import (
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// Voter is a voting node, as the leader sees it.
type Voter struct {
	Name, Site string
	// Reached says that it answers the leader, and CanLead that it could take its place.
	Reached, CanLead bool
	// Silence is for how long no node has heard it, less the grace of a clean stop.
	Silence time.Duration
}

// silenceOf is for how long a site has had no voter that anyone hears, and 0 for a site that has none at all.
// It counts from this leader's start at the earliest: after an outage of the whole network, the owner gets its time to come back.
func (s *step) silenceOf(site string) time.Duration {
	silence, hasVoter := s.now.Elapsed-s.born, false
	for _, voter := range s.Voters {
		if voter.Site == site && voter.Reached {
			return 0
		} else if voter.Site == site {
			silence, hasVoter = min(silence, voter.Silence), true
		}
	}
	if !hasVoter {
		return 0
	}
	return max(silence, 1)
}

func (s *step) answersAt(site string) bool {
	return slices.ContainsFunc(s.Voters, func(voter Voter) bool { return voter.Site == site && voter.Reached })
}

// doomed lists the voters that a fence, some others, and those already asked for would stop.
func (s *step) doomed(b Binding, with []Binding) (names []string) {
	for _, site := range s.plan.Sites {
		with = slices.Concat(with, where(site.With(driver.RoleFence), func(fence Binding) bool {
			// An earlier leader's call counts too: the nodes that it has stopped may not have been missed yet.
			return s.fencing(fence) || slices.ContainsFunc(s.Status.Unsettled, func(i Intent) bool { return i.Binding == fence.ID && i.Action == driver.Fence })
		}))
	}
	for _, fence := range append(with, b) {
		names = append(names, fence.StopsVoters...)
	}
	return names
}

func (s *step) sparesQuorum(b Binding, with []Binding) verdict {
	if !slices.ContainsFunc(s.Voters, func(voter Voter) bool { return voter.Reached && slices.Contains(b.StopsVoters, voter.Name) }) {
		return done
	}
	doomed := s.doomed(b, with)
	if left := where(s.Voters, func(voter Voter) bool { return voter.Reached && !slices.Contains(doomed, voter.Name) }); len(left) > len(s.Voters)/2 {
		return done
	}
	return failed("fence %s would stop node %s, and cost the cluster its quorum", b.ID, strings.Join(b.StopsVoters, " and "))
}

// sparesLeader has another node lead before this one is fenced.
func (s *step) sparesLeader(b Binding, with []Binding) verdict {
	if !slices.Contains(b.StopsVoters, s.node) {
		return done
	}
	doomed := s.doomed(b, with)
	heirs := where(s.Voters, func(voter Voter) bool { return voter.Reached && !slices.Contains(doomed, voter.Name) })
	if heirs = append(where(heirs, func(voter Voter) bool { return voter.CanLead }), heirs...); len(heirs) > 0 {
		s.HandOverTo = heirs[0].Name
	}
	s.reached(s.now.Elapsed + time.Second) // in case that fails
	return pending
}
