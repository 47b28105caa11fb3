package auth

import (
	"context"
	"strings"

	"holdfast/backend/access/team"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
)

// This file works out what an account may do beyond its role.

// raise adds the grants of the RoleBindings. Said is what the provider said at a sign-in or in its own token, or nil.
func (s *Service) raise(ctx context.Context, who identity.Identity, said *visitor) (identity.Identity, error) {
	if who.Role != identity.Viewer {
		return who, nil
	}
	bindings, err := s.bindings.Get(ctx)
	if err != nil || len(bindings) == 0 {
		return who, err
	}
	var groups []string
	if said != nil {
		groups = said.Groups
	}
	if who.Kind == identity.OIDC {
		stored, err := s.memberships.Get(ctx, who.Account)
		if err != nil {
			return who, err
		}
		// A sign-in without quorum is newer than what is stored.
		if stored != nil && (said == nil || !said.At.After(stored.SignedIn)) {
			groups = stored.MemberOf
		}
	}
	return bindings.Raise(who, groups), nil
}

// Current returns an identity that was stored, with no more than its account may do now.
// It has no role if the account is disabled or gone.
func Current(r store.Reader, then identity.Identity) (identity.Identity, error) {
	user, err := store.Get[User](r, then.Account)
	if err != nil {
		return identity.Identity{}, err
	}
	stored, err := readMembership(r, then.Account)
	if err != nil {
		return identity.Identity{}, err
	}
	now, groups := then, then.Groups
	isVisitor := strings.HasPrefix(then.Account, visitorPrefix)
	// The provider's own tokens leave no trace of a later role.
	isUnfollowed := isVisitor && (user == nil || then.Kind == identity.Service && stored == nil)
	switch {
	case user != nil && user.Disabled, user == nil && !isVisitor:
		now.Role = ""
	case !isUnfollowed:
		now.Role = user.Role
	}
	if stored != nil {
		groups = stored.MemberOf
	}
	bindings, err := team.Read(r)
	now = bindings.Raise(now, groups)
	if !then.Role.Includes(identity.Operator) {
		return now.NarrowedTo(then.Granted()), err
	}
	if now.Role.Includes(then.Role) {
		now.Role = then.Role
	}
	return now, err
}

// Operators returns the enabled accounts that are operators of everything.
func Operators(r store.Reader) (all []identity.Identity, _ error) {
	users, err := store.Select[User](r, store.Match{"disabled": false})
	for _, user := range users {
		if user.Role.Includes(identity.Operator) {
			all = append(all, user.identity())
		}
	}
	return all, err
}
