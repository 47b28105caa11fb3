package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func TestTheOwnerIsFedUntilAFailoverDeposesIt(t *testing.T) {
	r := given(t, "deadman", asItIs).then(func(s setup) bool { return s.Status.isFed(s.plan, "a") })
	r.unless("a failover has", failingOver)
	r.unless("the plan does not fence itself", func(s setup) { s.plan.Fencing.SelfFence.Enabled = false })
	r.evenIf("a switchover is under way", func(s setup) { s.during(Switchover, "b", stopOthers) })
}

func TestADeadManIsFedUntilItIsSeenDisarmed(t *testing.T) {
	isFed := func(s setup) bool { return s.needsFeeding(s.b("deadman-a")) }
	newLeader := func(s setup) { *s.tracker("deadman-a") = tracker{} }
	disarmed := func(s setup) { s.saw("deadman-a", driver.Disarmed) }
	r := given(t, "deadman", asItIs).then(isFed)
	r.evenIf("it has never been seen", newLeader)
	r.unless("it is disarmed", disarmed)
	arming := func(s setup) { disarmed(s); s.attempting("deadman-a", driver.Arm) }
	r.unless("it has only just been asked to arm", arming)
	r.evenIf("it is not seen armed when a feed is due", func(s setup) { arming(s); s.wait(12 * time.Second) })
	r.evenIf("it is being armed after a trip", func(s setup) {
		s.record("deadman-a").State = "TRIPPED"
		s.attempting("deadman-a", driver.Arm)
	})

	r = given(t, "deadman", func(s setup) { s.Status.Pause = &Pause{} }).then(isFed)
	disarming := func(s setup) { s.attempting("deadman-a", driver.Disarm) }
	r.evenIf("it is being observed", func(s setup) { s.notSeen("deadman-a") })
	r.evenIf("it has not obeyed", disarming)
	r.evenIf("only an earlier leader saw it armed", func(s setup) { newLeader(s); s.record("deadman-a").State = "ARMED" })
	r.evenIf("it has been out of sight since", func(s setup) { newLeader(s); s.known("a").DeadMenArmed = true })
	r.unless("it has been seen disarmed since", func(s setup) { disarmed(s); s.known("a").DeadMenArmed = true })
	r.unless("a feed could arm it again", func(s setup) {
		disarmed(s)
		disarming(s)
		s.notSeen("deadman-a")
		s.wait(time.Minute)
	})
}

func TestAFeedThatFailedIsRepeatedAtOnce(t *testing.T) {
	s := newSetup("deadman")
	s.feed()
	s.Answer(s.now, s.Calls[0], Result{Failure: "refused"})
	assert.Equal(t, s.now.Elapsed+firstRetry, s.tracker("deadman-a").feeding.dueAt)
}

func TestADeadManIsNotDisarmedWhileAFeedCouldArmItAgain(t *testing.T) {
	r := given(t, "deadman", func(s setup) { s.Status.Pause = &Pause{} }).
		then(func(s setup) bool { s.watchDeadMen(s.owner()); return s.did(driver.Disarm, "deadman-a") })
	r.unless("one is under way", func(s setup) { s.tracker("deadman-a").feeding.call = &Call{} })
}

func TestADeadManThatHasTrippedIsNotArmedByTheWatch(t *testing.T) {
	r := given(t, "deadman", func(s setup) { s.attempting("deadman-a", driver.Arm); s.saw("deadman-a", driver.Disarmed) }).
		then(func(s setup) bool { s.watchDeadMen(s.owner()); return s.did(driver.Arm, "deadman-a") })
	r.unless("it has", func(s setup) { s.saw("deadman-a", driver.Tripped) })
}

func TestANodeMayStopOnceThatCannotTripTheDeadMan(t *testing.T) {
	mayStop := func(s setup) bool { return s.Status.ReadyForMaintenance(s.plan, s.Surroundings) }
	armed := func(s setup) { s.record("deadman-a").State = "ARMED" }
	onlyFeeder := func(s setup) {
		s.voter("a").Grace = time.Minute
		s.MayCall = func(_ string, voter Voter) bool { return voter.Name == "a" }
	}
	r := given(t, "deadman", func(s setup) { onlyFeeder(s); s.Status.StopGrace = time.Minute }).then(mayStop)
	r.unless("it is armed", armed)
	r.unless("a feed may still arm it", func(s setup) { s.asked("deadman-a", driver.Feed) })
	r.unless("the other nodes do not know of the stop", func(s setup) { s.Status.StopGrace = 0 })
	r.evenIf("another call is open", func(s setup) { s.asked("dns", driver.Point) })

	r = given(t, "deadman", func(s setup) { armed(s); s.voter("a").Grace = time.Minute }).then(mayStop)
	r.unless("the stop costs quorum", func(s setup) { s.silence("b") })
	r.unless("the plan is paused", func(s setup) { s.Status.Pause = &Pause{} })
	r.evenIf("nobody could feed it anyway", func(s setup) { s.MayCall = func(string, Voter) bool { return false } })
}

func TestANodeStaysForACallThatWouldLeaveASiteUnproven(t *testing.T) {
	s := newSetup("power role deadman")
	s.asked("deadman-a", driver.Feed)
	s.asked("power-c", driver.Fence)
	assert.False(t, s.Status.AwaitsNode("b"))
	s.asked("role-a", driver.Promote)
	assert.True(t, s.Status.AwaitsNode("b"))
	assert.False(t, s.Status.AwaitsNode("c"))
}

func TestADeadManIsRecordedAsArmedOnlyWhileNothingCanDisarmIt(t *testing.T) {
	isRecorded := func(s setup) bool { s.weighDeadMen(s.owner(), s.known("a")); return s.known("a").DeadMenArmed }
	r := given(t, "deadman", func(s setup) { s.known("a").OpenFor = time.Minute }).then(isRecorded)
	r.unless("nobody knows for how long", func(s setup) { s.known("a").OpenFor = 0 })
	r.unless("somebody else feeds it", failingOver)

	r = given(t, "deadman", func(s setup) { s.known("a").DeadMenArmed = true }).then(isRecorded)
	r.unless("the plan no longer fences itself", func(s setup) { s.plan.Fencing.SelfFence.Enabled = false })
	r.unless("it is unbound", func(s setup) { s.unbind("deadman-a") })
	r.unless("another plan has asked to disarm it", func(s setup) { s.webAsked("deadman-a", driver.Disarm) })
}

func TestALongerOpeningStaysInForceUntilItsLastFeedHasRunOut(t *testing.T) {
	isShortened := func(s setup) bool { s.watchDeadMen(s.owner()); return s.known("a").OpenFor == time.Minute }
	r := given(t, "deadman", func(s setup) { s.known("a").OpenFor = 10 * time.Minute; isShortened(s); s.wait(time.Hour) }).
		then(isShortened)
	r.unless("it has not", func(s setup) { s.wait(-40 * time.Minute) })
	r.unless("another node may hold one", func(s setup) {
		s.asked("deadman-a", driver.Feed)
		s.Status.Unsettled = append(s.Status.Unsettled, Intent{Site: "a", Action: driver.Feed, Node: "c"})
	})
}

func TestTheWaitForADeadManBeginsOnceNothingCanOpenIt(t *testing.T) {
	r := given(t, "deadman", failingOver).then(func(s setup) bool { return s.unfed(s.owner()).holds })
	r.unless("a call may still arm it", func(s setup) { s.asked("deadman-a", driver.Arm) })
}

func TestADeadManIsCountedOnOnlyOnceItHasBeenAsked(t *testing.T) {
	r := given(t, "deadman", func(s setup) {
		s.plan.Fencing.SelfFence.BacksFailover, s.known("a").DeadMenArmed = true, true
	}).then(func(s setup) bool { return s.deadManWouldClose(s.owner()).holds })
	r.unless("it has not answered", func(s setup) { s.notSeen("deadman-a") })
	r.unless("another plan feeds it", func(s setup) { s.web() })
	r.evenIf("that plan is failing over too", func(s setup) { s.webDuring(Failover, "b", check) })
	r.unless("that plan is restoring its owner", func(s setup) { s.webDuring(Failover, "a", check) })
	r.unless("that plan is fed through a switchover", func(s setup) { s.webDuring(Switchover, "b", keepingUp) })
	r.unless("that plan has left, and its call may arm it", func(s setup) {
		s.web().Status.Owner = "b"
		s.webAsked("deadman-a", driver.Arm)
	})

	r = given(t, "deadman", func(s setup) { s.notSeen("deadman-a") }).
		then(func(s setup) bool { return !s.staysClosed(s.b("deadman-a"), s.now.Elapsed).holds })
	r.unless("it is seen tripped after the wait", func(s setup) { s.saw("deadman-a", driver.Tripped) })
}

func TestThatADeadManWasReliedOnIsRememberedWhileTheFenceIsOwed(t *testing.T) {
	r := given(t, "power role deadman", func(s setup) {
		attested(s)
		s.owes("a")
		s.known("a").ClosedByDeadMan = true
		s.stop(s.owner())
	}).then(func(s setup) bool { s.weighDeadMen(s.owner(), s.known("a")); return s.known("a").ClosedByDeadMan })
	r.unless("it has been paid", func(s setup) { s.Status.forgive("a") })
}

func TestANodesReportCountsOnlyForTheOwnerThatItFenced(t *testing.T) {
	s := newSetup("power")
	assert.True(t, s.Status.SelfFencedAt("a", 1, true).OwnerFenced)
	assert.False(t, s.Status.SelfFencedAt("a", 1, false).OwnerFenced, "it is not verified")
	assert.False(t, s.Status.SelfFencedAt("b", 1, true).OwnerFenced, "that is another site")
	assert.False(t, s.Status.SelfFencedAt("a", 0, true).OwnerFenced, "the owner has been restored since")
	s.during(Failover, "b", check)
	assert.True(t, s.Status.SelfFencedAt("a", 1, true).OwnerFenced)
	s.during(Abort, "a", promote)
	assert.False(t, s.Status.SelfFencedAt("a", 1, true).OwnerFenced, "it is being restored")
}

func TestAnOwnerHasFencedItselfUntilAllItsFencesAreSeenLifted(t *testing.T) {
	isFenced := func(s setup) bool { s.watchSelfFence(s.owner()); return s.Status.OwnerFenced }
	r := given(t, "power role deadman", func(s setup) {
		s.Status.OwnerFenced = true
		s.lose("power-a")
		s.lose("role-a")
	}).then(isFenced)
	r.unless("they are", func(s setup) { s.saw("power-a", driver.Unfenced) })
	r.unless("the site runs", func(s setup) { s.saw("role-a", driver.Active) })
}

func TestAnOwnerThatWentOffWithQuorumWasSwitchedOffBySomebody(t *testing.T) {
	lostQuorum := func(s setup, since time.Duration) {
		s.silence("a")
		s.voter("a").Silence = since
		s.watchSelfFence(s.owner())
	}
	r := given(t, "power deadman", func(s setup) { s.watchSelfFence(s.owner()) }).
		then(func(s setup) bool { s.saw("power-a", driver.Fenced); return s.switchedOff(s.owner()) })
	r.evenIf("its node went silent a moment before", func(s setup) { lostQuorum(s, time.Second) })
	r.unless("its node had been silent for long enough to do it", func(s setup) { lostQuorum(s, time.Minute) })
}
