package rest

import (
	"context"

	"holdfast/backend/base/identity"
	"holdfast/backend/wire"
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

func (s *server) addAccounts(a routes) {
	handle(a, operation("me", "GET /me", "Say who you are"), func(ctx context.Context, _ *struct{}) (wire.Me, error) {
		who := identity.From(ctx)
		err := identity.Require(ctx, identity.Viewer, "ask who you are")
		return wire.Me{Name: who.Name, Role: who.Role, Kind: who.Kind, Operates: who.Granted()}, err
	})
	handle(a, operation("create-sign-in-link", "POST /sign-in-links", "Get a link that signs a browser in as you, once"),
		func(ctx context.Context, _ *struct{}) (wire.SignInLink, error) {
			return NewSignInLink(ctx, s.Auth, s.PublicURL.String())
		})
	handle(a, operation("add-user", "POST /users", "Add a local or a service account"),
		func(ctx context.Context, in *with[wire.NewUser]) (*wire.User, error) {
			user, err := s.Auth.AddUser(ctx, in.Body)
			return user.Wire(), err
		})
	handle(a, operation("set-role", "PUT /users/{name}/role", "Change an account's role"),
		func(ctx context.Context, in *about[wire.RoleChoice]) (*wire.User, error) {
			user, err := s.Auth.SetRole(ctx, in.Name, in.Body.Role)
			return user.Wire(), err
		})
	handle(a, operation("set-password", "PUT /users/{name}/password", "Change your password, or reset someone's"),
		func(ctx context.Context, in *about[wire.PasswordChange]) (*wire.User, error) {
			user, err := s.Auth.SetPassword(ctx, in.Name, in.Body.Current, in.Body.Password)
			return user.Wire(), err
		})
	handle(a, operation("disable-user", "POST /users/{name}/disable",
		"End an account's sign-ins, tokens and streams, and refuse new ones"),
		func(ctx context.Context, in *byName) (*wire.User, error) {
			user, err := s.Auth.SetDisabled(ctx, in.Name, true)
			return user.Wire(), err
		})
	handle(a, operation("enable-user", "POST /users/{name}/enable", "Let a disabled account sign in again"),
		func(ctx context.Context, in *byName) (*wire.User, error) {
			user, err := s.Auth.SetDisabled(ctx, in.Name, false)
			return user.Wire(), err
		})
	handle(a, operation("create-token", "POST /tokens", "Make a token; its text is shown this once"),
		func(ctx context.Context, in *with[*wire.NewToken]) (*wire.IssuedToken, error) {
			return s.Auth.CreateToken(ctx, orZero(in.Body))
		})
	handle(a, operation("revoke-token", "POST /tokens/revoke", "End a token"),
		func(ctx context.Context, in *with[wire.TokenChoice]) (*wire.Token, error) {
			token, err := s.Auth.RevokeToken(ctx, in.Body.Token)
			return token.Wire(), err
		})
}

func (s *server) addSecrets(a routes) {
	handle(a, operation("set-secret", "PUT /secrets/{name}",
		"Store a secret on the node that answers, or with NAME#KEY one of its keys"),
		func(ctx context.Context, in *about[wire.SecretValue]) (*wire.Secret, error) {
			return s.Secrets.Set(ctx, in.Name, in.Body.Value)
		})
	handle(a, operation("delete-secret", "DELETE /secrets/{name}", "Remove a secret from the node that answers"),
		func(ctx context.Context, in *byName) (*wire.Secret, error) {
			return s.Secrets.Delete(ctx, in.Name)
		})
	handle(a, operation("rotate-key", "POST /keys/rotate", "Encrypt all stored secrets under a new key"),
		func(ctx context.Context, _ *struct{}) (wire.KeyRotation, error) { return s.Secrets.RotateKey(ctx) })
	handle(a, operation("test-webhook", "POST /webhooks/{name}/test", "Send a webhook a test message"),
		func(ctx context.Context, in *byName) (wire.Delivery, error) {
			return wire.Delivery{Delivered: true}, s.Webhooks.Test(ctx, in.Name)
		})
}
