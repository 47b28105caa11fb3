package approval

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// Rules say how many people a request takes, and who counts as one.
type Rules struct {
	// Counts holds the number of people for each kind that the policy decides on.
	Counts map[string]int
	// Lifetime is how long a first approval stands.
	Lifetime time.Duration
	// RequireOIDC lets only the provider's people, and the Emergency accounts, count towards two.
	RequireOIDC bool
	Emergency   []EmergencyAccount
}

// EmergencyAccount is a local account that counts although OIDC is required.
type EmergencyAccount struct {
	Name string
	// Person is the name at the provider of whoever holds it, if that is known.
	Person string
	// NamedAt is when the policy named it. An account that an admin has had in hand since then does not count.
	NamedAt time.Time
}

// settle gives a pending request the count that is in force.
func (r Rules) settle(request *Request) {
	if request.State == Pending {
		request.Required = cmp.Or(r.Counts[request.Kind], request.Required, 1)
	}
}

// objection says why someone's approval of a request would not count, or returns nil.
func (r Rules) objection(request *Request, who identity.Identity) error {
	r.settle(request)
	if request.Required < 2 {
		return nil
	}
	refuse := func(format string, args ...any) error {
		return fault.New(fault.Refused, "request %s takes two people, and "+format, append([]any{request.ID}, args...)...)
	}
	for _, earlier := range request.Decisions {
		switch {
		case earlier.Account == who.Account || strings.EqualFold(r.personBehind(earlier.By), r.personBehind(who.Name)):
			return refuse("you have approved it already, as %s; ask someone else", earlier.By)
		case earlier.Sponsor == who.Account:
			return refuse("you made the token that %s asked with; ask someone else", earlier.By)
		}
	}
	requesting := who.Account == request.Requester.Account && len(request.Decisions) == 0
	switch {
	case who.Kind == identity.Service && (!requesting || r.RequireOIDC):
		return refuse("%s is a script, not a person", who.Name)
	case who.Since.After(request.RequestedAt) && !requesting:
		return refuse("the account %s was made, reset or promoted after it was opened; ask someone else", who.Name)
	case !r.RequireOIDC || who.Kind == identity.OIDC:
		return nil
	}
	named := r.emergencyAccount(who.Name)
	switch {
	case named == nil:
		return refuse("the policy counts only those who sign in at the identity provider, and its emergency accounts")
	case who.Since.After(named.NamedAt):
		return refuse("the account %s was made, reset or promoted after the policy named it; "+
			"name it again with `holdfast apply --force`", who.Name)
	}
	return nil
}

func (r Rules) emergencyAccount(name string) *EmergencyAccount {
	if i := slices.IndexFunc(r.Emergency, func(account EmergencyAccount) bool { return account.Name == name }); i >= 0 {
		return &r.Emergency[i]
	}
	return nil
}

func (r Rules) personBehind(name string) string {
	if named := r.emergencyAccount(name); named != nil {
		return cmp.Or(named.Person, name)
	}
	return name
}

// People names those of some operators who would count as different people, for a request that is opened later.
func (r Rules) People(operators []identity.Identity) (names []string) {
	request := &Request{Proposal: Proposal{Required: 2}, RequestedAt: time.Now().Add(time.Hour)}
	for _, who := range operators {
		if r.objection(request, who) == nil {
			request.Decisions = append(request.Decisions, Decision{By: who.Name, Account: who.Account})
			names = append(names, who.Name)
		}
	}
	return names
}
