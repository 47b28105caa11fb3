package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhereClientsAreSent(t *testing.T) {
	r := given(t, "role replica", asItIs).then(func(s setup) bool { return s.Status.TakesWrites("a") })
	r.unless("the owner was last seen stopped", func(s setup) { s.record("role-a").State = "STOPPED" })
	r.unless("it is being restored", func(s setup) { s.during(Abort, "a", promote) })

	r = given(t, "role replica", asItIs).then(func(s setup) bool { return s.Status.TakesReads("b") })
	r.unless("the standby is not ready", func(s setup) { s.record("replica-b").State = "NOT_READY" })
	r.unless("it is being restarted", func(s setup) { s.during(Restart, "b", restartAll).Restarting = "b" })
	r.evenIf("another site is", func(s setup) { s.during(Restart, "b", restartAll).Restarting = "c" })
	r.unless("it has left the plan", func(s setup) { s.known("b").Site = "x" })
}

func TestANodeStartsItsWorkloadOnlyIfNothingWantsItLeftAlone(t *testing.T) {
	r := given(t, "role", asItIs).then(func(s setup) bool { return s.Status.LeavesToNode("a") })
	r.unless("the plan is paused", func(s setup) { s.Status.Pause = &Pause{} })
	r.unless("the site is fenced", func(s setup) { s.known("a").Excluded = true })
	r.unless("it owes a fence", func(s setup) { s.owes("a") })
	r.unless("it is retired", func(s setup) { s.known("a").Retired = true })
	r.unless("it has left the plan", func(s setup) { s.known("a").Site = "x" })
	r.unless("the plan is moving from it", failingOver)
	r.unless("the plan is moving to it", func(s setup) { s.during(Failover, "a", stopOthers).From = "b" })
	r.evenIf("the plan is moving between others", func(s setup) { s.during(Failover, "b", stopOthers).From = "c" })
	r.unless("the sites are being restarted", func(s setup) { s.during(Restart, "b", restartAll) })
	r.evenIf("another site is being fenced", func(s setup) { s.during(Fence, "b", fenceOne) })
}

func TestAPlanWithNoOwnerGivesNoLease(t *testing.T) {
	assert.Error(t, Status{}.Lease(""))
}

func TestAnOperationKeepsThePlanThatItBeganWith(t *testing.T) {
	s := newSetup("power role")
	failingOver(s)
	edited, _ := newPlan("db", "role")
	assert.Same(t, s.plan, s.Status.InForce(edited))
	assert.Len(t, s.Status.Fit(edited).Sites[0].Bindings, 2)
}

func TestCommandsThatAreRefused(t *testing.T) {
	noOwner := func(s setup) { s.Status.Owner = "" }
	ownerFenced := func(s setup) { s.Status.OwnerFenced = true }
	for _, c := range []struct {
		prepare func(setup)
		command Command
		refusal string
	}{
		{asItIs, Command{Failover, "x"}, "the plan has no site x"},
		{asItIs, Command{Abort, ""}, "nothing to abort"},
		{noOwner, Command{Abort, ""}, "nothing to abort"},
		{noOwner, Command{Switchover, "b"}, "no owner to move from"},
		{noOwner, Command{Return, "b"}, "no owner to be a standby of"},
		{noOwner, Command{Restart, "b"}, "no site is active"},
		{ownerFenced, Command{Restart, "b"}, "no site is active"},
		{ownerFenced, Command{Fence, "a"}, "to fence it, fail over"},
		{func(s setup) { s.during(Fence, "b", fenceOne) }, Command{Failover, "a"}, "owns the plan already"},
	} {
		s := newSetup("power role")
		c.prepare(s)
		_, err := Start(s.plan, s.Status, c.command)
		assert.ErrorContains(t, err, c.refusal, c.command)
	}
}

func TestAnOwnerThatHasFencedItselfCanBeFailedOverTo(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.Status.OwnerFenced = true }).
		then(func(s setup) bool { _, err := Start(s.plan, s.Status, Command{Failover, "a"}); return err == nil })
	r.unless("it serves", func(s setup) { s.Status.OwnerFenced = false })
}

func TestAFailoverLiftsFencesOnlyWhereItIsAllowedTo(t *testing.T) {
	lifts := func(kind Kind) func(setup) bool {
		return func(s setup) bool { return begin(s.plan, s.Status, Command{kind, "c"}).Operation.Unfence }
	}
	r := given(t, "power role", func(s setup) { s.during(Failover, "b", unfence).From = "c" }).then(lifts(Failover))
	r.unless("the one that it interrupts has not left that site", func(s setup) { s.Status.Operation.From = "a" })

	given(t, "power role", func(s setup) { s.plan.Fencing.UnfenceOnPromote = true }).
		then(func(s setup) bool { return !lifts(Switchover)(s) })
}

func TestAFenceIsAttestedOnlyOnceTheFailoverHasTriedIt(t *testing.T) {
	r := given(t, "power role shield", func(s setup) { failingOver(s); s.record("shield-b").State = "RAISED" }).
		then(func(s setup) bool {
			_, err := Attest(s.plan, s.Status, Attestation{Binding: "power-a"})
			return err == nil
		})
	r.unless("it is still checking", func(s setup) { s.Status.Operation.Stage, s.known("a").Excluded = check, true })
	r.unless("it has been attested", func(s setup) { s.Status.Attestations = []Attestation{{Binding: "power-a"}} })
}

func TestALossOfDataCanBeAcceptedOnlyBeforeTheOwnerChanges(t *testing.T) {
	r := given(t, "role replica", func(s setup) {
		s.during(Failover, "b", recheck)
		s.block(&Reason{Code: NotReady, Message: "site b is not ready"})
	}).then(func(s setup) bool { return s.Status.Overridable() })
	r.unless("it has changed", func(s setup) { s.Status.Operation.Stage = promote })
	r.evenIf("this is an adoption", func(s setup) { s.during(Adopt, "b", claim) })
	r.unless("that has named the owner", func(s setup) { s.during(Adopt, "b", promote) })
	r.unless("this is a switchover", func(s setup) { s.during(Switchover, "b", catchUp) })
	r.unless("the plan forbids it", func(s setup) { s.plan.Override.Allowed = false })
	r.unless("it is blocked on a fence", func(s setup) { s.Status.Reason.Code = FenceNotVerified })
	r.unless("it is not blocked", func(s setup) { s.Status.unblock() })
}

func TestWhichSiteCanBeRetired(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.owes("b") }).
		then(func(s setup) bool { _, err := Retire(s.plan, s.Status, "b"); return err == nil })
	r.unless("it is retired already", func(s setup) { s.known("b").Retired = true })
	r.unless("the plan has no such site", func(s setup) { s.plan.Sites[1].Name = "x" })
}

func TestAnEpochIsNotRaisedForEver(t *testing.T) {
	s := newSetup("role")
	failingOver(s)
	for range 10 {
		s.Status.HighestEpoch = s.Status.Epoch + 1
		s.outbidTargets()
	}
	assert.EqualValues(t, 1+2*mostRaises, s.Status.Epoch)
}

func TestAServiceMustKnowEverySiteThatMayBePromoted(t *testing.T) {
	s := newSetup("role")
	s.plan.Sites[2].NeverPromote = true
	assert.Equal(t, []string{"a", "b"}, s.plan.ServedBy(s.b("dns")))
	assert.Nil(t, s.plan.ServedBy(s.b("role-a")))

	checking(s)
	s.seen("dns").Unservable = map[string]string{"b": "it has no such server"}
	assert.Contains(t, s.promotable(s.site("b")).message(), "it has no such server")
}
