package oidc

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/url"
	"slices"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"holdfast/backend/base/fault"
)

// Attempt is what one run of the code flow must remember.
type Attempt struct {
	Callback string `json:"callback"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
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

func (p *Provider) client(known *discovery, attempt Attempt) *oauth2.Config {
	scopes := p.config.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email"}
		if slices.Contains(known.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, gooidc.ScopeOpenID) {
		scopes = append([]string{gooidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID:    p.config.ClientID,
		Endpoint:    known.Endpoint(),
		RedirectURL: attempt.Callback,
		Scopes:      scopes,
	}
}

// SignInPage returns where to send the browser.
func (p *Provider) SignInPage(ctx context.Context, attempt Attempt) (string, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	challenge := oauth2.S256ChallengeOption(attempt.Verifier)
	return p.client(known, attempt).AuthCodeURL(attempt.State, gooidc.Nonce(attempt.Nonce), challenge), nil
}

// Answer is what the provider sends the browser back with.
type Answer struct{ Code, Error string }

// Redeem trades an answer for what the provider says of the person.
func (p *Provider) Redeem(ctx context.Context, attempt Attempt, answer Answer) (*Claims, error) {
	if answer.Error != "" {
		return nil, fault.New(fault.Unauthorized, "the identity provider did not sign you in: %.60s", answer.Error)
	}
	known, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = p.calling(ctx)
	tokens, err := p.exchange(ctx, p.client(known, attempt), attempt, answer.Code)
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
	// Many providers keep groups and the e-mail address out of the ID token.
	if known.UserInfoEndpoint() != "" && (lookUp(values, p.config.RoleClaim) == nil || values["email"] == nil) {
		values, err = withUserInfo(ctx, known, tokens, values)
		if err != nil {
			return nil, p.unavailable(err)
		}
	}
	claims := p.claimsOf(token, values)
	claims.IDToken = raw
	return claims, nil
}

func (p *Provider) exchange(
	ctx context.Context, client *oauth2.Config, attempt Attempt, code string,
) (tokens *oauth2.Token, err error) {
	client.ClientSecret, err = p.config.ClientSecret()
	if err != nil {
		return nil, err
	}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	tokens, err = client.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Not the whole answer, which may repeat the request.
		return nil, fault.New(fault.Unauthorized,
			"the identity provider refused the code (%d %.60s); start again, and if that fails check the client's id and secret",
			refusal.Response.StatusCode, refusal.ErrorCode)
	}
	if err != nil {
		return nil, p.unavailable(err)
	}
	return tokens, nil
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
