package engine

import (
	"testing"

	"holdfast/backend/failover/driver"
)

func leavesCBehind(site string) func(setup) bool {
	return func(s setup) bool {
		s.takeOver(s.site(site))
		return s.known("c").NotFollowing == LeftBehind
	}
}

func TestAnAdoptionThatPromotesLeavesTheStandbysBehind(t *testing.T) {
	r := given(t, "role", func(s setup) {
		s.Status.Owner = ""
		s.during(Adopt, "b", takeOver)
		s.lose("role-a")
	}).then(leavesCBehind("b"))
	allAreStandbys := func(s setup) { s.saw("role-a", driver.Standby) }
	r.evenIf("its site is stopped", func(s setup) { s.saw("role-b", driver.Stopped) })
	r.unless("its site is active already", func(s setup) { s.saw("role-b", driver.Active) })
	r.unless("no other site may have led", allAreStandbys)
	r.unless("the other site is cold", func(s setup) { s.unbind("role-a") })
	r.evenIf("none may have, but its server has been replaced", func(s setup) {
		allAreStandbys(s)
		s.known("b").Replaced = true
	})
	r.unless("both sites are stopped", func(s setup) { s.saw("role-b", driver.Stopped); s.saw("role-c", driver.Stopped) })
}

func TestAServerThatTakesTheOwnersPlaceLeavesTheStandbysBehind(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.during(Failover, "a", takeOver)
		s.known("a").Replaced = true
		s.saw("role-a", driver.Standby)
	}).then(leavesCBehind("a"))
	r.unless("it is the server that they have followed", func(s setup) { s.known("a").Replaced = false })
}

func TestOnlyTheNetworkFenceThatAStandbyWorksBehindLetsItRejoin(t *testing.T) {
	r := given(t, "power port role", func(s setup) {
		s.plan.Fencing.UnfenceOnPromote, s.known("c").NotFollowing = true, LeftBehind
		s.saw("port-c", driver.Fenced)
	}).then(func(s setup) bool { return !s.isFencedFromOwner(s.site("c")) })
	r.unless("the plan keeps no standby fenced", func(s setup) { s.plan.Fencing.UnfenceOnPromote = false })
	r.unless("the site has diverged", func(s setup) { s.known("c").NotFollowing = Diverged })
	r.unless("its power is off too", func(s setup) { s.saw("power-c", driver.Fenced) })
}
