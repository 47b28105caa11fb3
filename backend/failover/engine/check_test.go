package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func checking(s setup) { s.during(Failover, "b", check) }

func passesItsCheck(s setup) bool { return s.check(s.site(s.Status.Operation.Site)).holds }

func TestAServingOwnerIsStoppedOnlyIfTheFailoverCanFinish(t *testing.T) {
	r := given(t, "power role shield restart", checking).then(passesItsCheck)
	thirdSiteOwes := func(s setup) {
		s.owes("c")
		s.attempting("power-c", driver.Fence)
		s.saw("power-c", driver.Fenced)
	}
	r.unless("a service has no way to the target", func(s setup) {
		s.seen("dns").Unservable = map[string]string{"b": "no server"}
	})
	r.unless("the fence says that it would fail", func(s setup) { s.seen("power-a").Obstacle = "not allowed" })
	r.unless("a call may start the owner again", func(s setup) { s.asked("restart-a", driver.Recover) })
	r.evenIf("the fence stops the node that made it", func(s setup) {
		s.asked("restart-a", driver.Recover)
		s.edit("power-a").StopsVoters = []string{"b"}
	})
	r.evenIf("a shield that is not needed does not answer", func(s setup) { s.lose("shield-b") })
	r.evenIf("a third site has paid its fence", thirdSiteOwes)
	r.unless("its debt needs a shield that does not answer", func(s setup) { thirdSiteOwes(s); s.lose("shield-b") })
	r.unless("that shield may yet be lowered", func(s setup) { thirdSiteOwes(s); s.asked("shield-b", driver.Lower) })

	r = given(t, "power role replica", func(s setup) {
		op := s.during(Failover, "b", check)
		op.Alarm.Trigger, op.Supersedes = Silence, true
	}).then(passesItsCheck)
	r.unless("the leader is still choosing a site", func(s setup) { s.notSeen("replica-c") })
}

func TestAPlanTellsItsNeighboursToGoAheadOnlyIfItCouldFollow(t *testing.T) {
	r := given(t, "power role", func(s setup) { checking(s); s.web() }).
		then(func(s setup) bool { return !passesItsCheck(s) && s.Status.Operation.Willing })
	r.unless("a third site can be neither seen nor fenced", func(s setup) { s.lose("role-c"); s.lose("power-c") })
	r.unless("its fence would cost quorum", func(s setup) { s.edit("power-a").StopsVoters = []string{"a", "b"} })
}

func TestAFenceThatReadsFencedIsUsableOnlyIfItIsBelieved(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) { s.saw("power-a", driver.Fenced) }).
		then(func(s setup) bool { return s.usable(s.b("power-a")).holds })
	r.unless("the site runs with no other feed", func(s setup) { s.saw("pdu-a", driver.Fenced) })
	r.unless("it is known to be broken", func(s setup) { s.record("power-a").Broken = "role-a is active" })
}

func TestATargetIsSwitchedOnOnlyThroughFencesThatAnswer(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) {
		s.during(Failover, "b", check).Unfence = true
		s.saw("power-b", driver.Fenced)
		s.saw("pdu-b", driver.Fenced)
		s.lose("role-b")
	}).then(func(s setup) bool { return s.canServe(s.site("b")).holds })
	r.unless("its role has not answered", func(s setup) { s.notSeen("role-b") })
	r.evenIf("it runs on its other feed", func(s setup) {
		s.saw("pdu-b", driver.Unfenced)
		s.saw("role-b", driver.Standby)
	})

	r = given(t, "port role", func(s setup) { s.record("port-b").Held = true }).
		then(func(s setup) bool { return s.couldBeLifted(s.b("port-b")).holds })
	r.unless("it is out of sight, and was last seen fenced", func(s setup) { s.lose("port-b") })
}

func TestTheFencesMustLeaveANodeToCallWhatFollows(t *testing.T) {
	const kinds = "power role replica shield deadman"
	onlyOwnersNodeCalls := func(s setup, controller string) {
		s.MayCall = func(called string, voter Voter) bool { return called != controller || voter.Name == "a" }
	}
	keepsCallers := func(s setup) bool {
		s.edit("power-a").StopsVoters = []string{"a"}
		return s.keepsItsCallers(s.site("b"), s.callableAfter([]Site{s.owner()})).holds
	}
	for _, id := range []string{"role-b", "replica-b", "deadman-b"} {
		given(t, kinds, checking).then(keepsCallers).unless(id, func(s setup) { onlyOwnersNodeCalls(s, id) })
	}
	r := given(t, kinds, func(s setup) { checking(s); onlyOwnersNodeCalls(s, "shield-b") }).then(keepsCallers)
	r.unless("a debt needs that shield", func(s setup) { s.owes("c") })
	r.unless("a network fence needs it", func(s setup) { s.plan.Fencing.NetworkOnly = true })
	r.unless("only a silent node is left", func(s setup) {
		s.silence("b")
		s.MayCall = func(_ string, voter Voter) bool { return voter.Name != "c" }
	})

	r = given(t, kinds, func(s setup) { checking(s); onlyOwnersNodeCalls(s, "power-c") }).then(keepsCallers)
	r.unless("the third site must be fenced", func(s setup) { s.known("c").State = SiteFenced })
	r.unless("it is cold", func(s setup) { s.unbind("role-c") })
}

func TestAFailoverForeseesTheHarmOfEachFenceThatItMustUse(t *testing.T) {
	r := given(t, "power pdu role", func(s setup) { s.edit("pdu-a").StopsVoters = []string{"a"} }).
		then(func(s setup) bool { return s.goesDownWith(s.owner(), "a") })
	r.unless("a fence that spares the node will do", func(s setup) { s.plan.Fencing.Any = true })

	r = given(t, "power role", func(s setup) { s.edit("power-a").StopsVoters = []string{"a"} }).
		then(func(s setup) bool { return s.mayFence(s.b("power-a"), nil).holds })
	r.unless("the leader does not know who is there", func(s setup) { s.silence("a"); s.silence("b") })
}

func TestTheLeadGoesToANodeThatIsNotToBeFencedNext(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		for _, plan := range []*Plan{s.plan, s.web().Plan} {
			for _, site := range plan.Sites {
				site.Bindings[0].StopsVoters = []string{site.Name}
			}
		}
	}).then(func(s setup) bool { s.sparesLeader(s.b("power-c"), nil); return s.HandOverTo == "a" })
	r.unless("the plan is failing over from its site", checking)
	r.unless("another plan is", func(s setup) { s.webDuring(Failover, "b", check) })
	r.unless("its site is being fenced", func(s setup) { s.known("a").Excluded = true })
	r.evenIf("its site is being restored", func(s setup) { s.during(Failover, "a", check) })
	r.evenIf("the plan only switches over", func(s setup) { s.during(Switchover, "b", keepingUp) })
	r.evenIf("no other can lead", func(s setup) { checking(s); s.voter("b").CanLead = false })
}

func TestAnOwnerWhoseDeadManIsRunningOutIsCheckedInFull(t *testing.T) {
	r := given(t, "power role replica deadman", func(s setup) { failingOver(s); s.wait(time.Minute) }).
		then(func(s setup) bool { return s.stillChecked().holds })
	r.unless("the target has fallen behind", func(s setup) { s.seen("replica-b").LagSeconds = new(60.0) })
	r.unless("the fence does not answer", func(s setup) { s.lose("power-a") })
	r.unless("another plan's owner is in the way", func(s setup) { s.web() })
}

func TestARestoredOwnerPassesTheCheckToo(t *testing.T) {
	r := given(t, "power role replica deadman", func(s setup) { s.during(Failover, "a", check).Unfence = true }).
		then(passesItsCheck)
	recovering := func(s setup) {
		s.Status.Operation.Alarm.Trigger, s.Status.OwnerFenced = Recovery, true
		s.saw("role-b", driver.Active)
	}
	r.unless("a dependency is missing", func(s setup) { s.plan.DependsOn = []Dependency{{ID: "web"}} })
	r.unless("a server that lags has taken its place", func(s setup) {
		s.known("a").Replaced, s.seen("replica-a").LagSeconds = true, new(60.0)
	})
	r.unless("another plan needs its dead-man closed", func(s setup) {
		s.web().Status.Owner, s.web().Status.Debts = "b", []Debt{{Site: "a"}}
		s.web().Plan.Fencing.SelfFence.BacksFailover = true
	})
	r.evenIf("an operator leaves a site that is active", func(s setup) { s.saw("role-b", driver.Active) })
	r.unless("a recovery would", recovering)
	r.unless("it might", func(s setup) { recovering(s); s.notSeen("role-b") })
	r.evenIf("that site owes a fence", func(s setup) { recovering(s); s.owes("b") })
}

func TestASiteIsNotPromotedWhileItsDataIsBeingRewritten(t *testing.T) {
	r := given(t, "power role replica", func(s setup) { checking(s); s.known("b").Emptied = true }).
		then(func(s setup) bool { return s.promotable(s.site("b")).holds })
	r.unless("a rejoin may land", func(s setup) { s.asked("role-b", driver.Rejoin) })
	r.unless("nothing measures its new copy", func(s setup) { s.unbind("replica-b") })
	r.unless("it has not started on that copy", func(s setup) { s.saw("role-b", driver.Stopped) })

	r = given(t, "power role replica", func(s setup) {
		checking(s)
		s.edit("power-a").StopsVoters = []string{"b"}
		s.asked("role-b", driver.Rebuild)
		s.lose("role-a")
	}).then(func(s setup) bool { return s.promotableAfterFence(s.site("b")).holds })
	r.unless("the owner's fence would not end that call", func(s setup) { s.edit("power-a").StopsVoters = nil })
	r.unless("it has set its data aside", func(s setup) { s.known("b").Emptied = true })
}

func TestWhichSitesAnAutomaticFailoverMayTurnTo(t *testing.T) {
	cIsFurther := func(s setup) {
		s.during(Failover, "b", recheck).Alarm.Trigger = Death
		s.sawAt("replica-b", driver.Ready, 9).LagSeconds = new(0.0)
		s.sawAt("replica-c", driver.Ready, 10).LagSeconds = new(0.0)
	}
	r := given(t, "power role replica", cIsFurther).
		then(func(s setup) bool { s.chooseAgain(s.site("b"), s.now.Elapsed); return s.Status.Operation.Site == "c" })
	r.unless("it must be fenced", func(s setup) { s.owes("c") })
	r.unless("it has been", func(s setup) { s.known("c").Excluded = true })
	r.unless("it has served with no owner", func(s setup) {
		s.known("c").NotFollowing, s.Status.Owner, s.plan.Sites[0].NeverPromote = ActiveUnowned, "", true
	})
	r.unless("a dependency is elsewhere", func(s setup) {
		s.plan.DependsOn, s.web().Status.Owner = []Dependency{{ID: "web", State: Active, SameSite: true}}, "b"
	})
	r.unless("the failover began while it was never to be promoted", func(s setup) {
		s.configured, _ = newPlan("db", s.kinds)
		s.plan.Sites[2].NeverPromote = true
	})
}

func TestARecoveryMovesThePlanOnlyIfAnAutomaticFailoverMay(t *testing.T) {
	r := given(t, "role", asItIs).then(func(s setup) bool { return len(s.candidatesFor(Recovery)) > 1 })
	r.unless("a cooldown holds it back", func(s setup) { s.Status.Breaker.Cooling = 1 })
}

func TestAnAutomaticFailoverTakesThePlaceOnlyOfAnOperationThatIsStuck(t *testing.T) {
	ownerIsSilent := func(s setup) { s.plan.Automatic.Failover = true; s.silence("a"); s.lose("role-a") }
	blocked := func(s setup, kind Kind, site string, stage Stage) *Operation {
		s.Status.Blocked = "for some reason"
		return s.during(kind, site, stage)
	}
	r := given(t, "power role", ownerIsSilent).then(func(s setup) bool { s.automate(); return s.Started })
	r.unless("the plan has no owner", func(s setup) { s.Status.Owner, s.voter("a").Site = "", "" })
	r.unless("no other site may be promoted", func(s setup) {
		s.plan.Sites[1].NeverPromote, s.known("c").Retired = true, true
	})
	r.unless("a failover is making its check", checking)
	r.evenIf("that is blocked on its site", func(s setup) { blocked(s, Failover, "b", recheck) })
	r.evenIf("a switchover waits for its old owner", func(s setup) { s.during(Switchover, "a", rejoinOld).From = "b" })
	r.evenIf("an abort is blocked", func(s setup) { blocked(s, Abort, "a", promote) })
	r.unless("one is blocked on a fence", func(s setup) { blocked(s, Failover, "b", stopOthers) })
	r.unless("one would try the other sites itself", func(s setup) {
		blocked(s, Failover, "b", check).Alarm.Trigger = Silence
	})
}

func TestOnlyAnOwnerThatIsSilentOrDeadStartsAFailover(t *testing.T) {
	fires := func(s setup) bool { alarm, _ := s.alarm(); return alarm.Trigger != "" }
	r := given(t, "power role replica", func(s setup) {
		s.plan.Automatic.WhenDead = true
		s.voter("a").Reached, s.voter("a").Refuses = false, true
		s.seen("replica-b").OwnerSign = driver.OwnerRefuses
	}).then(fires)
	r.unless("its node answers", func(s setup) { s.voter("a").Reached = true })
	r.unless("another standby reaches its server", func(s setup) { s.seen("replica-c").OwnerSign = driver.OwnerAnswers })
	r.unless("that news is older than the node's loss", func(s setup) { s.seen("replica-b").asked-- })
	r.unless("the plan is paused", func(s setup) { s.Status.Pause = &Pause{} })
	r.unless("a restart has stopped it", func(s setup) { s.during(Restart, "b", restartAll).Restarting = "a" })
	r.evenIf("its host has shut down", func(s setup) {
		s.voter("a").Refuses, s.voter("a").Grace = false, time.Minute
		s.seen("replica-b").OwnerSign = driver.OwnerShutDown
	})

	r = given(t, "power role", func(s setup) {
		s.plan.Automatic.WhenDead, s.record("power-a").SeenUnfenced = true, true
		s.saw("power-a", driver.Fenced)
		s.lose("role-a")
	}).then(fires)
	r.unless("it runs, though its power reads off", func(s setup) { s.saw("role-a", driver.Active) })
	r.unless("the plan waits for silence", func(s setup) { s.plan.Automatic.WhenDead = false })

	s := newSetup("power role")
	s.plan.Automatic.Failover, s.plan.Automatic.Silence = true, 0
	assert.False(t, fires(s), "the owner answers")
}

func TestAnAutomaticFailoverTurnsFromASiteThatHasFailed(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		op := s.during(Failover, "b", check)
		op.Alarm.Trigger, op.Willing = Silence, true
		s.lose("role-b")
	}).then(func(s setup) bool { site, _ := s.chooseSite(s.site("b")); return site.Name == "c" })
	off := func(s setup) { s.lose("role-c"); s.saw("power-c", driver.Fenced) }
	r.unless("the other is off", off)
	r.evenIf("the plan would switch that on", func(s setup) { off(s); s.plan.Fencing.UnfenceOnPromote = true })
}

func TestARecoveryGoesToTheOwnerIfThatCanBeBroughtBack(t *testing.T) {
	r := given(t, "power port role deadman", func(s setup) {
		s.Status.OwnerFenced, s.plan.Fencing.SelfFence.AutoRecover = true, true
		s.silence("a")
		s.record("power-a").State = Fenced
	}).then(func(s setup) bool { _, site := s.alarm(); return site == "a" })
	onlyCutOff := func(s setup) { s.record("power-a").State, s.record("port-a").State = Unknown, Fenced }
	r.unless("it is silent, and not for want of power", onlyCutOff)
	r.evenIf("there is nowhere else to go", func(s setup) {
		onlyCutOff(s)
		s.known("b").Retired, s.known("c").Retired = true, true
	})
}

func TestASwitchoverWaitsForACallThatCouldStartTheOwnerAgain(t *testing.T) {
	r := given(t, "role restart", func(s setup) { s.during(Switchover, "b", keepingUp) }).
		then(func(s setup) bool { return s.keepingUp(s.site("b")).holds })
	r.unless("one is open", func(s setup) { s.asked("restart-a", driver.Recover) })
}

func TestAFailoverIsCalledOffHalfwayOnlyForAnOwnerThatCanServeOn(t *testing.T) {
	r := given(t, "power role deadman", failingOver).then(func(s setup) bool { return s.servesOn() })
	r.unless("it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.unless("its dead-man cannot be fed", func(s setup) { s.lose("deadman-a") })
	r.evenIf("that was disarmed", func(s setup) {
		s.lose("deadman-a")
		s.tracker("deadman-a").lastKnown = driver.Disarmed
	})
	r.unless("the failover is to restore it", func(s setup) { s.Status.Operation.Site = "a" })
}
