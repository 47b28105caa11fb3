package oidc

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
)

// Attempt is what one run of the code flow must remember.
type Attempt struct {
	Callback string `json:"callback"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	// Refusals counts the sets of scopes that the provider has turned down in this sign-in.
	Refusals int `json:"refusals,omitempty"`
}

// noncePrefix marks the ID tokens of Holdfast's own sign-ins.
// They pass through the browser at sign-out, so none may serve as a bearer token.
const noncePrefix = "holdfast-"

// NewAttempt returns an attempt that is to come back to a URL.
func NewAttempt(callback string) Attempt {
	return Attempt{
		Callback: callback,
		State:    rand.Text(),
		Nonce:    noncePrefix + rand.Text(),
		Verifier: oauth2.GenerateVerifier(),
	}
}

// ErrScopes says that the provider turned the scopes down, and that another attempt may ask for fewer.
var ErrScopes = errors.New("the identity provider refuses a scope")

// scopeSets lists what to ask for, most first. Discovery lists the scopes of all clients, so this one may lack some.
func (p *Provider) scopeSets(known *discovery) [][]string {
	needed := p.config.Scopes
	optional := []string{gooidc.ScopeOfflineAccess}
	if len(needed) == 0 {
		needed = []string{"profile", "email"}
		optional = append(optional, "groups")
	}
	if !slices.Contains(needed, gooidc.ScopeOpenID) {
		needed = append([]string{gooidc.ScopeOpenID}, needed...)
	}
	sets := [][]string{needed}
	for _, scope := range optional {
		if !slices.Contains(known.Scopes, scope) || slices.Contains(needed, scope) {
			continue
		}
		var with [][]string
		for _, set := range sets {
			with = append(with, append(slices.Clone(set), scope))
		}
		sets = append(with, sets...)
	}
	return sets
}

func (p *Provider) client(known *discovery, attempt Attempt) *oauth2.Config {
	sets := p.scopeSets(known)
	return &oauth2.Config{
		ClientID:    p.config.ClientID,
		Endpoint:    known.Endpoint(),
		RedirectURL: attempt.Callback,
		Scopes:      sets[min(attempt.Refusals, len(sets)-1)],
	}
}

const googleIssuer = "https://accounts.google.com"

// offlineOptions returns what else a provider wants before it gives a refresh token.
func (p *Provider) offlineOptions(known *discovery, scopes []string) []oauth2.AuthCodeOption {
	consent := oauth2.SetAuthURLParam("prompt", "consent")
	switch {
	case p.config.Issuer == googleIssuer:
		return []oauth2.AuthCodeOption{oauth2.AccessTypeOffline, consent}
	// OpenID Connect has offline_access ignored without it. Entra needs none, and would stop whoever may not consent.
	case slices.Contains(scopes, gooidc.ScopeOfflineAccess) && known.GraphHost == "":
		return []oauth2.AuthCodeOption{consent}
	}
	return nil
}

// SignInPage returns where to send the browser.
func (p *Provider) SignInPage(ctx context.Context, attempt Attempt) (string, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	client := p.client(known, attempt)
	options := p.offlineOptions(known, client.Scopes)
	options = append(options, gooidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier))
	return client.AuthCodeURL(attempt.State, options...), nil
}

// Answer is what the provider sends the browser back with.
type Answer struct{ Code, Error string }

// Redeem trades an answer for what the provider says of the person.
func (p *Provider) Redeem(ctx context.Context, attempt Attempt, answer Answer) (*Claims, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	mayAskForLess := attempt.Refusals+1 < len(p.scopeSets(known))
	switch {
	case answer.Error == "invalid_scope" && mayAskForLess:
		return nil, ErrScopes
	case answer.Error == "invalid_scope":
		return nil, fault.New(fault.Unauthorized, "the identity provider refuses the scopes %s (invalid_scope); "+
			"allow them for the client, or change --oidc-scopes", strings.Join(p.client(known, attempt).Scopes, ", "))
	case answer.Error != "":
		return nil, fault.New(fault.Unauthorized, "the identity provider did not sign you in: %.60s", answer.Error)
	}
	ctx = p.calling(ctx)
	tokens, err := p.exchange(ctx, p.client(known, attempt), attempt, answer.Code, mayAskForLess)
	if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, values, err := verify(ctx, known, raw, p.config.ClientID)
	if err != nil {
		return nil, err
	}
	if token.Nonce != attempt.Nonce {
		return nil, fault.New(fault.Unauthorized, "the identity provider's answer belongs to another sign-in; start again")
	}
	claims, err := p.describe(ctx, known, tokens, token, values)
	if err != nil {
		return nil, err
	}
	claims.IDToken, claims.Refresh = raw, secret.New(tokens.RefreshToken)
	return claims, nil
}

// describe completes an ID token's claims, as many providers keep groups and the e-mail address out of it.
// It needs the userinfo endpoint to answer only if the role depends on that.
func (p *Provider) describe(
	ctx context.Context, known *discovery, tokens *oauth2.Token, token *gooidc.IDToken, signed map[string]any,
) (*Claims, error) {
	hasRoleClaim := lookUp(signed, p.config.RoleClaim) != nil
	if known.UserInfoEndpoint() == "" || hasRoleClaim && signed["email"] != nil {
		return p.claimsOf(token, signed), nil
	}
	values, err := withUserInfo(ctx, known, tokens, signed)
	if err == nil {
		return p.claimsOf(token, values), nil
	}
	claims := p.claimsOf(token, signed)
	if !hasRoleClaim && !claims.Overage {
		return nil, p.unavailable(err)
	}
	claims.Partial = true
	return claims, nil
}

func (p *Provider) exchange(
	ctx context.Context, client *oauth2.Config, attempt Attempt, code string, mayAskForLess bool,
) (tokens *oauth2.Token, err error) {
	tokens, err = p.callTokenEndpoint(client, func() (*oauth2.Token, error) {
		return client.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	})
	refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	// That is Keycloak's word for a person who may not have offline_access.
	case isRefusal && refusal.ErrorCode == "not_allowed" && mayAskForLess:
		return nil, ErrScopes
	case isRefusal:
		// Not the whole answer, which may repeat the request.
		return nil, fault.New(fault.Unauthorized,
			"the identity provider refused the code (%d %.60s); start again, and if that fails check the client's id and secret",
			refusal.Response.StatusCode, refusal.ErrorCode)
	case err != nil:
		return nil, p.unavailable(err)
	}
	return tokens, nil
}

// grantErrors are the answers about the grant. The provider gives them only to a client that it has recognized.
var grantErrors = []string{"invalid_grant", "access_denied", "interaction_required", "not_allowed"}

// callTokenEndpoint sends the client's secret in the header, and if that is refused, in the form. The library would
// try the second way after any error, and report only what that one gave.
func (p *Provider) callTokenEndpoint(
	client *oauth2.Config, call func() (*oauth2.Token, error),
) (tokens *oauth2.Token, err error) {
	client.ClientSecret, err = p.config.ClientSecret()
	if err != nil {
		return nil, err
	}
	if client.ClientSecret != "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		tokens, err = call()
		refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
		if !isRefusal || slices.Contains(grantErrors, refusal.ErrorCode) {
			return tokens, err
		}
	}
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	return call()
}

func withUserInfo(
	ctx context.Context, known *discovery, tokens *oauth2.Token, signed map[string]any,
) (values map[string]any, err error) {
	info, err := known.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Subject != signed["sub"] || info.Claims(&values) != nil {
		return nil, errors.New("its userinfo endpoint did not describe the person who signed in")
	}
	maps.Copy(values, signed)
	return values, nil
}

// SignOutPage returns where to send the browser to sign out at the provider, or "" if there is no such place now.
func (p *Provider) SignOutPage(ctx context.Context, idToken, returnTo string) string {
	known, err := p.discover(ctx)
	if err != nil || known.EndSession == "" {
		return ""
	}
	page, err := url.Parse(known.EndSession)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return ""
	}
	query := page.Query()
	query.Set("client_id", p.config.ClientID)
	query.Set("post_logout_redirect_uri", returnTo)
	if idToken != "" {
		query.Set("id_token_hint", idToken)
	}
	page.RawQuery = query.Encode()
	return page.String()
}
