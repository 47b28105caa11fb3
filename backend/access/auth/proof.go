package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// proof is what a credential establishes. A sign-in is one of these, signed and not stored,
// so that it needs no quorum. Each use checks it against the replicated accounts and tokens.
type proof struct {
	// Session is set for a sign-in, and Token for a token or a sign-in that came from one.
	Session string    `json:"session,omitempty"`
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// TokenExpires is filled in by each check.
	TokenExpires time.Time `json:"-"`

	// Area is filled in too, for a token that is narrowed to one.
	Area identity.Area `json:"-"`
	// ReadOnly is filled in for a token that no RoleBinding raises.
	ReadOnly bool `json:"-"`

	// Without a token, it is good while the account has this generation.
	Account    string `json:"account,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Visitor is what the provider said. The account may have no row yet.
	Visitor *visitor `json:"visitor,omitempty"`
}

func proofOf(who identity.Identity) *proof {
	p, _ := who.Credential.(*proof)
	return cmp.Or(p, &proof{})
}

// end returns when the proof runs out, or the zero time.
func (p *proof) end() time.Time {
	if p.Expires.IsZero() || !p.TokenExpires.IsZero() && p.TokenExpires.Before(p.Expires) {
		return p.TokenExpires
	}
	return p.Expires
}

// check returns the identity that a proof stands for now.
func (s *Service) check(ctx context.Context, p *proof) (who identity.Identity, err error) {
	if !p.Expires.IsZero() && !time.Now().Before(p.Expires) {
		return who, errSignedOut
	}
	if p.Session != "" {
		revoked, err := s.signedOut(ctx, p)
		if err != nil {
			return who, err
		}
		if revoked {
			return who, errSignedOut
		}
	}
	if p.Token != "" {
		return s.checkToken(ctx, *p)
	}
	user, err := s.users.Get(ctx, p.Account)
	if err != nil {
		return who, err
	}
	if user == nil && p.Visitor != nil {
		user = p.Visitor.user(p.Account)
	}
	if user == nil || user.Disabled || user.Generation != p.Generation {
		return who, errSignedOut
	}
	who = user.identity()
	if p.Visitor != nil {
		who.Name = p.Visitor.Name
		who.Role = p.Visitor.Role
		if p.Session == "" {
			who.Kind = identity.Service // nothing shows whether a person or a program got the provider's token
		}
	}
	who.Credential = p
	return s.raise(ctx, who, p.Visitor)
}

func (s *Service) checkToken(ctx context.Context, p proof) (who identity.Identity, err error) {
	token, err := s.tokens.Get(ctx, p.Token)
	if err != nil {
		return who, err
	}
	if token == nil {
		return who, errBadToken
	}
	if token.Expires != nil && !time.Now().Before(*token.Expires) {
		return who, fault.New(fault.Unauthorized,
			"the token %s expired at %s; make a new one", token.ID, token.Expires.UTC().Format(time.RFC3339))
	}
	if token.Expires != nil {
		p.TokenExpires = *token.Expires
	}
	if token.Scope != "" {
		return identity.Identity{
			Name:       token.Owner,
			Kind:       identity.Service,
			Scope:      token.Scope,
			Sponsor:    token.Sponsor,
			Credential: &p,
		}, nil
	}
	user, err := s.users.Get(ctx, token.Account)
	if err != nil {
		return who, err
	}
	if user == nil || user.Disabled {
		return who, errBadToken
	}
	if user.Role == "" {
		return who, fault.New(fault.Unauthorized,
			"the token is not valid while the identity provider does not vouch for %s; sign in again", user.Name)
	}
	who = user.identity()
	who.Sponsor = token.Sponsor
	who.Credential = &p
	who, err = s.raise(ctx, who, nil)
	if err != nil {
		return who, err
	}
	return s.limit(ctx, who, token)
}

// sign returns a value as text that any node can trust. The purpose keeps one sort from passing for another.
func (s *Service) sign(purpose string, value any) string {
	content, _ := json.Marshal(value) // of this package's own plain structs
	encoded := base64.RawURLEncoding.EncodeToString(content)
	return encoded + "." + s.store.Keyring().Sign(purpose, []byte(encoded))
}

func (s *Service) unsign(purpose, text string, into any) bool {
	encoded, signature, _ := strings.Cut(text, ".")
	content, err := base64.RawURLEncoding.DecodeString(encoded)
	expected := s.store.Keyring().Sign(purpose, []byte(encoded))
	if err != nil || !hmac.Equal([]byte(signature), []byte(expected)) {
		return false
	}
	return json.Unmarshal(content, into) == nil
}
