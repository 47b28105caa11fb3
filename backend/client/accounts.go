package client

import (
	"context"
	"net/http"

	"holdfast/backend/wire"
)

// Me says who the client is signed in as.
func (c *Client) Me(ctx context.Context) (wire.Me, error) {
	return call[wire.Me](ctx, c, http.MethodGet, apiPath(nil, "me"), nil)
}

// CreateSignInLink returns a link that signs a browser in as the caller, once.
func (c *Client) CreateSignInLink(ctx context.Context) (wire.SignInLink, error) {
	return call[wire.SignInLink](ctx, c, http.MethodPost, apiPath(nil, "sign-in-links"), nil)
}

// AddUser makes a local or a service account.
func (c *Client) AddUser(ctx context.Context, user wire.NewUser) (wire.User, error) {
	// A secret.Value would be sent as its mask.
	body := map[string]any{"name": user.Name, "role": user.Role, "service": user.Service}
	if !user.Password.IsZero() {
		body["password"] = user.Password.Reveal()
	}
	return call[wire.User](ctx, c, http.MethodPost, apiPath(nil, "users"), body)
}

// SetRole changes an account's role.
func (c *Client) SetRole(ctx context.Context, name, role string) (wire.User, error) {
	return call[wire.User](ctx, c, http.MethodPut, apiPath(nil, "users", name, "role"), wire.RoleChoice{Role: role})
}

// SetPassword resets an account's password. With the current password, it changes the caller's own.
func (c *Client) SetPassword(ctx context.Context, name string, change wire.PasswordChange) (wire.User, error) {
	body := map[string]string{"password": change.Password.Reveal()}
	if !change.Current.IsZero() {
		body["current"] = change.Current.Reveal()
	}
	return call[wire.User](ctx, c, http.MethodPut, apiPath(nil, "users", name, "password"), body)
}

// DisableUser ends an account's sign-ins and tokens, and refuses new ones.
func (c *Client) DisableUser(ctx context.Context, name string) (wire.User, error) {
	return call[wire.User](ctx, c, http.MethodPost, apiPath(nil, "users", name, "disable"), nil)
}

// EnableUser lets a disabled account sign in again.
func (c *Client) EnableUser(ctx context.Context, name string) (wire.User, error) {
	return call[wire.User](ctx, c, http.MethodPost, apiPath(nil, "users", name, "enable"), nil)
}

// CreateToken makes a token for the caller, or for a service account.
func (c *Client) CreateToken(ctx context.Context, wanted wire.NewToken) (wire.IssuedToken, error) {
	return call[wire.IssuedToken](ctx, c, http.MethodPost, apiPath(nil, "tokens"), wanted)
}

// RevokeToken ends a token. It takes the token's id, its name or its text.
func (c *Client) RevokeToken(ctx context.Context, token string) (wire.Token, error) {
	route := apiPath(nil, "tokens", "revoke")
	return call[wire.Token](ctx, c, http.MethodPost, route, wire.TokenChoice{Token: token})
}

// CreateHostToken makes a token that is good for one host's agent alone.
func (c *Client) CreateHostToken(
	ctx context.Context, namespace, host string, wanted wire.NewToken,
) (wire.IssuedToken, error) {
	route := apiPath(map[string]string{"namespace": namespace}, "ipamhosts", host, "tokens")
	return call[wire.IssuedToken](ctx, c, http.MethodPost, route, wanted)
}
