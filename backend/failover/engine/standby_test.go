package engine

import (
	"testing"
	"time"

	"holdfast/backend/failover/driver"
)

func TestASiteStaysPassiveOnlyIfSomethingHoldsItBack(t *testing.T) {
	r := given(t, "power", func(s setup) { s.plan.Fencing.BootsFenced, s.known("b").Demoted = true, true }).
		then(func(s setup) bool { return s.Status.staysPassive(s.plan, s.site("b")) })
	r.unless("it is cold, and asks for no lease", func(s setup) { s.plan.Fencing.BootsFenced = false })
	r.unless("nothing is known of it", func(s setup) { s.known("b").Site = "x" })
}

func TestAFormerOwnerIsSwitchedOnOnlyBehindAnotherFence(t *testing.T) {
	r := given(t, "power port role", func(s setup) {
		s.during(Return, "b", powerOn)
		s.saw("power-b", driver.Fenced)
		s.attempting("port-b", driver.Fence)
		s.saw("port-b", driver.Fenced)
	}).then(func(s setup) bool { s.powerOn(s.site("b")); return s.did(driver.Unfence, "power-b") })
	r.unless("a call may still lift that one", func(s setup) { s.asked("port-b", driver.Unfence) })
	r.unless("another plan holds its power off", func(s setup) {
		theirs := &s.web().Plan.Sites[1]
		theirs.Bindings = theirs.Bindings[:1]
	})
}

func TestTheLastFenceComesOffOnlyASiteThatStaysAStandby(t *testing.T) {
	r := given(t, "port role restart", func(s setup) { s.during(Return, "b", release); s.saw("port-b", driver.Fenced) }).
		then(func(s setup) bool {
			op := s.Status.Operation
			s.release(s.site("b"))
			return s.did(driver.Unfence, "port-b") || len(op.Lifting) > 0
		})
	r.unless("a recovery may start it as the primary", func(s setup) { s.asked("restart-b", driver.Recover) })
}

func TestWhichSiteTheLeaderReturnsByItself(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.plan.Fencing.ReturnToStandby = true
		s.known("b").State, s.known("b").Demoted, s.known("b").Excluded = SiteFenced, true, true
	}).then(func(s setup) bool { s.returnable(); s.wait(time.Minute); _, found := s.returnable(); return found })
	booted := func(s setup) { s.known("b").State, s.record("role-b").State = Unproven, "STOPPED" }
	r.unless("the owner has fenced itself", func(s setup) { s.Status.OwnerFenced = true })
	r.unless("the site is retired", func(s setup) { s.known("b").Retired = true })
	r.unless("it would boot as a primary", func(s setup) { s.known("b").Demoted, s.record("power-b").Held = false, true })
	r.unless("another plan holds it off", func(s setup) { s.web() })
	r.evenIf("that plan returns it too", func(s setup) { s.web().Plan.Fencing.ReturnToStandby = true })
	r.evenIf("it has booted, and waits", booted)
	r.unless("somebody has stopped a standby", func(s setup) { booted(s); s.known("b").Excluded = false })
	r.unless("it is out of sight", func(s setup) { s.known("b").State = Unproven })
}

func TestARestartGoesOnOnlyOnceItsSiteIsBack(t *testing.T) {
	r := given(t, "role replica restart", func(s setup) {
		s.during(Restart, "b", restartAll)
		s.attempting("restart-b", driver.Recover)
	}).then(func(s setup) bool { return s.restarted(s.site("b")).holds })
	r.unless("the call has not ended", func(s setup) { s.tracker("restart-b").acting = &Call{} })
	r.unless("it may still land", func(s setup) { s.asked("restart-b", driver.Recover) })
	r.unless("it was refused", func(s setup) { s.tracker("restart-b").attempt.refused = true })
	r.unless("the site is no standby", func(s setup) { s.lose("role-b") })
	r.unless("it is not ready", func(s setup) { s.saw("replica-b", driver.NotReady) })
	r.unless("nothing can restart it", func(s setup) { s.unbind("restart-b") })
}

func TestAReturnDoesNotTakeThePlaceOfAnOperation(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.plan.Fencing.ReturnToStandby, s.known("c").State, s.known("c").Demoted = true, SiteFenced, true
	}).then(func(s setup) bool { s.automate(); s.wait(time.Minute); s.automate(); return s.Started })
	r.unless("one is under way", failingOver)
}

func TestASiteThatHasReturnedIsExcludedNoMore(t *testing.T) {
	r := given(t, "port role", func(s setup) { s.during(Return, "b", release); s.known("b").Excluded = true }).
		then(func(s setup) bool { s.release(s.site("b")); return !s.known("b").Excluded })
	r.unless("its fence is still on", func(s setup) { s.saw("port-b", driver.Fenced) })
}
