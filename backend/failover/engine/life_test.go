package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func powerIsBelieved(s setup) bool { return s.believed(s.b("power-a")).holds }

func TestWhichFencesASiteMustNotOutlive(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.saw("power-a", driver.Fenced) }).
		then(func(s setup) bool { return !powerIsBelieved(s) })
	r.evenIf("it is not required", func(s setup) { s.edit("power-a").Required = false })
	r.evenIf("it stops an application", func(s setup) { s.edit("power-a").Class = driver.Application })
	r.unless("it only tries to", func(s setup) {
		s.edit("power-a").Class, s.edit("power-a").Required = driver.Application, false
	})
	r.unless("it cuts the network", func(s setup) { s.edit("power-a").Class = driver.Network })
}

func TestAFenceIsBrokenOnlyIfItReadsFencedBeforeAndAfterASignOfLife(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.saw("power-a", driver.Fenced)
		s.wait(time.Second)
		s.saw("role-a", driver.Active)
		s.seen("power-a").asked = s.now.Elapsed
	}).then(func(s setup) bool { powerIsBelieved(s); return s.isBroken(s.b("power-a")) })
	r.unless("the site may have been switched on since", func(s setup) { s.seen("power-a").asked-- })
}

func TestAFenceThatWasOutlivedCountsOnlyIfItsSiteStopsWithIt(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		failingOver(s)
		*s.record("power-a") = BindingStatus{ID: "power-a", Outlived: "role-a is active"}
		s.tracker("power-a").alive = moment{s.Status.Operations, s.now.Elapsed}
		s.saw("power-a", driver.Fenced)
		s.lose("role-a")
	}).then(powerIsBelieved)
	r.unless("an earlier operation saw it run", func(s setup) { s.tracker("power-a").alive.operation-- })
	r.unless("it goes on as a standby", func(s setup) { s.saw("role-a", driver.Standby) })
	r.evenIf("it does so behind a fence of its application", func(s setup) {
		s.saw("role-a", driver.Standby)
		s.edit("power-a").Class = driver.Application
	})
}

func TestABrokenFenceCountsWhileItsSiteSaysThatItHasStopped(t *testing.T) {
	broken := func(s setup) {
		s.record("power-a").Broken, s.record("power-a").SeenUnfenced = "it ran", true
		s.tracker("power-a").brokeAt = s.now.Elapsed
		s.saw("power-a", driver.Fenced)
	}
	r := given(t, "power role", func(s setup) { broken(s); s.saw("role-a", driver.Stopped) }).then(powerIsBelieved)
	r.unless("the fence may be wired to nothing", func(s setup) { s.record("power-a").SeenUnfenced = false })

	r = given(t, "power health", func(s setup) { broken(s); s.saw("health-a", driver.Unhealthy) }).then(powerIsBelieved)
	r.unless("the site is only out of sight", func(s setup) { s.lose("health-a") })
	r.unless("it was ill before the fence", func(s setup) { s.seen("health-a").since-- })
	r.unless("an earlier leader found the fence broken", func(s setup) {
		s.now.Elapsed = time.Second
		s.saw("power-a", driver.Fenced)
		s.saw("health-a", driver.Unhealthy)
		s.tracker("power-a").brokeAt = 0
	})
}

func TestABrokenFenceIsRememberedOnceItIsLifted(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.record("power-a").Broken, s.record("power-a").SeenUnfenced = "x", true
	}).then(func(s setup) bool { s.weighObservations(); return s.record("power-a").Outlived != "" })
	r.unless("it had never been wired", func(s setup) { s.record("power-a").SeenUnfenced = false })
}

func TestAPowerSwitchIsBrokenIfItsNodeGoesOnAnswering(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) {
		s.edit("power-a").StopsVoters = []string{"a"}
		s.saw("power-a", driver.Fenced)
		s.saw("pdu-a", driver.Fenced)
		s.lose("role-a")
		s.wait(slowestMiss)
	}).then(func(s setup) bool { return !powerIsBelieved(s) })
	r.unless("the host has another feed", func(s setup) { s.saw("pdu-a", driver.Unfenced) })
	r.unless("it switches no power", func(s setup) { s.edit("power-a").Class = driver.Resource })
	r.unless("the site is not the owner", func(s setup) { s.Status.Owner = "b" })
}

func TestAPowerSwitchIsDoubtedIfAStandbyGoesOnAnswering(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) {
		s.record("power-b").SeenUnfenced = true
		s.saw("power-b", driver.Fenced).since -= time.Minute
		s.saw("pdu-b", driver.Fenced)
	}).then(func(s setup) bool {
		s.believed(s.b("power-b"))
		return s.record("power-b").Outlived != "" || s.isBroken(s.b("power-b"))
	})
	r.unless("the host has another feed", func(s setup) { s.saw("pdu-b", driver.Unfenced) })
	r.unless("the switch has never read unfenced", func(s setup) { s.record("power-b").SeenUnfenced = false })
}

func TestAFenceThatAnotherPlansSiteHasOutlivedIsNotBelieved(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.web().Status.binding(s.b("power-a")).Outlived = "role-a is active"
		s.saw("power-a", driver.Fenced)
		s.lose("role-a")
	}).then(func(s setup) bool { return !powerIsBelieved(s) })
	r.unless("the site says that it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.unless("it was seen to stop with it", func(s setup) { s.tracker("power-a").alive.at = s.now.Elapsed })
	r.unless("that plan binds it in another way", func(s setup) {
		s.edit("power-a").Resource, s.edit("power-a").Capability = "outlet", "power"
		bindingIn(s.web().Plan, "power-a").Resource = "outlet"
	})
}

func TestAStandbyThatHearsTheOwnerShowsItsLife(t *testing.T) {
	r := given(t, "power role replica", func(s setup) {
		s.lose("role-a")
		s.seen("replica-b").OwnerSign = driver.OwnerAnswers
	}).then(func(s setup) bool { v, _ := s.lifeless(s.owner()); return !v.holds })
	r.evenIf("it is being asked again", func(s setup) { s.notSeen("replica-b") })
	r.unless("it has gone silent since", func(s setup) { s.notSeen("replica-b"); s.silence("b") })
	r.unless("it heard an earlier owner", func(s setup) { s.seen("replica-b").owner = "c" })
	r.unless("the owner says that it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.unless("the owner has said so since", func(s setup) {
		s.wait(time.Second)
		s.saw("role-a", driver.Stopped)
		s.weighObservations()
		s.lose("role-a")
	})
	r.evenIf("no standby has answered yet", func(s setup) { *s.tracker("replica-b") = tracker{} })
}

func TestAnOwnerIsDownOnlyIfSomethingSaysSo(t *testing.T) {
	for _, isDown := range []func(*step) verdict{(*step).ownerIsDown, (*step).ownerHasStopped} {
		r := given(t, "power", asItIs).then(func(s setup) bool { return isDown(s.step).failed() })
		r.unless("it has fenced itself", func(s setup) { s.Status.OwnerFenced = true })
		r.unless("its node is silent, and nothing else tells", func(s setup) { s.silence("a") })
	}
}

func TestASiteIsNotTakenToBeStillBeforeItHasBeenSeen(t *testing.T) {
	r := given(t, "power role", asItIs).then(func(s setup) bool { v, _ := s.seenRunning(s.site("b")); return v.failed() })
	r.unless("its role has not answered", func(s setup) { s.notSeen("role-b") })
}

func TestNonsenseShowsNothing(t *testing.T) {
	result := Result{Answer: driver.Answer{State: driver.Fenced}}
	assert.Equal(t, driver.Fenced, result.Observed(driver.RoleFence).State)
	assert.Equal(t, driver.Unknown, result.Observed(driver.RoleSwitchover).State)
}

func TestAnOldObservationIsNoProof(t *testing.T) {
	old := func(s setup) { failingOver(s); s.seen("power-a").goodUntil = s.now.Elapsed; s.wait(time.Minute) }
	r := given(t, "power", old).then(func(s setup) bool { return s.look(s.b("power-a")) == nil })
	r.evenIf("the watch has asked for the next", func(s setup) {
		s.watching = true
		s.look(s.b("power-a"))
		s.watching = false
	})
	r.unless("the watch looks at it", func(s setup) { s.watching = true })
	r.unless("nothing is to be activated", func(s setup) { s.context.running = false })
}

func TestEvidenceEndsWithTheThingObserved(t *testing.T) {
	moved := func(s setup, controller string) {
		s.Devices = map[string]string{controller: "another address"}
		s.dropStaleEvidence(s.plan)
	}
	s := newSetup("power replica")
	s.known("b").Lacks, s.known("b").Restarted = 10, true
	moved(s, "dns")
	assert.Nil(t, s.tracker("dns").last)
	assert.EqualValues(t, 10, s.known("b").Lacks)
	moved(s, "replica-b")
	assert.Zero(t, s.known("b").Lacks)
}

func TestASiteCountsAsDemotedOrRestartedOnlyByWhatIsSeen(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.record("role-b").State = "STANDBY" }).
		then(func(s setup) bool { s.report(); return s.known("b").Demoted })
	r.unless("it was last seen before a promotion", func(s setup) { s.notSeen("role-b") })

	r = given(t, "power", func(s setup) { s.saw("power-b", driver.Fenced) }).
		then(func(s setup) bool { s.report(); return s.known("b").Restarted })
	r.unless("it is about to get a lease", func(s setup) { s.during(Failover, "b", unfence) })
}

func TestAFenceIsHeldUntilItIsSeenLifted(t *testing.T) {
	r := given(t, "power", func(s setup) { s.record("power-b").Held = true; s.lose("power-b") }).
		then(func(s setup) bool { s.report(); return s.record("power-b").Held })
	r.unless("it reads unfenced", func(s setup) { s.saw("power-b", driver.Unfenced) })
	r.unless("it is broken", func(s setup) { s.record("power-b").Broken = "role-b is active" })
}

func TestTheLatestSignOfLifeCounts(t *testing.T) {
	s := newSetup("role health")
	s.wait(time.Second)
	latest := s.saw("health-a", driver.Healthy)
	assert.Same(t, latest, s.latestLife(s.owner()))
}

func TestOnlyARejoinLetsItsBindingBeObservedMeanwhile(t *testing.T) {
	r := given(t, "role", func(s setup) { s.tracker("role-b").acting = &Call{Action: driver.Rejoin} }).
		then(func(s setup) bool { return s.look(s.b("role-b")) != nil })
	r.unless("it is a promotion", func(s setup) { s.tracker("role-b").acting.Action = driver.Promote })
}
