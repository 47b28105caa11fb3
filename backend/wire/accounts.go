package wire

import (
	"slices"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
)

// User is an account: a person's, or a script's.
type User struct {
	ID   string        `json:"id"`
	Name string        `json:"name"`
	Kind identity.Kind `json:"kind"`
	// Role is empty for someone whom the identity provider no longer gives one.
	Role     identity.Role `json:"role"`
	Disabled bool          `json:"disabled"`
	Created  time.Time     `json:"createdAt"`
}

// NewUser is what an account starts with.
type NewUser struct {
	Name string `json:"name"`
	Role string `json:"role" enum:"viewer,operator,admin"`
	// Service makes an account for a script. It has tokens, and no password.
	Service  bool         `json:"service,omitempty"`
	Password secret.Value `json:"password,omitzero"`
}

// RoleChoice names a role.
type RoleChoice struct {
	Role string `json:"role" enum:"viewer,operator,admin"`
}

// PasswordChange is a new password. With the current one, it is the caller's own.
type PasswordChange struct {
	Current  secret.Value `json:"current,omitzero"`
	Password secret.Value `json:"password"`
}

// Me is who is asking.
type Me struct {
	Name string        `json:"name"`
	Role identity.Role `json:"role"`
	Kind identity.Kind `json:"kind"`
	// Operates is where a viewer is an operator, by a RoleBinding or with a narrowed token.
	Operates identity.Area `json:"operates,omitzero" required:"false"`
}

// Session is a sign-in. Its token works as a cookie's value, and as a bearer token.
type Session struct {
	Token   string        `json:"token,omitempty"`
	Name    string        `json:"name"`
	Role    identity.Role `json:"role"`
	Expires time.Time     `json:"expiresAt"`
}

// SignInLink is a link that signs a browser in, once.
type SignInLink struct {
	URL string `json:"url"`
}

// FlowLifetime is how long someone may take at the identity provider.
const FlowLifetime = 10 * time.Minute

// Token is a bearer token, without its text.
type Token struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Owner string `json:"owner"`
	// A token has either a Role, or a Scope that names the one thing that it is good for.
	Role    identity.Role `json:"role,omitempty"`
	Scope   string        `json:"scope,omitempty"`
	Created time.Time     `json:"createdAt"`
	Expires *time.Time    `json:"expiresAt,omitempty"`
	// Operates is what the token is narrowed to. It is an operator's there, and a viewer's elsewhere.
	Operates identity.Area `json:"operates,omitzero" required:"false"`
}

// NewToken is what someone asks a token for. All of it is optional.
type NewToken struct {
	Name string `json:"name,omitempty" doc:"What it is for."`
	Role string `json:"role,omitempty" doc:"By default, the account's own."`
	// Expires is a duration such as 12h or 90d, or "never".
	Expires string `json:"expires,omitempty" doc:"Such as 12h, 90d (the default) or never. People get a year at most."`
	// For is a service account. People get tokens for themselves alone.
	For string `json:"for,omitempty" doc:"A service account. By default, the caller."`

	Namespaces   []string `json:"namespaces,omitempty" doc:"With any of these three, it changes only what they name."`
	Plans        []string `json:"plans,omitempty"`
	ControlPlane bool     `json:"controlPlane,omitempty"`
}

// Area returns what the token is to be narrowed to. It is empty for one that is not.
func (t NewToken) Area() identity.Area {
	return identity.Area{
		Namespaces:   slices.Compact(slices.Sorted(slices.Values(t.Namespaces))),
		Plans:        slices.Compact(slices.Sorted(slices.Values(t.Plans))),
		ControlPlane: t.ControlPlane,
	}
}

// IssuedToken is a new token, and the only sight of its text.
type IssuedToken struct {
	*Token
	Text string `json:"token"`
}

// TokenChoice is in a body, since a path would reach logs.
type TokenChoice struct {
	Token string `json:"token" doc:"Its id, its name or its text."`
}
