package graph

import (
	"context"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/webhook"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/wire"
	"holdfast/graph/generated"
	"holdfast/graph/generated/model"
)

func (q query) Users(ctx context.Context) ([]*auth.User, error) { return q.services.Auth.Users(ctx) }

func (q query) Tokens(ctx context.Context) ([]*wire.Token, error) {
	stored, err := q.services.Auth.Tokens(ctx)
	tokens := make([]*wire.Token, len(stored))
	for i, token := range stored {
		tokens[i] = token.Wire()
	}
	return tokens, err
}

func (q query) Secrets(ctx context.Context) ([]*wire.Secret, error) {
	return q.services.Secrets.List(ctx)
}

func (q query) Webhooks(ctx context.Context) ([]*webhook.Webhook, error) {
	return q.services.Webhooks.List(ctx)
}

func (q query) RoleBindings(ctx context.Context) ([]*model.RoleBinding, error) {
	stored, err := q.services.Teams.List(ctx)
	bindings := make([]*model.RoleBinding, len(stored))
	for i, b := range stored {
		bindings[i] = &model.RoleBinding{
			Name: b.ID, Role: b.Spec.Role, Users: b.Spec.Users, Groups: b.Spec.Groups, Operates: new(b.Spec.Area()),
			Controllers: b.Spec.Controllers,
		}
	}
	return bindings, err
}

func (q query) Policy(ctx context.Context) (*model.Policy, error) {
	document, err := q.services.Policy.Get(ctx)
	if err != nil {
		return nil, err
	}
	text, err := manifest.YAML(document)
	if err != nil {
		return nil, err
	}
	approvals := document.Spec.Approvals
	policy := &model.Policy{
		Netplan: approvals.Netplan, ControlPlane: approvals.ControlPlane, ExpireAfter: approvals.ExpireAfter.String(),
		RequireOidc: approvals.RequireOIDC, Retention: document.Spec.Audit.Retention.String(), Manifest: text,
	}
	for _, account := range approvals.EmergencyAccounts {
		policy.EmergencyAccounts = append(policy.EmergencyAccounts, account.Name)
	}
	return policy, nil
}

func (m mutation) AddUser(
	ctx context.Context, name string, role identity.Role, password string, service bool,
) (*auth.User, error) {
	return m.services.Auth.AddUser(ctx, wire.NewUser{
		Name:     name,
		Role:     string(role),
		Password: secret.New(password),
		Service:  service,
	})
}

func (m mutation) SetRole(ctx context.Context, name string, role identity.Role) (*auth.User, error) {
	return m.services.Auth.SetRole(ctx, name, string(role))
}

func (m mutation) SetPassword(ctx context.Context, name, current, password string) (*auth.User, error) {
	return m.services.Auth.SetPassword(ctx, name, secret.New(current), secret.New(password))
}

func (m mutation) SetDisabled(ctx context.Context, name string, disabled bool) (*auth.User, error) {
	return m.services.Auth.SetDisabled(ctx, name, disabled)
}

func (m mutation) CreateToken(
	ctx context.Context, name string, role *identity.Role, expires, owner string,
	namespaces, plans []string, controlPlane bool,
) (*auth.IssuedToken, error) {
	return m.services.Auth.CreateToken(ctx, auth.NewToken{
		Name:    name,
		Role:    string(orZero(role)),
		Expires: expires,
		For:     owner,

		Namespaces:   namespaces,
		Plans:        plans,
		ControlPlane: controlPlane,
	})
}

func (m mutation) RevokeToken(ctx context.Context, id string) (*wire.Token, error) {
	token, err := m.services.Auth.RevokeToken(ctx, id)
	return token.Wire(), err
}

func (m mutation) SetSecret(ctx context.Context, name, value string) (*wire.Secret, error) {
	return m.services.Secrets.Set(ctx, name, secret.New(value))
}

func (m mutation) DeleteSecret(ctx context.Context, name string) (*wire.Secret, error) {
	return m.services.Secrets.Delete(ctx, name)
}

func (m mutation) RotateKey(ctx context.Context) (string, error) {
	rotation, err := m.services.Secrets.RotateKey(ctx)
	return rotation.Key, err
}

func (m mutation) TestWebhook(ctx context.Context, name string) (bool, error) {
	return true, m.services.Webhooks.Test(ctx, name)
}

type (
	userFields  resolver
	tokenFields resolver
)

func (r resolver) User() generated.UserResolver   { return userFields(r) }
func (r resolver) Token() generated.TokenResolver { return tokenFields(r) }

func (userFields) Role(_ context.Context, user *auth.User) (*identity.Role, error) {
	return nullIfZero(user.Role), nil
}

func (tokenFields) Role(_ context.Context, token *wire.Token) (*identity.Role, error) {
	return nullIfZero(token.Role), nil
}
