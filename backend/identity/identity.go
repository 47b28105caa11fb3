// Package identity says who is asking, and whether their role allows what they ask.
package identity

import (
	"context"
	"slices"

	"holdfast/backend/fault"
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

// Identity is whoever is behind a request.
type Identity struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Credential names the token or sign-in that proved it.
	Credential string `json:"-"`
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
	switch who := From(ctx); {
	case who.Name == "":
		return fault.New(fault.Unauthorized, "sign in to %s", action)
	case !who.Role.Includes(role):
		return fault.New(fault.Forbidden, "you need the role %s to %s, and %s has the role %s", role, action, who.Name, who.Role)
	}
	return nil
}
