package oidc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
)

// ErrEnded is the provider's own word that a refresh token is good no more. No outage gives it.
var ErrEnded = errors.New("the identity provider no longer vouches for this person")

// Recheck asks what the provider says of someone now. Even with an error it returns the refresh token to use next,
// as the provider may have replaced it. The claims are nil if the provider vouches for the person and says no more.
func (p *Provider) Recheck(
	ctx context.Context, subject string, refresh secret.Value,
) (claims *Claims, next secret.Value, err error) {
	known, err := p.discover(ctx)
	if err != nil {
		return nil, refresh, err
	}
	ctx = p.calling(ctx)
	client := p.client(known, Attempt{})
	tokens, err := p.callTokenEndpoint(client, func() (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh.Reveal()}).Token()
	})
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		if status < http.StatusInternalServerError && slices.Contains(grantErrors, refusal.ErrorCode) {
			return nil, secret.Value{}, ErrEnded
		}
		err = fmt.Errorf("it answered %d %.60s", status, refusal.ErrorCode) // the whole answer may repeat the request
	}
	if err != nil {
		return nil, refresh, p.unavailable(err)
	}
	claims, err = p.refreshedClaims(ctx, known, tokens, subject)
	return claims, secret.New(tokens.RefreshToken), err
}

func (p *Provider) refreshedClaims(
	ctx context.Context, known *discovery, tokens *oauth2.Token, subject string,
) (*Claims, error) {
	if raw, _ := tokens.Extra("id_token").(string); raw != "" {
		token, values, err := verify(ctx, known, raw, p.config.ClientID)
		if err != nil {
			return nil, err
		}
		if token.Subject != subject {
			return nil, p.unavailable(errors.New("it described another person"))
		}
		return p.describe(ctx, known, tokens, token, values)
	}
	if known.UserInfoEndpoint() == "" {
		return nil, nil
	}
	values, err := withUserInfo(ctx, known, tokens, map[string]any{"sub": subject})
	if err != nil {
		return nil, p.unavailable(err)
	}
	if lookUp(values, p.config.RoleClaim) == nil { // it may be one that only ID tokens have
		return nil, nil
	}
	return p.claimsOf(&gooidc.IDToken{Subject: subject}, values), nil
}

// Logout is the provider's notice that one of its sessions has ended, or with no Session, all of a person's.
type Logout struct{ Issuer, Subject, Session string }

// VerifyLogout checks the token of a back-channel logout.
func (p *Provider) VerifyLogout(ctx context.Context, raw string) (Logout, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return Logout{}, err
	}
	token, err := known.Verifier(&gooidc.Config{ClientID: p.config.ClientID}).VerifyLogout(p.calling(ctx), raw)
	if err != nil { // the library's message may quote the token
		return Logout{}, fault.New(fault.InvalidArgument,
			"logout_token is not a current logout token of this node's identity provider, for its client")
	}
	return Logout{Issuer: token.Issuer, Subject: token.Subject, Session: token.SessionID}, nil
}
