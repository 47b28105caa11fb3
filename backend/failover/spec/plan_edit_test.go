package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func TestAnEditKeepsWhatSafetyRestsOn(t *testing.T) {
	type sites = []engine.Site
	a, b := siteWith("a", driver.RoleDeadMan), siteWith("b", driver.RoleDeadMan)
	renamed := siteWith("b", driver.RoleDeadMan)
	renamed.Bindings[0].ID = "gate"
	before := &engine.Plan{Sites: sites{a, b}}

	idle := func(*engine.Status) {}
	moving := func(s *engine.Status) { s.Operation = &engine.Operation{Kind: engine.Fence, Site: "b"} }
	owing := func(s *engine.Status) { s.Debts = []engine.Debt{{Site: "b"}} }
	drifting := func(s *engine.Status) { s.Site("b").Drift = "it is active" }
	armed := func(s *engine.Status) { s.Site("a").Bindings[0].State = "ARMED" }
	closed := func(s *engine.Status) { s.Site("b").ClosedByDeadMan = true }
	for i, c := range []struct {
		state   func(*engine.Status)
		after   sites
		refusal string
	}{
		{idle, sites{a}, ""},
		{idle, sites{b}, "site a owns the plan"},
		{moving, sites{a}, "until the fencing of site b has ended"},
		{owing, sites{a}, "site b may be active"},
		{drifting, sites{a}, "site b may be active"},
		{idle, sites{siteWith("a"), siteWith("b")}, ""},
		{armed, sites{siteWith("a"), b}, "is armed, and would trip"},
		{closed, sites{a, siteWith("b")}, "keeps site b closed"},
		{closed, sites{siteWith("a"), renamed}, ""},
	} {
		status := engine.Status{Owner: "a"}.Fit(before)
		c.state(&status)
		var problems []string
		at := Place{report: func(_, message string) { problems = append(problems, message) }}
		CheckEdit(at, status, before, &engine.Plan{Sites: c.after})
		assert.Equal(t, c.refusal == "", len(problems) == 0, "row %d: %v", i, problems)
		assert.Contains(t, strings.Join(problems, "\n"), c.refusal, "row %d", i)
	}
}
