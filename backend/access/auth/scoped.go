package auth

import (
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
)

// CreateScopedToken makes a token that is good for one thing, and has no role. It belongs to that thing and not to
// the caller, so it lasts until it is revoked unless it says otherwise. The caller has checked that the thing exists.
// Making it takes an operator of the target.
func (s *Service) CreateScopedToken(
	ctx context.Context, target identity.Target, scope string, wanted NewToken,
) (*IssuedToken, error) {
	if err := identity.RequireOn(ctx, "make a token for "+scope, target); err != nil {
		return nil, err
	}
	if wanted.Role+wanted.For != "" || !wanted.Area().IsEmpty() {
		return nil, fault.New(fault.InvalidArgument, "a token for %s has no role and no account", scope)
	}
	var issued *IssuedToken
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		token, text, err := issue(ctx, tx, wanted, forever)
		if err != nil {
			return err
		}
		token.Scope = scope
		token.Owner = scope
		if area := proofOf(identity.From(ctx)).Area; !area.IsEmpty() {
			tx.Put(&tokenArea{Row: store.Row{ID: token.ID}, Area: area})
		}
		issued = token.save(ctx, tx, text)
		return makeRoom(tx, scope, store.Match{"scope": scope})
	})
	return issued, err
}

// RevokeScope ends the tokens of a thing that is being deleted.
func RevokeScope(tx *store.Tx, scope string) {
	tokens, err := store.Select[Token](tx, store.Match{"scope": scope})
	tx.Fail(err)
	for _, token := range tokens {
		token.remove(tx)
	}
}

// MoveScope makes the tokens of one scope good for another in its place, as when what they are for is renamed.
func MoveScope(tx *store.Tx, from, to string) {
	tokens, err := store.Select[Token](tx, store.Match{"scope": from})
	tx.Fail(err)
	for _, token := range tokens {
		token.Scope, token.Owner = to, to
		tx.Put(token)
	}
}
