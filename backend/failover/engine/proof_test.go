package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func failingOver(s setup) { s.during(Failover, "b", stopOthers) }

func TestAFailoverSparesOnlyAStandbyThatStaysOne(t *testing.T) {
	r := given(t, "power role", failingOver).then(func(s setup) bool {
		v, _ := s.stopWith(s.site("c"), func(Site) verdict { return no })
		return v.holds
	})
	r.unless("a promotion may still land", func(s setup) { s.asked("role-c", driver.Promote) })
	r.unless("it owes a fence", func(s setup) { s.owes("c") })
	r.unless("it was last seen fenced", func(s setup) { s.known("c").State = SiteFenced })
	r.unless("it is being fenced", func(s setup) { s.known("c").State = SiteFencing })
}

func attested(s setup) {
	failingOver(s)
	s.lose("power-a")
	s.lose("role-a")
	s.Status.Attestations = []Attestation{{Binding: "power-a", By: []string{"on-call"}, Reason: "unplugged"}}
}

func TestAnAttestationCoversOnlyCallsThatNobodyCanAccountFor(t *testing.T) {
	r := given(t, "power role", attested).then(func(s setup) bool { return s.attested(s.site("a")).holds })
	r.evenIf("a silent node asked for a promotion", func(s setup) { s.lost("role-a", driver.Promote) })
	r.evenIf("a call to another site is open", func(s setup) { s.asked("role-b", driver.Promote) })
	r.unless("that node has not been asked", func(s setup) { s.open[s.lost("role-a", driver.Promote)].mute = false })
	r.unless("the call's time is known", func(s setup) { s.open[s.asked("role-a", driver.Promote)].mute = true })
	r.unless("another plan may switch the site on", func(s setup) { s.webAsked("power-a", driver.Unfence) })
	r.unless("the site runs", func(s setup) { s.saw("role-a", driver.Active) })
	r.evenIf("it runs behind a network fence", func(s setup) {
		s.saw("role-a", driver.Active)
		s.edit("power-a").Class, s.plan.Fencing.NetworkOnly = driver.Network, true
	})
}

func TestARetiredSiteCountsAsStoppedUntilItServes(t *testing.T) {
	retired := func(s setup) { s.during(Abort, "a", promote); s.known("c").Retired = true; s.lose("role-c") }
	for _, proof := range []func(*step, Site) verdict{(*step).staysGone, (*step).seenStopped, (*step).untouched} {
		r := given(t, "power role health", retired).then(func(s setup) bool { return proof(s.step, s.site("c")).holds })
		r.unless("it is active", func(s setup) { s.saw("role-c", driver.Active) })
		r.evenIf("it is a healthy standby", func(s setup) {
			s.saw("role-c", driver.Standby)
			s.saw("health-c", driver.Healthy)
		})
	}
}

func TestAShieldCountsOnlyWhileNothingCanLowerIt(t *testing.T) {
	r := given(t, "power shield", func(s setup) { failingOver(s); s.owes("a"); s.saw("shield-b", driver.Raised) }).
		then(func(s setup) bool { return s.shielded(s.site("b")).holds })
	r.unless("another plan has asked for that", func(s setup) { s.webAsked("shield-b", driver.Lower) })
	r.evenIf("it is down, and not required", func(s setup) { s.edit("shield-b").Required = false; s.lose("shield-b") })
}

func TestAShieldStaysUpWhileASiteMayRunBehindANetworkFence(t *testing.T) {
	r := given(t, "port power shield", func(s setup) { s.plan.Fencing.NetworkOnly, s.known("c").Demoted = true, true }).
		then(func(s setup) bool { return s.Status.wantsShield(s.plan, s.b("shield-a")) })
	r.unless("that site is a standby", func(s setup) { s.known("b").Demoted = true })
	r.unless("it is retired", func(s setup) { s.known("b").Retired = true })
	r.unless("it is off", func(s setup) { s.record("power-b").Held = true })
}

func TestWhichFencesConfirmASite(t *testing.T) {
	r := given(t, "power port", func(s setup) { s.plan.Fencing.NetworkOnly = true }).
		then(func(s setup) bool { return s.plan.Confirms(s.b("port-a")) })
	r.unless("the plan wants its compute fences", func(s setup) { s.plan.Fencing.NetworkOnly = false })
	r.unless("the fence is not required", func(s setup) { s.edit("port-a").Required = false })
	r.unless("it only stops an application", func(s setup) { s.edit("port-a").Class = driver.Application })
}

func TestAnApplicationGetsItsTimeToStopBeforeThePowerGoes(t *testing.T) {
	r := given(t, "app power", func(s setup) { failingOver(s); s.checked = moment{1, s.now.Elapsed} }).
		then(func(s setup) bool { return !s.applicationsStopped(s.site("a")) })
	r.unless("that time is up", func(s setup) { s.applicationsStopped(s.site("a")); s.wait(10 * time.Second) })
	r.unless("the power is being cut already", func(s setup) { s.attempting("power-a", driver.Fence) })
	r.unless("it is a required fence, which takes its turn", func(s setup) { s.edit("app-a").Required = true })
}

func TestAnAdoptionProvesTheOtherSitesStoppedAgainInItsEpoch(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.Status.Owner = ""; s.during(Adopt, "a", claim) }).
		then(func(s setup) bool { return s.claim(s.site("a")).holds })
	r.unless("one has become active", func(s setup) { s.saw("role-b", driver.Active) })
}

func TestAColdSiteThatIsOffTakesAPromotion(t *testing.T) {
	r := given(t, "power", asItIs).then(func(s setup) bool { return s.needsNoPromotion(s.site("b")).holds })
	r.unless("it is off", func(s setup) { s.saw("power-b", driver.Fenced) })
}

func TestASwitchoverTrustsNoSiteThatACallMayActivate(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.during(Switchover, "b", keepingUp) }).
		then(func(s setup) bool { return s.keepingUp(s.site("b")).holds })
	r.unless("the target may be promoted early", func(s setup) { s.asked("role-b", driver.Promote) })

	demoted := func(s setup) { s.attempting("role-a", driver.Demote); s.saw("role-a", driver.Standby) }
	r = given(t, "power role restart", demoted).then(func(s setup) bool { return s.demoted(s.site("a")).holds })
	r.unless("a recovery may start the owner again", func(s setup) { s.asked("restart-a", driver.Recover) })

	r = given(t, "power role", asItIs).then(func(s setup) bool { return s.untouched(s.site("b")).holds })
	r.unless("the target that it gave up may yet be promoted", func(s setup) { s.asked("role-b", driver.Promote) })
}

func TestASiteIsNotRestoredWhileAnotherPlansFenceIsOnItsWay(t *testing.T) {
	r := given(t, "power", asItIs).then(func(s setup) bool { return s.awaitFences(s.site("b")).holds })
	r.unless("it is", func(s setup) { s.webAsked("power-b", driver.Fence) })
}

func TestAFenceOutOfSightIsPresumedLiftedOnlyAtASiteThatRuns(t *testing.T) {
	r := given(t, "power role", func(s setup) {
		s.during(Abort, "a", unfence).Unfence = true
		s.lose("power-a")
	}).then(func(s setup) bool { return s.unfence(s.site("a")).holds })
	optional := func(s setup) { s.lose("role-a"); s.edit("power-a").Required = false }
	r.unless("nothing shows the site running", func(s setup) { s.lose("role-a") })
	r.evenIf("that fence is an optional one", optional)
	r.unless("it was last seen fenced", func(s setup) { optional(s); s.record("power-a").Held = true })
	r.evenIf("the site runs all the same", func(s setup) {
		s.edit("power-a").Required, s.record("power-a").Held = false, true
	})
}

func TestANewOwnersDeadManIsArmedAfresh(t *testing.T) {
	r := given(t, "power role deadman", func(s setup) { s.during(Abort, "a", arm) }).
		then(func(s setup) bool { s.arm(s.site("a")); return s.did(driver.Arm, "deadman-a") })
	r.unless("its owner has been fed all along", func(s setup) { s.Status.Operation.Abandons = true })
	r.unless("it has not been seen yet", func(s setup) { s.notSeen("deadman-a") })
	r.unless("another site is active", func(s setup) { s.saw("role-b", driver.Active) })
}

func TestASiteThatHasJustDiedIsNotAskedToServe(t *testing.T) {
	r := given(t, "power role", func(s setup) { s.during(Abort, "a", promote); s.saw("role-a", driver.Standby) }).
		then(func(s setup) bool { s.promote(s.site("a")); return s.did(driver.Promote, "role-a") })
	r.unless("it is out of sight", func(s setup) { s.lose("role-a") })

	r = given(t, "power role", func(s setup) {
		s.lose("role-a")
		s.inSightOfPromotion(s.b("role-a"))
		s.wait(time.Minute)
	}).then(func(s setup) bool { return s.inSightOfPromotion(s.b("role-a")).failed() })
	r.unless("it has been asked already", func(s setup) { s.attempting("role-a", driver.Promote) })
}

func TestAProofListsWhatItRestsOn(t *testing.T) {
	s := newSetup("power pdu role health")
	attested(s)
	s.record("pdu-a").Broken = "role-a is active"
	s.saw("power-c", driver.Fenced).by = "b"
	s.notSeen("pdu-c")
	s.withProof(done, nil)
	assert.Equal(t, []Evidence{
		{Site: "a", Binding: "power-a", State: "ATTESTED", Detail: "by on-call: unplugged"},
		{Site: "a", Binding: "pdu-a", State: "FAILED", Detail: "it is broken: it read fenced while role-a is active"},
		{Site: "a", Binding: "role-a", State: "UNKNOWN"},
		{Site: "c", Binding: "power-c", State: "FENCED", Node: "b"},
		{Site: "c", Binding: "role-c", State: "STANDBY"},
	}, s.Proof.Evidence)

	s.known("c").Retired = true
	assert.Equal(t, []Evidence{{Site: "c", State: "RETIRED"}}, s.evidenceOn(s.site("c")))
}
