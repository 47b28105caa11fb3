package auth

import (
	"context"
	"fmt"
	"sync"
	"time"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

const visitorPrefix = "oidc-"

// visitor is someone whom the identity provider vouches for.
type visitor struct {
	Name string        `json:"name"`
	Role identity.Role `json:"role"`
}

func (v visitor) user(account string) *User {
	return &User{Row: store.Row{ID: account}, Name: v.Name, Kind: identity.OIDC, Role: v.Role}
}

// visitors holds those whose accounts wait to be stored, as there may be no quorum.
type visitors struct {
	waiting sync.Map // account -> visitor
	loop    *reconcile.Loop
}

// admit turns the provider's claims into a proof. Only a sign-in changes the role that an account's tokens have.
func (s *Service) admit(ctx context.Context, claims *oidc.Claims, signingIn bool) (proof, error) {
	account := visitorPrefix + hashOf(claims.Issuer + "\n" + claims.Subject)[:26]
	p := proof{Account: account, Visitor: &visitor{claims.Name, claims.Role}}
	user, err := store.Get[User](s.store.Reader(ctx), p.Account)
	if err != nil {
		return p, err
	}
	isNew := user == nil && claims.Role != ""
	hasChanged := user != nil && (user.Name != claims.Name || user.Role != claims.Role)
	if isNew || hasChanged && signingIn {
		s.visitors.waiting.Store(p.Account, *p.Visitor)
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if _, err := s.enrol(soon, p.Account); err != nil {
			s.visitors.loop.Wake(p.Account)
		}
		stored, err := store.Get[User](s.store.Reader(ctx), p.Account)
		if err != nil {
			return p, err
		}
		if stored != nil {
			user = stored
		}
	}
	switch {
	case claims.Role == "":
		return p, fault.New(fault.Forbidden,
			"%s has no role in Holdfast; ask to be put in one of its groups at the identity provider", claims.Name)
	case user == nil:
	case user.Disabled:
		return p, fault.New(fault.Forbidden, "%s is disabled in Holdfast; an admin can enable the account", claims.Name)
	default:
		p.Generation = user.Generation
	}
	return p, nil
}

// enrol stores what the provider last said of someone, so that they can be listed and disabled, and have tokens.
func (s *Service) enrol(ctx context.Context, account string) (reconcile.Result, error) {
	latest, waits := s.visitors.waiting.Load(account)
	if !waits {
		return reconcile.Done, nil
	}
	said := latest.(visitor)
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		user, err := store.Get[User](tx, account)
		if err != nil {
			return err
		}
		event := audit.Event{
			Action: "update",
			Object: userRef(said.Name).String(),
			Detail: fmt.Sprintf("The identity provider gives the role %s.", said.Role),
		}
		switch {
		case user == nil:
			user = said.user(account)
			event.Action = "create"
			user.Created = tx.Now
		case user.Name == said.Name && user.Role == said.Role:
			return nil
		case said.Role == "":
			event.Detail = "The identity provider gives no role."
		}
		if !said.Role.Includes(user.Role) {
			user.Generation++ // earlier sign-ins carry the higher role
		}
		user.Name = said.Name
		user.Role = said.Role
		tx.Put(user)
		audit.Write(identity.With(ctx, identity.System), tx, event)
		return nil
	})
	if err == nil {
		s.visitors.waiting.CompareAndDelete(account, said)
	}
	return reconcile.Done, err
}

func (s *Service) byProviderToken(ctx context.Context, text string) (identity.Identity, error) {
	claims, err := s.provider.VerifyBearer(ctx, text)
	if err != nil {
		return identity.Identity{}, err
	}
	p, err := s.admit(ctx, claims, false)
	if err != nil {
		return identity.Identity{}, err
	}
	p.Expires = claims.Expires
	return s.check(ctx, &p)
}
