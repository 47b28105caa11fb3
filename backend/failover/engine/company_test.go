package engine

import (
	"testing"

	"holdfast/backend/failover/driver"
)

func maySwitchOwnerOff(s setup) bool { return s.sparesNeighbours(s.b("power-a")).holds }

func bothAreWilling(s setup) {
	checking(s)
	s.webDuring(Failover, "b", check)
	s.web().Status.Operation.Willing = true
}

func TestAnUnwillingPlansOwnerIsFencedOnlyIfBothPlansFindItGone(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.during(Failover, "b", check).OwnerIsGone = true
		s.webDuring(Failover, "b", check)
		s.web().Status.Operation.OwnerIsGone = true
	}).then(maySwitchOwnerOff)
	r.unless("this plan has an owner to lose", func(s setup) { s.Status.Operation.OwnerIsGone = false })
	r.unless("that plan has", func(s setup) { s.web().Status.Operation.OwnerIsGone = false })
	r.unless("the owner that is gone is another site", func(s setup) { s.Status.Owner = "c" })
	r.unless("this plan is at rest", func(s setup) { s.Status.Operation = nil })
}

func TestAFollowersOwnerIsFencedAheadOfItsCheckOnlyIfItIsGone(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.during(Failover, "b", check).OwnerIsGone = true
		s.web().Plan.DependsOn = []Dependency{{ID: "db", Follow: true}}
	}).then(maySwitchOwnerOff)
	followsThird := func(s setup) {
		s.web().Plan.DependsOn[0].ID = "third"
		s.third().Status.Owner = "c"
	}
	r.unless("the owner may serve", func(s setup) { s.Status.Operation.OwnerIsGone = false })
	r.unless("that plan only depends on this one", func(s setup) { s.web().Plan.DependsOn[0].Follow = false })
	r.unless("it is paused", func(s setup) { s.web().Status.Pause = &Pause{} })
	r.unless("it is switching over", func(s setup) { s.webDuring(Switchover, "c", keepingUp) })
	r.evenIf("it is only returning a site to standby", func(s setup) { s.webDuring(Return, "c", powerOn) })
	r.unless("it follows a plan that stays", followsThird)
	r.evenIf("it follows a follower", func(s setup) {
		followsThird(s)
		s.third().Plan.DependsOn = []Dependency{{ID: "db", Follow: true}}
	})
	r.unless("it and another follow each other", func(s setup) {
		followsThird(s)
		s.third().Plan.DependsOn = []Dependency{{ID: "web", Follow: true}}
	})
}

func TestAnOwnerIsGoneOnlyIfNothingShowsThatItsHostIsUp(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		checking(s)
		s.edit("power-a").StopsVoters = []string{"a"}
		s.saw("power-a", driver.Fenced)
		s.lose("role-a")
		s.silence("a")
	}).then(func(s setup) bool { s.noteOwnerGone(); return s.Status.Operation.OwnerIsGone })
	r.unless("its node answers", func(s setup) { s.voter("a").Reached = true })
	r.unless("its host refuses connections", func(s setup) { s.voter("a").Refuses = true })
	r.unless("its server says that it has stopped", func(s setup) { s.saw("role-a", driver.Stopped) })
	r.evenIf("a node on another host answers", func(s setup) {
		s.voter("a").Reached, s.edit("power-a").StopsVoters = true, nil
	})
}

func TestAWillingPlanGetsAwayOnlyIfItsDependenciesWillBeMet(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		bothAreWilling(s)
		s.Status.Operation.Willing = true
		s.web().Plan.DependsOn = []Dependency{{ID: "third", State: Active, SameSite: true}}
		s.third().Status.Owner = "b"
	}).then(maySwitchOwnerOff)
	elsewhere := func(s setup) { s.third().Status.Owner = "c" }
	r.unless("one does not exist", func(s setup) { s.web().Plan.DependsOn[0].ID = "deleted" })
	r.unless("one is in another state", func(s setup) { s.third().Status.State = SelfFenced })
	r.unless("one is at another site", elsewhere)
	r.evenIf("any site will do", func(s setup) { elsewhere(s); s.web().Plan.DependsOn[0].SameSite = false })
	r.evenIf("it is past its check", func(s setup) { elsewhere(s); s.web().Status.Operation.Stage = stopOthers })
	r.evenIf("one is only returning a site to standby", func(s setup) {
		running(s.third().Plan, &s.third().Status, Return, "c", powerOn)
		s.third().Status.State = Blocked
	})
}

func TestAWillingPlanGetsAwayOnlyIfItMayUseItsOwnFences(t *testing.T) {
	// Only web and third bind the PDU, so db's own fence leaves third alone.
	r := given(t, "power pdu role", func(s setup) {
		bothAreWilling(s)
		s.unbind("pdu-a")
		bindingIn(s.third().Plan, "power-a").Controller = "another host"
	}).then(func(s setup) bool { return !maySwitchOwnerOff(s) })
	leaves := func(s setup) *Operation { return running(s.third().Plan, &s.third().Status, Failover, "b", check) }
	webFindsItGone := func(s setup) { s.web().Status.Operation.OwnerIsGone = true }
	anyWillDo := func(s setup) { s.web().Plan.Fencing.Any = true }
	r.unless("the third plan is elsewhere", func(s setup) { s.third().Status.Owner = "c" })
	r.unless("it is willing too", func(s setup) { leaves(s).Willing = true })
	r.evenIf("it is leaving, but cannot finish", func(s setup) { leaves(s) })
	r.unless("both find that owner gone", func(s setup) { leaves(s).OwnerIsGone = true; webFindsItGone(s) })
	r.evenIf("only the third finds it gone", func(s setup) { leaves(s).OwnerIsGone = true })
	r.evenIf("only the second does", func(s setup) { leaves(s); webFindsItGone(s) })
	r.unless("that fence is on already", func(s setup) {
		s.web().Status.binding(*bindingIn(s.web().Plan, "pdu-a")).Held = true
	})
	r.evenIf("it has a choice of fences, and each stops an owner", anyWillDo)
	r.unless("it has a choice, and one stops nobody", func(s setup) {
		anyWillDo(s)
		own := *bindingIn(s.web().Plan, "pdu-a")
		own.ID, own.Controller = "own-a", "own"
		s.web().Plan.Sites[0].Bindings = append(s.web().Plan.Sites[0].Bindings, own)
		s.web().Status = s.web().Status.Fit(s.web().Plan)
	})
}

func TestAnAutomaticFailoverAvoidsASiteThatClashesWithAnotherPlansMove(t *testing.T) {
	clashes := func(s setup) bool { return s.partsCompany(s.site("c")) }
	r := given(t, "power role", func(s setup) {
		bothAreWilling(s)
		s.plan.DependsOn = []Dependency{{ID: "web", SameSite: true}}
	}).then(clashes)
	r.unless("that plan cannot move", func(s setup) { s.web().Status.Operation.Willing = false })
	r.unless("any site will do", func(s setup) { s.plan.DependsOn[0].SameSite = false })
	r.unless("the dependency is another plan", func(s setup) { s.plan.DependsOn[0].ID = "dns" })

	r = given(t, "power role", func(s setup) { bothAreWilling(s); s.plan.Fencing.UnfenceOnPromote = true }).then(clashes)
	r.unless("this plan's fence would spare that one's site", func(s setup) { s.edit("power-b").Controller = "own" })

	r = given(t, "power role", func(s setup) { bothAreWilling(s); s.web().Plan.Fencing.UnfenceOnPromote = true }).
		then(clashes)
	r.unless("that plan's fence would spare this one's site", func(s setup) { s.edit("power-c").Controller = "own" })
}

func TestAThirdSiteIsFencedEarlyOnlyForAMoveThatAllCanMake(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		bothAreWilling(s)
		s.plan.Fencing.UnfenceOnPromote = true
		s.web().Status.Operation.ThirdSiteRuns = true
		s.Status.Operation.Willing, s.Status.Operation.ThirdSiteRuns = true, true
	}).then(func(s setup) bool { s.fenceThirdSitesEarly(s.site("b")); return s.did(driver.Fence, "power-c") })
	r.unless("the other plan cannot finish", func(s setup) { s.web().Status.Operation.Willing = false })
}

func TestAPlanGoesAheadOfADependencyOnlyToLetTheirDeadManClose(t *testing.T) {
	r := given(t, "power deadman", func(s setup) {
		checking(s)
		s.plan.DependsOn = []Dependency{{ID: "web", State: Active, SameSite: true}}
		s.webDuring(Failover, "b", stopOthers)
		theirs := &s.web().Status
		theirs.State, theirs.Blocked, theirs.Debts = Blocked, "its fence has failed", []Debt{{Site: "a"}}
		s.web().Plan.Fencing.SelfFence.BacksFailover = true
	}).then(func(s setup) bool { return s.dependenciesMet(s.site("b")).holds })
	elsewhere := func(s setup) { s.web().Status.Operation.Site = "c" }
	r.unless("that plan is blocked at another step", func(s setup) { s.web().Status.Operation.Stage = recheck })
	r.unless("it is not blocked", func(s setup) { s.web().Status.Blocked = "" })
	r.unless("it is owed no fence", func(s setup) { s.web().Status.Debts = nil })
	r.unless("it relies on no dead-man", func(s setup) { s.web().Plan.Fencing.SelfFence.BacksFailover = false })
	r.unless("it has a dead-man of its own", func(s setup) { s.edit("deadman-a").Controller = "own" })
	r.unless("it is going to another site", elsewhere)
	r.evenIf("any site will do", func(s setup) { elsewhere(s); s.plan.DependsOn[0].SameSite = false })
}

func TestAFollowerStartsEarlyOnlyForAMoveThatWouldStopItsOwner(t *testing.T) {
	r := given(t, "power role deadman", func(s setup) {
		s.webDuring(Failover, "b", check)
		s.web().Status.State, s.web().Status.Operation.Willing = FailingOver, true
	}).then(func(s setup) bool { return s.destinationOf(s.web()) == "b" })
	ownFence := func(s setup) { s.edit("power-a").Controller = "own" }
	unwilling := func(s setup) { s.web().Status.Operation.Willing = false }
	r.unless("that move cannot finish", unwilling)
	r.unless("it cannot, and this plan's own was asked for", func(s setup) { unwilling(s); checking(s) })
	r.unless("it leaves another site", func(s setup) { s.web().Status.Operation.From = "c" })
	r.unless("it is a switchover", func(s setup) { s.web().Status.Operation.Kind = Switchover })
	r.evenIf("they share only the dead-man", ownFence)
	r.unless("they share nothing", func(s setup) { ownFence(s); s.edit("deadman-a").Controller = "own" })
}
