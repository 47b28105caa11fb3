package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func TestHowLongACallCanLandAfterItHasEnded(t *testing.T) {
	const timeout, lifetime, delay = 10 * time.Second, 12 * time.Second, 20 * time.Second
	for i, c := range []struct {
		action driver.Action
		result Result
		want   time.Duration
	}{
		{driver.Promote, Result{}, lifetime},
		{driver.Promote, Result{Failure: "internal error"}, lifetime},
		{driver.Promote, Result{Failure: "no answer", Unanswered: true}, lifetime + delay},
		{driver.Promote, Result{Withdrawn: true}, 0},
		{driver.Promote, Result{Final: true}, 0},
		{driver.Fence, Result{}, delay},
		{driver.Fence, Result{Failure: "refused"}, 0},
		{driver.Point, Result{}, 0},
	} {
		assert.Equal(t, c.want, Intent{Action: c.action, Timeout: timeout, Delay: delay}.lingersAfter(c.result), "row %d", i)
	}
}

func TestACallEndsEarlyOnlyIfItAloneCanHaveHadTheEffect(t *testing.T) {
	wasOff := func(s setup) { s.saw("power-b", driver.Fenced) }
	switchOn := func(s setup, result Result) {
		s.act(s.b("power-b"), driver.Unfence, &attempt{})
		s.Answer(s.now, s.Calls[0], result)
		s.saw("power-b", driver.Unfenced)
	}
	hasLanded := func(s setup) bool { return s.hasLanded(s.Calls[0].Intent) }

	r := given(t, "power", wasOff).then(func(s setup) bool { switchOn(s, Result{}); return hasLanded(s) })
	r.unless("the site was on before", func(s setup) { s.saw("power-b", driver.Unfenced) })
	r.unless("it may have been", func(s setup) { s.lose("power-b") })
	r.evenIf("another site is being switched on", func(s setup) { s.asked("power-c", driver.Unfence) })

	r = given(t, "power", func(s setup) { wasOff(s); switchOn(s, Result{}) }).then(hasLanded)
	r.unless("the call has not ended", func(s setup) { s.tracker("power-b").acting = s.Calls[0] })
	r.unless("the binding has come to name another outlet", func(s setup) { s.tracker("power-b").identity = "other" })
	r.unless("another plan has asked for the same", func(s setup) { s.webAsked("power-b", driver.Unfence) })

	for _, result := range []Result{{Failure: "no answer", Lost: true}, {Failure: "no answer", Unanswered: true}} {
		given(t, "power", wasOff).then(func(s setup) bool { switchOn(s, result); return !hasLanded(s) })
	}
}

func TestALostCallThatCouldDoHarmIsNeverWaitedOut(t *testing.T) {
	for _, action := range []driver.Action{
		driver.Promote, driver.Recover, driver.Unfence, driver.Arm, driver.Disarm, driver.Feed, driver.Lower,
		driver.Relax, driver.Rejoin, driver.Rebuild,
	} {
		s := newSetup("role")
		i := s.lost("role-b", action)
		s.wait(24 * time.Hour)
		assert.False(t, s.isOver(i), action)
	}
}

func isOver(s setup) bool { return s.isOver(s.Status.Unsettled[0]) }

func TestALostFenceIsWaitedOut(t *testing.T) {
	r := given(t, "power", func(s setup) { s.lost("power-a", driver.Fence); s.wait(time.Minute) }).then(isOver)
	r.unless("its time is not up", func(s setup) { s.wait(-59 * time.Second) })
}

func TestACallOfARemovedNodeIsWaitedOut(t *testing.T) {
	removed := func(s setup) { s.lost("role-b", driver.Promote); s.Voters = s.Voters[2:]; isOver(s) }
	r := given(t, "role", func(s setup) { removed(s); s.wait(time.Minute) }).then(isOver)
	r.unless("its time is not up", func(s setup) { s.wait(-59 * time.Second) })
}

func TestAnAnswerSaysNothingOfACallThatWasLostAfterTheQuestion(t *testing.T) {
	s := newSetup("role")
	i := s.lost("role-b", driver.Promote)
	s.isOver(i)
	s.ended(s.now, i, Result{Lost: true})
	s.Answer(s.now, s.Calls[0], Result{})
	assert.False(t, s.isOver(i))
}

func TestFeedsAreOverOnceTheyHaveStopped(t *testing.T) {
	r := given(t, "deadman", func(s setup) {
		s.tracker("deadman-a").feeding.intent = s.asked("deadman-a", driver.Feed)
		s.Status.Epoch++
		s.wait(time.Minute)
	}).then(isOver)
	r.unless("one is still under way", func(s setup) { s.tracker("deadman-a").feeding.call = &Call{} })
	r.unless("they go on", func(s setup) { s.Status.Epoch-- })
	r.evenIf("an edit has stopped them", func(s setup) { s.Status.Epoch--; s.plan.Fencing.SelfFence.Enabled = false })
	r.evenIf("another call is under way", func(s setup) { s.tracker("deadman-a").acting = &Call{} })
}

func TestANodeCountsAsFencedOnlyIfItIsSeenOff(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) {
		s.edit("power-b").StopsVoters = []string{"b"}
		s.lost("role-b", driver.Promote)
		s.saw("power-b", driver.Fenced)
	}).then(func(s setup) bool { return s.nodeFenced(s.Status.Unsettled[0], s.now.Elapsed) })
	secondFeed := func(s setup) { s.edit("pdu-b").StopsVoters = []string{"b"} }
	r.unless("it answers", func(s setup) { s.voter("b").Reached = true })
	r.unless("it was seen off before the call was lost", func(s setup) { s.seen("power-b").asked-- })
	r.unless("it has a second feed", secondFeed)
	r.evenIf("that one is not required", func(s setup) { secondFeed(s); s.edit("pdu-b").Required = false })
	r.evenIf("either will do", func(s setup) { secondFeed(s); s.plan.Fencing.Any = true })
}

func TestLiftingASharedSafeguardMakesOtherPlansLookAgain(t *testing.T) {
	for action, doubts := range map[driver.Action]uint64{
		driver.Unfence: 1, driver.Lower: 1, driver.Recover: 0, driver.Promote: 0,
	} {
		s := newSetup("role")
		bindingIn(s.web().Plan, "role-b").Resource = "web"
		s.strikeOut(s.asked("role-b", action), false)
		assert.Equal(t, doubts, s.Status.Doubts, action)
	}
	s := newSetup("role")
	s.web()
	s.strikeOut(s.asked("role-b", driver.Promote), false)
	assert.NotZero(t, s.Status.Doubts, "the other plan binds the same server")

	s = newSetup("power restart")
	restartsByHypervisor(s)
	s.strikeOut(s.asked("restart-b", driver.Recover), false)
	assert.NotZero(t, s.Status.Doubts, "the recovery may have started the host")
}

func TestAnActionWaitsForOneThatCouldUndoIt(t *testing.T) {
	acts := func(action driver.Action) func(setup) bool {
		return func(s setup) bool { s.drive(s.b("power-b"), action); return s.did(action, "power-b") }
	}
	r := given(t, "power", asItIs).then(acts(driver.Unfence))
	r.unless("a fence may still land", func(s setup) { s.asked("power-b", driver.Fence) })
	r.unless("a call has not ended", func(s setup) { s.tracker("power-b").acting = &Call{} })

	r = given(t, "power", asItIs).then(acts(driver.Fence))
	r.evenIf("an unfence may still land", func(s setup) { s.asked("power-b", driver.Unfence) })
}

func TestWhatShowsAnActionsOutcome(t *testing.T) {
	s := newSetup("role")
	for i, c := range []struct {
		action driver.Action
		answer driver.Answer
		shows  bool
	}{
		{driver.Point, driver.Answer{State: driver.Pointed, Site: "a"}, true},
		{driver.Point, driver.Answer{State: driver.Unknown, Site: "a"}, false},
		{driver.Relax, driver.Answer{State: driver.Ready, Replication: driver.Relaxed}, true},
		{driver.Tighten, driver.Answer{State: driver.Ready, Replication: driver.Synchronous}, true},
		{driver.Tighten, driver.Answer{State: driver.Ready, Replication: driver.Stalled}, true},
		{driver.Tighten, driver.Answer{State: driver.Ready, Replication: driver.Relaxed}, false},
	} {
		assert.Equal(t, c.shows, s.achieves(s.b("role-a"), &observation{Answer: c.answer}, c.action), "row %d", i)
	}
}

func TestADemotionThatWasNeverMadeDoesNotExplainAStop(t *testing.T) {
	answered := func(s setup, result Result) { s.tracker("role-a").attempt.answered(s.now, result) }
	r := given(t, "role", func(s setup) { s.attempting("role-a", driver.Demote) }).then(func(s setup) bool {
		return !s.achieves(s.b("role-a"), s.saw("role-a", driver.Stopped), driver.Demote)
	})
	r.evenIf("a call was withdrawn", func(s setup) { answered(s, Result{Withdrawn: true}) })
	r.unless("one of two was accepted", func(s setup) { answered(s, Result{}); answered(s, Result{Failure: "busy"}) })
}

func TestACallStaysOpenWhenItsBindingIsTakenOut(t *testing.T) {
	for id, start := range map[string]func(setup){
		"role-a":    func(s setup) { s.drive(s.b("role-a"), driver.Promote) },
		"deadman-a": func(s setup) { s.feed() },
	} {
		s := newSetup("role deadman")
		start(s)
		s.unbind(id)
		s.identify()
		assert.False(t, isOver(s), id)
	}
}

func TestAnotherPlansFeedMayBeWhatArmedADeadMan(t *testing.T) {
	r := given(t, "deadman", func(s setup) { s.webAsked("deadman-a", driver.Feed) }).
		then(func(s setup) bool { return s.mayComeAboutAnyway(s.b("deadman-a"), driver.Arm, driver.Disarmed) })
	r.unless("it has sent none", func(s setup) { s.web().Status.Unsettled = nil })
}
