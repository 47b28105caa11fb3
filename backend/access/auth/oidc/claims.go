package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
)

// Claims is what the provider says of someone.
type Claims struct {
	Issuer, Subject string
	// Name is an e-mail address, or starts with "oidc:". No local account's name does either.
	Name string
	// Role is the highest that their claims give, or "".
	Role identity.Role
	// Groups are the values of the claim that the role comes from.
	Groups []string
	// Overage says that the provider left that claim out, as it has too many values.
	Overage bool
	// Partial says that the userinfo endpoint failed, so Name may lack the e-mail address.
	Partial bool
	Expires time.Time

	// These come with a sign-in. Session is the provider's own id for it.
	IDToken, Session string
	Refresh          secret.Value
}

// VerifyBearer checks one of the provider's own tokens: its signature, issuer, audience and expiry.
func (p *Provider) VerifyBearer(ctx context.Context, raw string) (*Claims, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	token, values, err := verify(p.calling(ctx), known, raw, p.config.Audience)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(token.Nonce, noncePrefix) {
		return nil, fault.New(fault.Unauthorized, "this is the ID token of a sign-in to Holdfast, and no bearer token")
	}
	return p.claimsOf(token, values), nil
}

func verify(
	ctx context.Context, known *discovery, raw, audience string,
) (token *gooidc.IDToken, values map[string]any, err error) {
	token, err = known.Verifier(&gooidc.Config{ClientID: audience}).Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&values)
	}
	// The library's message may quote the token, so it is never passed on. The library has a type for expiry alone:
	// its other errors can only be told apart by their text. All of them refuse the token.
	_, expired := errors.AsType[*gooidc.TokenExpiredError](err)
	switch {
	case expired:
		return nil, nil, fault.New(fault.Unauthorized, "the identity provider's token has expired")
	case err != nil && strings.Contains(err.Error(), "expected audience"):
		return nil, nil, fault.New(fault.Unauthorized,
			"the identity provider's token is not meant for the audience %s", audience)
	case err != nil && strings.Contains(err.Error(), "fetching keys"):
		return nil, nil, fault.New(fault.Unavailable,
			"the identity provider's keys cannot be fetched, so its token cannot be checked")
	case err != nil || token.Subject == "":
		return nil, nil, fault.New(fault.Unauthorized,
			"the token was not issued by this node's identity provider, or is not valid yet")
	}
	return token, values, nil
}

func (p *Provider) claimsOf(token *gooidc.IDToken, values map[string]any) *Claims {
	verified := values["email_verified"]
	if verified == false || verified == "false" {
		delete(values, "email") // anyone could have typed it
	}
	text := func(name string) string {
		value, _ := values[name].(string)
		return value
	}
	claims := &Claims{Issuer: token.Issuer, Subject: token.Subject, Name: text("email"), Expires: token.Expiry}
	if !strings.Contains(claims.Name, "@") {
		claims.Name = "oidc:" + cmp.Or(text("preferred_username"), token.Subject)
	}
	claims.Name = fmt.Sprintf("%.254s", claims.Name)
	held := textsOf(lookUp(values, p.config.RoleClaim))
	if p.config.RoleClaim == "scope" {
		held = strings.Fields(strings.Join(held, " "))
	}
	claims.Groups, claims.Session = slices.Sorted(slices.Values(held)), text("sid")
	elsewhere, _ := values["_claim_names"].(map[string]any)
	isLeftOut := elsewhere[p.config.RoleClaim] != nil || p.config.RoleClaim == "groups" && values["hasgroups"] != nil
	claims.Overage = isLeftOut && len(held) == 0
	for _, role := range identity.Roles {
		if slices.ContainsFunc(p.config.Roles[role], func(value string) bool { return slices.Contains(held, value) }) {
			claims.Role = role
		}
	}
	return claims
}

// lookUp follows a path with dots between its names. A name may hold dots too, as one that is a URL does.
func lookUp(values map[string]any, path string) any {
	if value, ok := values[path]; ok {
		return value
	}
	for name, value := range values {
		inner, isObject := value.(map[string]any)
		rest, leads := strings.CutPrefix(path, name+".")
		if leads && isObject {
			if found := lookUp(inner, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// textsOf reads a claim that is one value, a list of them, or an object with them as its keys.
func textsOf(claim any) (texts []string) {
	switch claim := claim.(type) {
	case nil:
	case []any:
		for _, item := range claim {
			texts = append(texts, fmt.Sprint(item))
		}
	case map[string]any:
		for key, value := range claim {
			if value != false && value != nil {
				texts = append(texts, key)
			}
		}
	default:
		texts = []string{fmt.Sprint(claim)}
	}
	return texts
}
