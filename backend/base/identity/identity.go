// Package identity says who is asking, and whether their role allows what they ask.
package identity

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
)

// Role is what someone may do. Each role includes the ones before it.
type Role string

const (
	// Viewer reads.
	Viewer Role = "viewer"
	// Operator also changes and approves.
	Operator Role = "operator"
	// Admin also manages users, controllers, secrets and the cluster.
	Admin Role = "admin"
)

// Roles lists the roles, weakest first.
var Roles = []Role{Viewer, Operator, Admin}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	return slices.Contains(Roles, r) && slices.Index(Roles, r) >= slices.Index(Roles, other)
}

// ParseRole reads a role that a user typed.
func ParseRole(text string) (Role, error) {
	if role := Role(strings.ToLower(text)); slices.Contains(Roles, role) {
		return role, nil
	}
	return "", fault.New(fault.InvalidArgument, "the role must be viewer, operator or admin")
}

// Kind says what vouches for an identity.
type Kind string

const (
	// Local is a person whose account Holdfast keeps.
	Local Kind = "local"
	// OIDC is a person who signed in at the identity provider.
	OIDC Kind = "oidc"
	// Service is a script: a service account, or whoever sends one of the provider's own tokens.
	Service Kind = "service"
)

// Identity is whoever is behind a request.
type Identity struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Kind Kind   `json:"kind"`
	// Account is the same for all of one person's sign-ins and tokens, and is never given to another.
	Account string `json:"account"`
	// Since is when an admin last had the account in hand: when it was made, reset, enabled or promoted.
	Since time.Time `json:"since,omitzero"`
	// Sponsor is the account that made a service account's token, and so may hold it.
	Sponsor string `json:"sponsor,omitempty"`
	// Scope is set for a token that is good for one thing only. Such a token has no role.
	Scope string `json:"scope,omitempty"`

	// Groups are those of the person's groups at the identity provider that a RoleBinding names.
	Groups []string `json:"groups,omitempty"`
	// Grants make someone whose role is lower an operator of some targets.
	Grants []Grant `json:"grants,omitempty"`

	// Credential is what proved it. Only the package that issued it can read it.
	Credential any `json:"-"`
	// Address is where the request came from.
	Address string `json:"-"`
}

// System is Holdfast acting by itself, as a reconciler does.
var System = Identity{Name: "holdfast", Role: Admin}

type contextKey struct{}

// With returns a context that carries who.
func With(ctx context.Context, who Identity) context.Context {
	return context.WithValue(ctx, contextKey{}, who)
}

// From returns the context's identity, which is zero when nobody has signed in.
func From(ctx context.Context) Identity {
	who, _ := ctx.Value(contextKey{}).(Identity)
	return who
}

// Require refuses a caller who lacks the role. It opens every service method that the API can reach.
// The action completes the sentence "you need the role operator to …".
func Require(ctx context.Context, role Role, action string) error {
	who := From(ctx)
	switch {
	case who.Name == "":
		return fault.New(fault.Unauthorized, "sign in to %s", action)
	case who.Scope != "":
		return fault.New(fault.Forbidden, "this token is good for %s alone, and cannot %s", who.Scope, action)
	case role == Operator && who.IsTeam():
		return who.refusal(Everything, action)
	case !who.Role.Includes(role):
		return fault.New(fault.Forbidden,
			"you need the role %s to %s, and %s has the role %s", role, action, who.Name, who.Role)
	}
	return nil
}
