package rest

import (
	"context"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
)

// with is the input of a route that has only a body.
type with[Body any] struct{ Body Body }

// about is the input of a route about one object that has no namespace.
type about[Body any] struct {
	Name string `path:"name"`
	Body Body
}

type byName struct {
	Name string `path:"name"`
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

// TokenChoice is in a body, since a path would reach logs.
type TokenChoice struct {
	Token string `json:"token" doc:"Its id, its name or its text."`
}

// Me is who is asking.
type Me struct {
	Name string        `json:"name"`
	Role identity.Role `json:"role"`
	Kind identity.Kind `json:"kind"`
}

func (s *server) addAccounts(a routes) {
	handle(a, operation("me", "GET /me", "Say who you are"), func(ctx context.Context, _ *struct{}) (Me, error) {
		who := identity.From(ctx)
		return Me{who.Name, who.Role, who.Kind}, identity.Require(ctx, identity.Viewer, "ask who you are")
	})
	handle(a, operation("create-sign-in-link", "POST /sign-in-links", "Get a link that signs a browser in as you, once"),
		func(ctx context.Context, _ *struct{}) (SignInLink, error) {
			return NewSignInLink(ctx, s.Auth, s.PublicURL.String())
		})
	handle(a, operation("add-user", "POST /users", "Add a local or a service account"),
		func(ctx context.Context, in *with[auth.NewUser]) (*auth.User, error) {
			return s.Auth.AddUser(ctx, in.Body)
		})
	handle(a, operation("set-role", "PUT /users/{name}/role", "Change an account's role"),
		func(ctx context.Context, in *about[RoleChoice]) (*auth.User, error) {
			return s.Auth.SetRole(ctx, in.Name, in.Body.Role)
		})
	handle(a, operation("set-password", "PUT /users/{name}/password", "Change your password, or reset someone's"),
		func(ctx context.Context, in *about[PasswordChange]) (*auth.User, error) {
			return s.Auth.SetPassword(ctx, in.Name, in.Body.Current, in.Body.Password)
		})
	handle(a, operation("disable-user", "POST /users/{name}/disable", "End an account's sign-ins, tokens and streams, and refuse new ones"),
		func(ctx context.Context, in *byName) (*auth.User, error) {
			return s.Auth.SetDisabled(ctx, in.Name, true)
		})
	handle(a, operation("enable-user", "POST /users/{name}/enable", "Let a disabled account sign in again"),
		func(ctx context.Context, in *byName) (*auth.User, error) {
			return s.Auth.SetDisabled(ctx, in.Name, false)
		})
	handle(a, operation("create-token", "POST /tokens", "Make a token; its text is shown this once"),
		func(ctx context.Context, in *with[*auth.NewToken]) (*auth.IssuedToken, error) {
			return s.Auth.CreateToken(ctx, orZero(in.Body))
		})
	handle(a, operation("revoke-token", "POST /tokens/revoke", "End a token"),
		func(ctx context.Context, in *with[TokenChoice]) (*auth.Token, error) {
			return s.Auth.RevokeToken(ctx, in.Body.Token)
		})
}
