// Package auth proves who is behind a request: by a token, or by the cookie of a sign-in.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"holdfast/backend/audit"
	"holdfast/backend/fault"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// Service checks and issues credentials. Checking reads only local state, so it needs no quorum.
type Service struct {
	store *store.Store
	trail *audit.Trail
}

// NewService returns the service.
func NewService(st *store.Store, trail *audit.Trail) *Service {
	return &Service{store: st, trail: trail}
}

// token is a bearer token. It is random and long, so a fast hash hides it well enough.
type token struct {
	store.Row
	Name  string
	Hash  string
	Owner string
	Role  identity.Role
}

func (token) TableName() string { return "tokens" }

func (t *token) identity() identity.Identity {
	return identity.Identity{Name: t.Owner, Role: t.Role, Credential: t.ID}
}

// tokenPrefix lets people and secret scanners recognise a token.
const tokenPrefix = "hf_"

func newTokenText() string { return tokenPrefix + rand.Text() }

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// ByToken returns the identity that a bearer token stands for.
func (s *Service) ByToken(ctx context.Context, text string) (identity.Identity, error) {
	found, err := store.Select[token](s.store.Reader(ctx), store.Match{"hash": hashOf(text)})
	if err != nil {
		return identity.Identity{}, err
	}
	if len(found) == 0 {
		return identity.Identity{}, fault.New(fault.Unauthorized, "the token is not valid on this node")
	}
	return found[0].identity(), nil
}
