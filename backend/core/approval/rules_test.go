package approval

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/base/identity"
)

func TestTheSecondPersonIsTrulyAnother(t *testing.T) {
	opened := time.Now()
	before := opened.Add(-time.Hour)
	after := opened.Add(time.Second)
	local := func(name string, since time.Time) identity.Identity {
		return identity.Identity{Name: name, Account: name, Kind: identity.Local, Since: since}
	}
	provided := func(name string) identity.Identity {
		return identity.Identity{Name: name + "@example.com", Account: "oidc-" + name, Kind: identity.OIDC}
	}
	script := identity.Identity{Name: "ci", Account: "ci", Kind: identity.Service, Sponsor: "first"}
	strict := Rules{
		RequireOIDC: true,
		Emergency:   []EmergencyAccount{{"glass", "first@example.com", before}, {"reset", "", before.Add(-time.Second)}},
	}
	nobody := identity.Identity{}
	for _, c := range []struct {
		rules            Rules
		requester, first identity.Identity
		second           identity.Identity
		objection        string
	}{
		{Rules{}, local("first", before), local("first", before), local("second", before), ""},
		{Rules{}, local("first", before), local("first", before), local("first", before), "approved it already"},
		{Rules{}, local("first", before), local("first", before), local("second", after), "after it was opened"},
		{Rules{}, local("first", before), local("first", before), script, "is a script"},
		{Rules{}, script, nobody, script, ""},
		{Rules{}, script, script, local("second", before), ""},
		{Rules{}, script, script, local("first", before), "you made the token"},
		{Rules{}, identity.System, nobody, script, "is a script"},
		{Rules{}, identity.System, nobody, local("second", after), "after it was opened"},
		{
			Rules{},
			identity.System,
			provided("first"),
			identity.Identity{Name: "First@example.com", Account: "oidc-other", Kind: identity.OIDC},
			"approved it already",
		},
		{strict, provided("first"), provided("first"), provided("second"), ""},
		{
			strict,
			provided("first"),
			provided("first"),
			local("second", before),
			"only those who sign in at the identity provider",
		},
		{strict, local("first", before), nobody, local("first", before), "only those who sign in at the identity provider"},
		{strict, script, nobody, script, "is a script"},
		{strict, provided("second"), provided("second"), local("glass", before), ""},
		{strict, provided("first"), provided("first"), local("glass", before), "approved it already"},
		{strict, local("glass", before), local("glass", before), provided("first"), "approved it already"},
		{strict, provided("second"), provided("second"), local("reset", before), "after the policy named it"},
	} {
		request := &Request{Proposal: Proposal{Required: 2}, State: Pending, Requester: c.requester, RequestedAt: opened}
		if c.first.Name != "" {
			request.Decisions = []Decision{
				{By: c.first.Name, Account: c.first.Account, Sponsor: c.first.Sponsor, Verdict: Approved},
			}
		}
		err := c.rules.objection(request, c.second)
		if c.objection == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.objection)
		}
		request.Required = 1
		assert.NoError(t, c.rules.objection(request, c.second))
	}
}
