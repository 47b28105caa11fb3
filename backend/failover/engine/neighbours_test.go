package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func TestWhatStartsOrStopsASiteIsShared(t *testing.T) {
	kinds := map[string]bool{"power": true, "shield": true, "deadman": true, "role": true, "health": false}
	for kind, isShared := range kinds {
		b := bindingKinds[kind]
		assert.Equal(t, isShared, b.Shareable(), kind)
	}
}

func TestTheWatchDoesNotFenceASiteThatAnotherPlanIsAboutToMoveTo(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.watching = true; s.webDuring(Failover, "b", check) }).
		then(func(s setup) bool { return s.sparesNeighbours(s.b("power-b")).failed() })
	r.evenIf("that is a switchover", func(s setup) { s.webDuring(Switchover, "b", keepingUp) })
	r.unless("it moves elsewhere", func(s setup) { s.webDuring(Failover, "c", check) })
	r.unless("it is blocked", func(s setup) { s.web().Status.Blocked = "for some reason" })
	r.unless("an operation wants the fence", func(s setup) { s.watching = false })
}

func restartsByHypervisor(s setup) {
	s.edit("restart-b").Controller, bindingIn(s.web().Plan, "restart-b").Controller = "power-b", "power-b"
}

func TestASiteIsUnprovenWhileAnotherPlanMayStartIt(t *testing.T) {
	r := given(t, "power role restart", restartsByHypervisor).
		then(func(s setup) bool { return s.quiet(s.site("b")).holds })
	r.unless("it has asked for a power-on", func(s setup) { s.webAsked("power-b", driver.Unfence) })
	r.unless("it has asked for a recovery", func(s setup) { s.webAsked("restart-b", driver.Recover) })
	r.evenIf("that recovery is another device's", func(s setup) {
		s.webAsked("restart-b", driver.Recover)
		bindingIn(s.web().Plan, "restart-b").Controller = "database"
	})
	r.unless("it has asked for a promotion of the same server", func(s setup) { s.webAsked("role-b", driver.Promote) })
	r.evenIf("it is promoting a server of its own", func(s setup) {
		s.webAsked("role-b", driver.Promote)
		bindingIn(s.web().Plan, "role-b").Resource = "web"
	})
}

func TestNoRecoveryUndoesAnotherPlansFence(t *testing.T) {
	r := given(t, "power role restart", restartsByHypervisor).
		then(func(s setup) bool { return s.neighboursLetRecover(s.b("restart-b")).holds })
	theirs := func(s setup) *Status { return &s.web().Status }
	isOn := func(s setup) { theirs(s).binding(s.b("power-b")).Held = true }
	r.unless("it is on", isOn)
	r.evenIf("it is on, and that plan does not need it", func(s setup) { isOn(s); theirs(s).Site("b").Demoted = true })
	r.evenIf("it is on, and stops another guest", func(s setup) { isOn(s); s.edit("restart-b").Resource = "other" })
	r.unless("it is on its way", func(s setup) { s.webAsked("power-b", driver.Fence) })
	r.unless("it is attested", func(s setup) {
		theirs(s).Attestations, theirs(s).Debts = []Attestation{{Binding: "power-b"}}, []Debt{{Site: "b"}}
	})
}

func TestADrillStopsAnotherPlansOwnerOnlyIfThatPlanCanFollow(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.rehearsing = true
		s.during(Failover, "b", check)
		s.web().Plan.DependsOn = []Dependency{{ID: "db", Follow: true}}
	}).then(func(s setup) bool { return s.sparesNeighbours(s.b("power-a")).holds })
	theirs := func(s setup) *SiteStatus { return s.web().Status.Site("b") }
	r.unless("it follows another plan", func(s setup) { s.web().Plan.DependsOn[0].ID = "dns" })
	r.unless("this is no failover", func(s setup) { s.Status.Operation.Kind = Fence })
	r.unless("it has no such site", func(s setup) { s.web().Plan.Sites[1].Name = "x" })
	r.unless("it has never seen its site there", func(s setup) { theirs(s).Site = "x" })
	r.unless("its site there is retired", func(s setup) { theirs(s).Retired = true })
	r.unless("that site is never promoted", func(s setup) { s.web().Plan.Sites[1].NeverPromote = true })
	r.unless("it is behind", func(s setup) { theirs(s).Behind = true })
	r.unless("it is fenced, and would stay so", func(s setup) { theirs(s).State = SiteFenced })
	r.unless("nothing is known of that site", func(s setup) {
		theirs(s).State, s.web().Plan.Fencing.UnfenceOnPromote = Unproven, true
	})
	r.evenIf("it cannot, but the owner is down", func(s setup) { theirs(s).Behind = true; s.lose("role-a") })
}

func TestASharedFenceStaysOnWhileAnotherPlanNeedsIt(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.web().Status.Site("b").Demoted = true }).
		then(func(s setup) bool { return s.neighboursRelease(s.b("power-b")).holds })
	r.unless("the site owes that plan a fence", func(s setup) { s.web().Status.Debts = []Debt{{Site: "b"}} })
	r.unless("that plan knows nothing of the site", func(s setup) { s.web().Status.Site("b").Site = "x" })
	r.unless("that plan is moving away from it", func(s setup) {
		s.web().Status.Owner = "b"
		s.webDuring(Failover, "c", stopOthers)
	})

	r = given(t, "power role", func(s setup) { s.web().Status.Site("b").Demoted = true; s.saw("power-b", driver.Fenced) }).
		then(func(s setup) bool { return s.neighboursWouldRelease(s.b("power-b")).holds })
	held := func(s setup) { s.web().Status.Site("b").Excluded = true }
	r.unless("that plan has fenced it", held)
	r.evenIf("that plan is moving there too", func(s setup) { held(s); s.webDuring(Failover, "b", check) })
	r.unless("that plan is only fencing it again", func(s setup) { held(s); s.webDuring(Fence, "b", fenceOne) })
}

func TestASharedDeadManStaysClosedWhileAnotherPlanReliesOnIt(t *testing.T) {
	r := given(t, "power deadman", func(s setup) {
		s.web().Status.Debts, s.web().Plan.Fencing.SelfFence.BacksFailover = []Debt{{Site: "a"}}, true
		s.webDuring(Failover, "b", recheck)
	}).then(func(s setup) bool { return s.neighboursLetOpen(s.b("deadman-a")).failed() })
	r.unless("that plan has not counted on it yet", func(s setup) { s.web().Status.Operation.Stage = stopOthers })
	r.unless("that is a switchover", func(s setup) { s.webDuring(Switchover, "b", catchUp) })
	r.unless("that plan relies on none", func(s setup) { s.web().Plan.Fencing.SelfFence.BacksFailover = false })
}

func TestASharedDeadManIsDisarmedOnlyForAnOwnerThatStaysThere(t *testing.T) {
	r := given(t, "deadman", func(s setup) { s.web().Status.Pause = &Pause{} }).
		then(func(s setup) bool { return s.wantedOf(s.b("deadman-a")) == driver.Disarm })
	r.unless("that plan is leaving", func(s setup) { s.webDuring(Failover, "b", stopOthers) })
	r.unless("it has not yet arrived", func(s setup) {
		s.web().Status.Owner = "b"
		s.webDuring(Failover, "a", stopOthers)
	})
}

func TestANodeThatFencesItsSiteSparesAnotherPlansOwner(t *testing.T) {
	r := given(t, "power deadman", func(s setup) { s.web().Status.Pause = &Pause{Left: time.Hour} }).
		then(func(s setup) bool { return s.SparedBySelfFence(s.b("power-a"), time.Minute) != nil })
	r.unless("that plan would fence itself by now", func(s setup) { s.web().Status.Pause = nil })
	r.unless("its owner is another site", func(s setup) { s.web().Status.Owner = "b" })
}

func TestADependencyCountsAsActiveOnlyWhileItsOwnerServesOn(t *testing.T) {
	r := given(t, "role health", func(s setup) {
		s.plan.DependsOn = []Dependency{{ID: "web", State: Active}}
		s.webDuring(Failover, "b", check)
		s.web().Status.State, s.web().Status.Blocked = Blocked, "its target is not ready"
		s.web().Status.binding(s.b("role-a")).State = "ACTIVE"
	}).then(func(s setup) bool { return s.dependenciesMet(s.site("b")).holds })
	r.unless("it does not exist", func(s setup) { s.Neighbours = nil })
	r.unless("its owner has fenced itself", func(s setup) { s.web().Status.OwnerFenced = true })
	r.unless("its owner was not seen to serve", func(s setup) { s.web().Status.binding(s.b("role-a")).State = Unknown })
	r.unless("its owner is ill", func(s setup) { s.web().Status.binding(s.b("health-a")).State = "UNHEALTHY" })
	r.unless("its failover is not blocked", func(s setup) { s.web().Status.Blocked = "" })
	r.unless("that has begun to fence", func(s setup) { s.web().Status.Operation.Stage = stopOthers })
	r.unless("that is automatic", func(s setup) { s.web().Status.Operation.Alarm.Trigger = Silence })
	r.unless("that waits only for other plans", func(s setup) { s.web().Status.Operation.Willing = true })
	r.evenIf("it is only returning a site to standby", func(s setup) { s.webDuring(Return, "b", powerOn) })
}

func TestAPlanGoesAheadOfADependencyOnlyIfThatWaitsForIt(t *testing.T) {
	r := given(t, "power deadman", func(s setup) {
		s.plan.DependsOn = []Dependency{{ID: "web", State: Active}}
		s.webDuring(Failover, "b", unfence)
		theirs := &s.web().Status
		theirs.State, theirs.Blocked, theirs.Reason = Blocked, "plan db holds it", &Reason{Code: SharedTarget}
	}).then(func(s setup) bool { return s.dependenciesMet(s.site("b")).holds })
	letGo := func(s setup) { s.known("b").Demoted = true }
	r.unless("it is blocked on something else", func(s setup) { s.web().Status.Reason.Code = ActionNotVerified })
	r.unless("it has moved to another site", func(s setup) { s.web().Status.Operation.Site = "c" })
	r.unless("it has not moved yet", func(s setup) { s.web().Status.Operation.Stage = check })
	r.unless("it must be in another state", func(s setup) { s.plan.DependsOn[0].State = SelfFenced })
	r.unless("it shares nothing with this plan", func(s setup) { s.edit("power-b").Controller = "other" })
	r.unless("this plan holds nothing there", letGo)
	r.evenIf("it only needs the dead-man closed", func(s setup) {
		letGo(s)
		s.unbind("power-b")
		s.owes("b")
		s.known("b").ClosedByDeadMan = true
	})
}

func TestAPlanFollowsOnlyAMoveThatHasEnded(t *testing.T) {
	r := given(t, "role", func(s setup) {
		s.plan.DependsOn, s.web().Status.Owner = []Dependency{{ID: "web", Follow: true}}, "b"
		s.during(Failover, "b", check).Alarm.Trigger = Following
	}).then(func(s setup) bool { return s.calledOff() == "" })
	r.unless("the other plan is moving again", func(s setup) { s.web().Status.State = FailingOver })
	r.unless("it has moved on", func(s setup) { s.web().Status.Owner = "c" })
	r.unless("it has been deleted", func(s setup) { s.Neighbours = nil })
	r.evenIf("a half-done move must be finished", func(s setup) {
		s.Neighbours, s.Status.Operation.Supersedes = nil, true
	})
}

func TestAFollowerRecordsWhetherItCouldComeAlong(t *testing.T) {
	r := given(t, "role replica files", func(s setup) { s.plan.DependsOn = []Dependency{{ID: "web", Follow: true}} }).
		then(func(s setup) bool { s.weighLag(s.site("b"), s.known("b")); return !s.known("b").Behind })
	r.unless("the first of its bindings lags", func(s setup) { s.seen("replica-b").LagSeconds = new(60.0) })
}

func TestADeadManStaysClosedOnceItsSitesDebtIsForgiven(t *testing.T) {
	r := given(t, "power deadman", func(s setup) {
		s.Status.Owner = "b"
		s.known("a").Forgiven, s.known("a").ClosedByDeadMan = true, true
	}).then(func(s setup) bool {
		s.weighDeadMen(s.site("a"), s.known("a"))
		return s.asNeighbour().reliesOn(s.b("deadman-a"))
	})
	r.unless("the debt has been paid", func(s setup) { s.known("a").Forgiven = false })
}
