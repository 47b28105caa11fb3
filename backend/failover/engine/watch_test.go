package engine

import (
	"testing"
	"time"

	"holdfast/backend/failover/driver"
)

func TestASiteThatMayStartAsActiveMustBeFenced(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.saw("role-b", driver.Stopped)
		s.since(timer{what: "unfenced", of: "b"})
		s.wait(time.Second)
	}).then(func(s setup) bool { return s.inPlace(s.site("b")).holds })
	r.unless("the plan has fenced it", func(s setup) { s.known("b").Excluded = true })
	r.unless("it has been off", func(s setup) { s.known("b").Restarted = true })
	r.unless("it has been the owner", func(s setup) { s.known("b").NotFollowing = Diverged })
	r.unless("it has been active", func(s setup) { s.known("b").NotFollowing = ActiveUnowned })
	r.evenIf("it has been a standby since", func(s setup) { s.known("b").Restarted, s.known("b").Demoted = true, true })
}

func TestDriftIsNotForgottenBetweenObservations(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.known("b").Drift = "it is active"; s.notSeen("role-b") }).
		then(func(s setup) bool { s.watchForDrift(s.site("b")); return s.known("b").Drift != "" })
	r.unless("the site is seen in its place", func(s setup) { s.saw("role-b", driver.Standby) })
}

func TestAPlanWithNoOwnerForgivesADebtOnlyOnProof(t *testing.T) {
	r := given(t, "power", func(s setup) { s.Status.Owner = ""; s.owes("b"); s.saw("power-b", driver.Fenced) }).
		then(func(s setup) bool { s.watchSite(s.site("b")); return !s.Status.Owes("b") })
	r.unless("a call may still switch the site on", func(s setup) { s.asked("power-b", driver.Unfence) })
}

func TestNoRecoveryIsTriedBehindAFence(t *testing.T) {
	r := given(t, "power health restart", func(s setup) {
		s.plan.Automatic.Health = &Health{Interval: time.Second}
		s.saw("health-a", driver.Unhealthy)
	}).then(func(s setup) bool { s.watchHealth(s.owner()); return s.did(driver.Recover, "restart-a") })
	r.unless("the owner has fenced itself", func(s setup) { s.Status.OwnerFenced = true })
	r.unless("it could undo another plan's", func(s setup) {
		s.edit("restart-a").Controller = "power-a"
		s.webAsked("power-a", driver.Fence)
	})
}

func TestNoRecoveryIsTriedOnAnOwnerThatIsBeingFenced(t *testing.T) {
	r := given(t, "power health restart", func(s setup) {
		s.plan.Automatic.Health, s.Status.Blocked = &Health{Interval: time.Second}, "a fence has failed"
		s.saw("health-a", driver.Unhealthy)
		s.during(Failover, "a", stopOthers)
	}).then(func(s setup) bool { s.watchOwnersHealth(); return s.did(driver.Recover, "restart-a") })
	r.unless("it is", func(s setup) { s.Status.Operation.Site = "b" })
	r.unless("its restoration has begun", func(s setup) { s.Status.Operation.Stage = promote })
}

func TestARecoveryIsTriedAgainOnlyAfterASpellOfGoodHealth(t *testing.T) {
	r := given(t, "health", func(s setup) {
		s.plan.Automatic.Health, s.Status.Recoveries = &Health{UnhealthyFor: time.Minute}, 1
		s.record("health-a").State = "HEALTHY"
		s.noteGoodHealth(s.owner())
		s.wait(time.Minute)
	}).then(func(s setup) bool { s.noteGoodHealth(s.owner()); return s.Status.Recoveries == 0 })
	r.unless("that was short", func(s setup) { s.wait(-time.Second) })
}

func TestASwitchoverLeavesAThirdSiteToTheWatch(t *testing.T) {
	given(t, "role", func(s setup) { s.during(Switchover, "b", catchUp) }).
		then(func(s setup) bool { return s.claims("a") && s.claims("b") && !s.claims("c") })
}

func TestTheWatchOpensNoDeadManButTheOwners(t *testing.T) {
	given(t, "role deadman", func(s setup) { s.during(Restart, "b", restartAll); s.saw("deadman-b", driver.Disarmed) }).
		then(func(s setup) bool { s.watchClaimed(s.site("b")); return !s.did(driver.Arm, "deadman-b") })
}

func TestAPlanWithNoOwnerLowersNoShield(t *testing.T) {
	r := given(t, "shield", func(s setup) { s.saw("shield-a", driver.Raised) }).
		then(func(s setup) bool { s.watchShieldsAndServices(); return s.did(driver.Lower, "shield-a") })
	r.unless("it has none", func(s setup) { s.Status.Owner = "" })
}

func TestTheTargetOfABlockedFailoverIsFencedOnlyIfItRunsBesideTheOwner(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		failingOver(s)
		s.Status.Blocked, s.plan.Fencing.FenceOnDrift = "a fence has failed", true
		s.saw("role-b", driver.Active)
	}).then(func(s setup) bool { s.watchClaimed(s.site("b")); return s.did(driver.Fence, "power-b") })
	r.unless("it is only out of sight", func(s setup) { s.owes("b"); s.lose("role-b") })
	r.unless("the failover is not blocked", func(s setup) { s.Status.Blocked = "" })
	r.unless("it is the owner by now", func(s setup) { s.Status.Owner = "b"; s.lose("role-a") })
}
