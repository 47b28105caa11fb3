package engine

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func TestALedgerKeepsOnlyCallsThatMayStillTakeEffect(t *testing.T) {
	var ledger Ledger
	quick := Intent{Binding: "role", Action: driver.Promote, Timeout: time.Second}
	slow := Intent{Binding: "role", Action: driver.Rejoin, Timeout: time.Hour}
	now := Now{Elapsed: 2 * time.Hour}
	ledger.Open(now, "open", quick)
	ledger.Open(now, "unanswered", slow)
	ledger.Close(now, "unanswered", slow, Result{Failure: "no answer", Unanswered: true})
	for plan := range 1000 {
		now.Elapsed += time.Second
		ledger.Open(now, strconv.Itoa(plan), quick)
		ledger.Close(now, strconv.Itoa(plan), quick, Result{})
	}
	assert.LessOrEqual(t, len(ledger.accounts), 2+60)
	assert.True(t, ledger.Inquire(now, "open", quick).Lost)
	assert.Positive(t, ledger.Inquire(now, "unanswered", slow).Lingers)
}

func TestAMachineForgetsWhatItsPlanNoLongerHas(t *testing.T) {
	machine := NewMachine(Now{}, "w", 1)
	for n := range 100 {
		id := "power-" + strconv.Itoa(n)
		plan := &Plan{Sites: []Site{{Name: "a", Bindings: []Binding{{ID: id, Site: "a", Role: driver.RoleFence}}}}}
		status := Status{Unsettled: []Intent{{Binding: id, Site: "a", Action: driver.Unfence, Node: "w", Timeout: time.Hour}}}
		for _, call := range machine.Step(Now{}, plan, status, Surroundings{}).Calls {
			machine.Answer(Now{}, call, Result{Failure: "no node can call it"})
		}
	}
	assert.Len(t, machine.trackers, 1)
	assert.Len(t, machine.open, 1)
	assert.Empty(t, machine.flying)
}

func TestAFeedWaitsForTheOneBefore(t *testing.T) {
	var ledger Ledger
	now, feed := Now{Elapsed: time.Hour}, Intent{Action: driver.Feed}
	assert.True(t, ledger.Open(now, "db", feed))
	assert.False(t, ledger.Open(now, "db", feed))
}

func TestANodeThatMayGoDownIsTheLastToBeGivenACall(t *testing.T) {
	r := given(t, "power", asItIs).then(func(s setup) bool { return s.callerOf(s.b("power-a")) == "c" })
	r.unless("it is stopping", func(s setup) { s.voter("c").Grace = time.Minute })
	r.unless("the call would stop it", func(s setup) { s.edit("power-a").StopsVoters = []string{"c"} })
}
