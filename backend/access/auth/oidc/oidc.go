// Package oidc talks to the team's identity provider.
package oidc

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// Config names the provider, and says how its claims become roles.
type Config struct {
	Issuer   string
	ClientID string
	// ClientSecret is read at each sign-in, so that it can be changed. It gives "" for a public client.
	ClientSecret func() (string, error)
	// Audience is what a script's token must be meant for. The default is ClientID.
	Audience string
	// Scopes are asked for besides openid and offline_access. The default is profile, email and, if it is given, groups.
	Scopes []string
	// RoleClaim is a claim's name, or a path into one with dots between. Roles lists the values that give each role.
	RoleClaim string
	Roles     map[identity.Role][]string
	Client    *http.Client
}

// Provider is an identity provider, which need not be up.
type Provider struct {
	config Config

	mu      sync.Mutex
	known   *discovery
	asked   time.Time
	failure error
}

// New returns a provider. It contacts nothing.
func New(config Config) *Provider {
	config.Audience = cmp.Or(config.Audience, config.ClientID)
	return &Provider{config: config}
}

type discovery struct {
	*gooidc.Provider
	EndSession string   `json:"end_session_endpoint"`
	Scopes     []string `json:"scopes_supported"`
	// GraphHost is set by Microsoft Entra alone.
	GraphHost string `json:"msgraph_host"`
}

// askAgain keeps callers from queueing behind a provider that is down.
const askAgain = time.Second

// discover asks the provider about itself, once it answers.
// Its keys are fetched again whenever a token names a new one.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known != nil || time.Since(p.asked) < askAgain {
		return p.known, p.failure
	}
	provider, err := gooidc.NewProvider(p.calling(context.WithoutCancel(ctx)), p.config.Issuer)
	found := &discovery{Provider: provider}
	if err == nil {
		err = provider.Claims(found)
	}
	p.asked = time.Now()
	p.failure = nil
	if err != nil {
		p.failure = p.unavailable(err)
		return nil, p.failure
	}
	p.known = found
	return found, nil
}

// Check reports whether the provider has answered, or does now.
func (p *Provider) Check(ctx context.Context) error {
	_, err := p.discover(ctx)
	return err
}

func (p *Provider) calling(ctx context.Context) context.Context {
	return gooidc.ClientContext(ctx, p.config.Client)
}

func (p *Provider) unavailable(cause error) error {
	return fault.New(fault.Unavailable, "the identity provider at %s cannot be used, though local accounts can: %.200s",
		p.config.Issuer, cmp.Or(errors.Unwrap(cause), cause))
}
