package engine

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

// wrote has the leader see the owner's log reach a position.
func (s setup) wrote(position uint64) {
	s.sawAt("replica-a", driver.Ready, position)
	s.sampleOwnerLog()
}

func TestAStandbyLeadsAQuorumOnlyAmongThoseThatAreBelieved(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.Status.Quorum = &Quorum{Count: 1, Among: []string{"b", "c"}}
		s.sawAt("replica-b", driver.Ready, 10)
		s.sawAt("replica-c", driver.Ready, 8)
	}).then(func(s setup) bool { return s.leadsQuorum(10) })
	r.unless("the other is a server outside the plan", func(s setup) { s.Status.Quorum.Among[1] = "x" })
	r.unless("it may not be the one that the owner knows", func(s setup) { s.known("c").Unconfirmed = true })
	r.unless("it has lost data", func(s setup) { s.known("c").Lacks = 20 })
}

func TestWhatAnOwnersQuorumIsRecordedAs(t *testing.T) {
	s, both := newSetup("power role replica"), []string{"b", "c"}
	reported := &driver.Quorum{Count: 1, Among: both}
	assert.Nil(t, s.quorumOf(&driver.Quorum{Count: 1, Among: []string{"b", "*"}}))
	assert.Nil(t, s.quorumOf(&driver.Quorum{Among: both}))

	s.record("power-b").Held, s.known("c").NotFollowing = true, Diverged
	assert.Equal(t, &Quorum{Count: 1, Among: both}, s.quorumOf(reported), "either may have confirmed a write")
	s.record("power-c").Held = true
	assert.Equal(t, &Quorum{Count: 1, Among: []string{"b"}, Off: []string{"c"}}, s.quorumOf(reported))
}

func TestTheEndOfTheOwnersLogIsKnownOnlyOfTheServerThatTookTheLastWrites(t *testing.T) {
	stopped := func(s setup) { failingOver(s); s.sawAt("role-a", driver.Stopped, 10) }
	endIsKnown := func(s setup) bool { s.weighOwnerEnd(); return s.Status.Operation.OwnerEnd != nil }
	r := given(t, "app role replica", stopped).then(endIsKnown)
	r.unless("it may be started again", func(s setup) { s.asked("role-a", driver.Promote) })
	goesOutOfSight := func(s setup) { s.weighOwnerEnd(); s.lose("role-a") }
	r.evenIf("it goes out of sight as it is fenced", goesOutOfSight)
	r.evenIf("its fence fails", func(s setup) { s.owes("a") })
	r.unless("both happen", func(s setup) { s.owes("a"); goesOutOfSight(s) })
	r.evenIf("it could not start without a lease", func(s setup) {
		s.plan.Fencing.BootsFenced = true
		s.owes("a")
		goesOutOfSight(s)
	})
	r.unless("another server has taken its place", func(s setup) { s.known("a").Replaced = true })
	r.unless("it has not yet taken over", func(s setup) { s.Status.Handover.From = "c" })
	r.unless("the owner has changed", func(s setup) { s.Status.Operation.Stage = promote })
	r.unless("this is no failover", func(s setup) { s.Status.Operation.Kind = Switchover })

	r = given(t, "app role replica", func(s setup) {
		failingOver(s)
		s.lose("role-a")
		s.edit("app-a").Controller = "role-a"
		s.sawAt("app-a", driver.Fenced, 10)
	}).then(endIsKnown)
	r.unless("another controller says so", func(s setup) { s.edit("app-a").Controller = "other" })
	r.unless("it may run on behind that fence", func(s setup) { s.edit("app-a").Class = driver.Network })

	given(t, "role queue replica", func(s setup) {
		failingOver(s)
		s.sawAt("role-a", driver.Stopped, 10)
		s.lose("queue-a")
	}).then(func(s setup) bool { return !endIsKnown(s) })
}

func TestAStandbyThatHasReceivedACleanShutdownLacksNothing(t *testing.T) {
	r := given(t, "role replica files", func(s setup) {
		s.wrote(10)
		s.lose("role-a")
		s.silence("a")
		s.voter("a").Grace = time.Minute
		s.sawAt("replica-b", driver.Ready, 10).OwnerSign = driver.OwnerShutDown
	}).then(func(s setup) bool { return s.holdsEveryWrite(s.seen("replica-b")) })
	r.unless("it has not", func(s setup) { s.seen("replica-b").OwnerSign = "" })
	r.unless("the owner has been seen further", func(s setup) { s.wait(time.Second); s.wrote(11) })
	r.unless("the owner runs again", func(s setup) { s.saw("role-a", driver.Active) })
	r.unless("the owner's node is back", func(s setup) { s.voter("a").Reached = true })
	r.unless("the plan has no owner", func(s setup) { s.Status.Owner, s.voter("a").Site = "", "" })
	r.evenIf("the owner never gave a position", func(s setup) { s.log.samples = nil })
}

func TestALagIsTakenOnlyFromWhatMeasuresIt(t *testing.T) {
	s := newSetup("role replica files")
	s.during(Failover, "b", recheck).OwnerEnd = new(uint64(10))
	lagOf := func(id string, state driver.State) float64 {
		seen := s.sawAt(id, state, 10)
		seen.LagSeconds, seen.LagUntilNow = new(60.0), true
		return s.lagOf(s.b(id), seen, s.now.Elapsed+time.Minute)
	}
	assert.Zero(t, lagOf("replica-b", driver.Ready))
	assert.InDelta(t, 60, lagOf("files-b", driver.Ready), 0, "positions speak only for the log")
	assert.True(t, math.IsNaN(lagOf("files-b", driver.Unknown)))
}

func isReady(site string) func(setup) bool {
	return func(s setup) bool { return s.ready(s.site(site), s.now.Elapsed, nil).holds }
}

func TestReadinessWaitsForAllThatCouldContradictIt(t *testing.T) {
	r := given(t, "role replica", failingOver).then(isReady("b"))
	inQuorum := func(s setup, other string) { s.Status.Quorum = &Quorum{Count: 1, Among: []string{"b", other}} }
	r.unless("the site's role has not answered", func(s setup) { s.notSeen("role-b") })
	r.unless("another standby of the quorum has not", func(s setup) { inQuorum(s, "c"); s.notSeen("replica-c") })
	r.evenIf("one outside the quorum has not", func(s setup) { inQuorum(s, "x"); s.notSeen("replica-c") })
}

func TestASiteThatIsNotMeasuredTakesOverOnlyIfItIsAskedFor(t *testing.T) {
	unmeasured := func(s setup) { s.unbind("replica-b"); failingOver(s) }
	automatic := func(s setup) { s.Status.Operation.Alarm.Trigger = Silence }
	r := given(t, "role replica", unmeasured).then(isReady("b"))
	r.unless("the leader has chosen it", automatic)
	r.evenIf("the leader has no other choice", func(s setup) { automatic(s); s.unbind("replica-c") })
	r.unless("another site was asked for", func(s setup) { s.Status.Operation.Site = "c" })

	r = given(t, "role replica", func(s setup) {
		unmeasured(s)
		s.known("b").NotFollowing, s.Status.Operation.Override = Diverged, &Override{UnknownLag: true}
	}).then(isReady("b"))
	r.unless("only a bounded loss is accepted", func(s setup) { s.Status.Operation.Override.UnknownLag = false })
	r.unless("that was accepted of another site", func(s setup) { s.Status.Operation.Site = "c" })
}

func TestTheLastCheckBeforeAChangeOfOwner(t *testing.T) {
	passes := func(s setup) bool { return s.recheck(s.site(s.Status.Operation.Site)).holds }
	r := given(t, "power role replica", func(s setup) { s.during(Failover, "a", recheck) }).then(passes)
	r.unless("another site has become active", func(s setup) { s.saw("role-b", driver.Active) })
	r.unless("a server that lags has taken the owner's place", func(s setup) {
		s.known("a").Replaced, s.seen("replica-a").LagSeconds = true, new(60.0)
	})

	stoppedJustNow := func(s setup) {
		s.during(Failover, "b", recheck)
		s.attempting("power-a", driver.Fence)
		s.saw("power-a", driver.Fenced)
		s.saw("role-a", driver.Stopped)
	}
	given(t, "power role replica", stoppedJustNow).then(func(s setup) bool { return !passes(s) })
	r = given(t, "power role replica", func(s setup) {
		stoppedJustNow(s)
		passes(s)
		s.sawAt("replica-b", driver.Ready, 10).LagSeconds = new(0.0)
		s.sawAt("replica-c", driver.Ready, 10).LagSeconds = new(0.0)
		s.Status.Operation.Alarm.Trigger = Silence
	}).then(passes)
	r.unless("a site that may be better has not answered", func(s setup) { s.notSeen("replica-c") })
	r.unless("the site is being rewound", func(s setup) {
		s.Status.Operation.Alarm = Alarm{}
		s.asked("role-b", driver.Rejoin)
	})
	r.unless("it has been switched off", func(s setup) {
		s.Status.Operation.Alarm = Alarm{}
		s.lose("role-b")
		s.saw("power-b", driver.Fenced)
	})
}

func TestASwitchoverWaitsForTheOwnersLastWrite(t *testing.T) {
	s, written := newSetup("role replica"), new(uint64(10))
	assert.True(t, s.holdsAll(s.b("role-b"), s.sawAt("role-b", driver.Standby, 10), written))
	assert.False(t, s.holdsAll(s.b("role-b"), s.sawAt("role-b", driver.Standby, 9), written))
	assert.True(t, s.holdsAll(s.b("role-b"), s.seen("role-b"), nil), "nothing tells")
	assert.True(t, s.holdsAll(s.b("role-b"), s.saw("role-b", driver.Standby), written), "nothing tells")
	assert.True(t, s.holdsAll(s.b("replica-b"), s.seen("replica-b"), written), "it has no lag")
	assert.False(t, s.holdsAll(s.b("replica-b"), s.sawAt("replica-b", driver.Ready, 9), written))
	assert.False(t, s.holdsAll(s.b("replica-b"), s.seen("replica-b"), nil), "it does not know its lag")
}

func TestAnUnknownLagIsTheWorst(t *testing.T) {
	r := given(t, "role replica", asItIs).then(func(s setup) bool { return !math.IsInf(s.worstLag(s.site("b")), 1) })
	r.unless("nothing measures it", func(s setup) { s.unbind("replica-b") })
	r.unless("it has not been seen", func(s setup) { s.notSeen("replica-b") })
	r.unless("the site cannot tell", func(s setup) { s.seen("replica-b").LagSeconds = nil })
}

func TestAFormerOwnerComesBackUncheckedOnlyIfNobodyElseHasServed(t *testing.T) {
	r := given(t, "role replica", func(s setup) { s.Status.Owner, s.Status.Handover.From = "b", "a" }).
		then(func(s setup) bool { s.beginHandover(s.site("a")); return s.known("c").NotFollowing == "" })
	r.unless("its successor may have", func(s setup) { s.Status.Handover.MayHaveServed = true })
}

func TestWhosePositionsMakeTheOwnersLog(t *testing.T) {
	isSampled := func(s setup) bool { s.sampleOwnerLog(); return s.log.furthest() == 10 }
	r := given(t, "role replica", func(s setup) { s.sawAt("replica-a", driver.Ready, 10) }).then(isSampled)
	r.unless("it has not yet taken over", func(s setup) { s.Status.Handover.From = "b" })
	r.unless("the owner has changed since", func(s setup) { s.sampleOwnerLog(); s.Status.Owner = "b" })
	given(t, "role replica", func(s setup) { s.sawAt("role-a", driver.Active, 10) }).then(isSampled)
}

// weighed returns what is known of site b, once the observations at hand are taken in.
func weighed(s setup) *SiteStatus {
	s.weighData(s.site("b"), s.known("b"))
	return s.known("b")
}

func TestASiteThatIsSeenActiveBesideAnOwnerHasDiverged(t *testing.T) {
	r := given(t, "role", func(s setup) { s.saw("role-b", driver.Active) }).
		then(func(s setup) bool { return weighed(s).NotFollowing == Diverged })
	r.unless("it is the one that is handing over", func(s setup) { s.Status.Handover.From = "b" })
}

func TestAStandbyIsConfirmedOnlyWhenItIsSeenInStep(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.wrote(10)
		s.sawAt("replica-b", driver.Ready, 10)
		s.known("b").Unconfirmed = true
	}).then(func(s setup) bool { return !weighed(s).Unconfirmed })
	r.unless("it follows another site", func(s setup) { s.known("b").NotFollowing = LeftBehind })
	r.unless("it is not ready", func(s setup) { s.seen("replica-b").State = driver.NotReady })
	r.unless("it says that it lags by more than is accepted", func(s setup) { s.seen("replica-b").LagSeconds = new(6.0) })
	r.evenIf("it lags by less", func(s setup) { s.seen("replica-b").LagSeconds = new(4.0) })
	r.unless("the owner has long been out of sight", func(s setup) { s.seen("replica-b").asked += time.Minute })
	r.unless("the owner has given no position", func(s setup) { s.log.samples = nil })
	r.unless("the standby gives none", func(s setup) { s.seen("replica-b").Position = nil })
}

func lacks(s setup) bool { return weighed(s).Lacks > 0 }

func TestAStandbyThatHasLostDataIsFound(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.tracker("replica-b").furthest = 10
		s.sawAt("replica-b", driver.Ready, 5).LagSeconds = new(0.0)
	}).then(lacks)
	admitsLag := func(s setup) { s.seen("replica-b").LagSeconds = new(3.0) }
	r.unless("it says that it lags", admitsLag)
	r.evenIf("it has confirmed writes", func(s setup) { admitsLag(s); s.Status.Quorum = &Quorum{Among: []string{"b"}} })
	r.unless("a rejoin has rewound it", func(s setup) { s.known("b").NotFollowing = Diverged })
	r.evenIf("an unknown state comes with a position", func(s setup) {
		weighed(s)
		s.sawAt("replica-b", driver.Unknown, 10)
	})
	r.unless("it has caught up since", func(s setup) { lacks(s); s.sawAt("replica-b", driver.Ready, 10) })

	r = given(t, "role replica", func(s setup) {
		s.Status.Synchronous = []string{"b"}
		s.wrote(10)
		s.wait(time.Minute)
		s.wrote(10)
		s.sawAt("replica-b", driver.Ready, 9)
	}).then(lacks)
	r.unless("that write may be on its way", func(s setup) { s.seen("replica-b").asked -= 55 * time.Second })
}

func TestAnOwnerThatRunsOnWithoutAStandbyHasNotWaitedForIt(t *testing.T) {
	runsOn := func(s setup) { s.lose("replica-a"); s.seen("replica-b").LagSeconds = new(60.0) }
	isFound := func(s setup) bool { return s.ownerRunsOnWithout(s.seen("replica-b")) }
	r := given(t, "role replica", runsOn).then(isFound)
	r.unless("it may have died since it was seen", func(s setup) { s.seen("role-a").asked-- })
	given(t, "health replica", runsOn).then(isFound)
}

func TestOnlyAnOwnerThatServesSaysWhoIsSynchronous(t *testing.T) {
	saysSo := func(s setup) {
		s.seen("replica-a").Replication, s.seen("replica-a").Standbys = driver.Synchronous, []string{"b"}
	}
	isRecorded := func(s setup) bool { s.weighSynchrony(); return len(s.Status.Synchronous) > 0 }
	r := given(t, "power role replica", saysSo).then(isRecorded)
	r.unless("it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.unless("it is off", func(s setup) { s.saw("power-a", driver.Fenced); s.lose("role-a") })
	r.evenIf("it names a server outside the plan too", func(s setup) { s.seen("replica-a").Standbys = []string{"b", "x"} })
	r.unless("the standby follows another site", func(s setup) { s.known("b").NotFollowing = LeftBehind })

	r = given(t, "power role replica", func(s setup) { saysSo(s); failingOver(s) }).then(isRecorded)
	noLifeSince := func(s setup) { s.seen("role-a").asked-- }
	r.evenIf("its role is out of sight", func(s setup) { s.lose("role-a") })
	r.unless("its role is being asked for", func(s setup) { s.notSeen("role-a") })
	r.unless("it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.unless("it is not ready", func(s setup) { noLifeSince(s); s.seen("replica-a").State = driver.NotReady })
	r.unless("it may have been fenced since", func(s setup) { noLifeSince(s); s.record("power-a").Held = true })
	r.unless("it may have been demoted since", func(s setup) { noLifeSince(s); s.during(Switchover, "b", stopOthers) })
	r.unless("it is the new owner, and not yet promoted", func(s setup) { s.Status.Operation.From = "c" })

	r = given(t, "app role replica", func(s setup) { saysSo(s); failingOver(s); s.lose("app-a") }).then(isRecorded)
	r.unless("it has shown no life since its server may have been stopped", noLifeSince)

	s := newSetup("role replica")
	s.Status.Synchronous = []string{"b"}
	s.unbind("replica-a")
	assert.False(t, isRecorded(s), "nothing could tell when it stops waiting")
}

func TestASiteIsRewoundUnaskedOnlyToAnOwnerThatServes(t *testing.T) {
	r := given(t, "power role replica", func(s setup) { s.known("c").NotFollowing = Diverged }).
		then(func(s setup) bool { return s.mayRejoinUnasked(s.site("c")) })
	blocked := func(s setup, site string, stage Stage) *Operation {
		s.Status.Blocked = "for some reason"
		return s.during(Failover, site, stage)
	}
	r.unless("the owner has not yet taken over", func(s setup) { s.Status.Handover.From = "b" })
	r.unless("the owner has fenced itself", func(s setup) { s.Status.OwnerFenced = true })
	r.unless("the site is fenced", func(s setup) { s.saw("power-c", driver.Fenced) })
	r.unless("it owes a fence", func(s setup) { s.owes("c") })
	r.unless("it is retired", func(s setup) { s.known("c").Retired = true })
	r.unless("it does not hold what it claims", func(s setup) { s.known("c").Lacks = 10 })
	r.unless("a failover is making its check", func(s setup) { s.during(Failover, "c", check) })
	r.unless("one is blocked halfway", func(s setup) { blocked(s, "b", stopOthers) })
	r.unless("an operator has accepted it as it is", func(s setup) { blocked(s, "c", check).Override = &Override{} })
	r.evenIf("that was another site", func(s setup) { blocked(s, "b", check).Override = &Override{} })
	r.evenIf("another site is being fenced", func(s setup) { s.during(Fence, "b", fenceOne) })
	r.evenIf("the services are being pointed", func(s setup) { s.during(Failover, "a", point) })
}

func TestASiteHasRejoinedOnceNoCallCanTurnItToAnEarlierOwner(t *testing.T) {
	r := given(t, "role", asItIs).then(func(s setup) bool { return s.rejoined(s.site("c")).holds })
	r.unless("one can", func(s setup) { s.asked("role-c", driver.Rejoin); s.Status.Epoch++ })
	r.evenIf("one names this owner", func(s setup) { s.asked("role-c", driver.Rejoin) })
	r.evenIf("one is for another site", func(s setup) { s.asked("role-b", driver.Rejoin); s.Status.Epoch++ })
}

func TestASiteThatIsAddedToARunningPlanIsNotTakenForSynchronous(t *testing.T) {
	plan, status := newPlan("db", "role replica")
	status.Sites, status.Synchronous = status.Sites[:2], []string{"b", "c"}
	assert.Equal(t, []string{"b"}, status.Fit(plan).Synchronous)
}

func TestAnOwnerThatWasRelaxedWaitsAgainOnceItHasAStandby(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.edit("replica-a").RelaxAfter = time.Second
		s.seen("replica-a").Replication, s.seen("replica-a").Quorum = driver.Relaxed, &driver.Quorum{Count: 1}
	}).then(func(s setup) bool { s.watchReplication(s.owner()); return s.did(driver.Tighten, "replica-a") })
	r.unless("it has none", func(s setup) { s.seen("replica-a").Quorum = nil })
}

func TestTheLossIsReportedOfAServerThatHasTakenTheOwnersPlace(t *testing.T) {
	s := newSetup("power role replica")
	s.during(Failover, "a", recheck)
	s.known("a").Replaced, s.seen("replica-a").LagSeconds = true, new(3.0)
	s.recheck(s.owner())
	assert.Equal(t, &Loss{Seconds: 3}, s.Proof.Loss)
}

func TestALagStopsGrowingOnlyOnceAnotherPlanHasStoppedTheOwner(t *testing.T) {
	r := given(t, "power role replica", func(s setup) {
		checking(s)
		s.plan.DependsOn = []Dependency{{ID: "web"}}
		s.saw("power-a", driver.Fenced)
		s.lose("role-a")
	}).then(func(s setup) bool {
		s.sinceFencedByAnother()
		s.wait(time.Second)
		return s.sinceFencedByAnother() < s.now.Elapsed
	})
	r.unless("its power is on", func(s setup) { s.saw("power-a", driver.Unfenced) })
	r.unless("a call may switch it on", func(s setup) { s.asked("power-a", driver.Unfence) })
}

func TestAnOperatorsFailoverCountsOnlyOnAFenceThatTellsWhereTheLogEnds(t *testing.T) {
	r := given(t, "app role replica", func(s setup) {
		checking(s)
		s.Status.Quorum = &Quorum{Count: 1, Among: []string{"b", "c"}}
		s.edit("app-a").Controller = "role-a"
	}).then(func(s setup) bool { return !s.couldNeverCompare() })
	r.unless("another controller stops the server", func(s setup) { s.edit("app-a").Controller = "other" })
	r.unless("the server runs on behind it", func(s setup) { s.edit("app-a").Class = driver.Network })
	r.unless("the site has two logs", func(s setup) { s.edit("replica-a").Role = driver.RoleSwitchover })
}

func TestARecordOfSynchronyIsCheckedBeforeAnOwnerIsDemoted(t *testing.T) {
	r := given(t, "role replica", func(s setup) { s.during(Switchover, "b", keepingUp) }).
		then(func(s setup) bool { return s.keepingUp(s.site("b")).holds })
	unchecked := func(s setup) { s.notSeen("replica-a") }
	r.evenIf("there is none to check", unchecked)
	r.unless("one standby is on record", func(s setup) { unchecked(s); s.Status.Synchronous = []string{"b"} })
	r.unless("a quorum is", func(s setup) { unchecked(s); s.Status.Quorum = &Quorum{Count: 1, Among: []string{"b"}} })
}
