package auth

import (
	"cmp"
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

func accountOf(issuer, subject string) string {
	return visitorPrefix + hashOf(issuer + "\n" + subject)[:26]
}

// sessionKey stands for the provider's id of a session, which may be of any length.
func sessionKey(session string) string { return hashOf(session)[:26] }

// visitor is someone whom the identity provider vouches for.
type visitor struct {
	Name string        `json:"name"`
	Role identity.Role `json:"role"`
	// Groups are only those that a RoleBinding named then, as a cookie has little room.
	Groups []string `json:"groups,omitempty"`
	// Session is the sessionKey of the provider's session, and At is when they signed in.
	Session string    `json:"session,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

// sighting is what is to be stored of a visitor. One who came with the provider's own token has no membership.
type sighting struct {
	visitor
	membership *membership
}

func (v visitor) user(account string) *User {
	return &User{Row: store.Row{ID: account}, Name: v.Name, Kind: identity.OIDC, Role: v.Role}
}

// visitors holds those whose accounts wait to be stored, as there may be no quorum.
type visitors struct {
	waiting sync.Map // account -> *sighting
	loop    *reconcile.Loop
}

// admit turns the provider's claims into a proof. The provider's own tokens change no stored account.
func (s *Service) admit(ctx context.Context, claims *oidc.Claims, signingIn bool) (proof, error) {
	p := proof{Account: accountOf(claims.Issuer, claims.Subject)}
	user, errUser := store.Get[User](s.store.Reader(ctx), p.Account)
	bindings, errBindings := s.bindings.Get(ctx)
	if err := cmp.Or(errUser, errBindings); err != nil {
		return p, err
	}
	if user != nil && claims.Partial {
		claims.Name = user.Name
	}
	p.Visitor = &visitor{
		Name: claims.Name, Role: claims.Role, Groups: bindings.Named(claims.Groups),
		Session: sessionKey(claims.Session), At: time.Now().UTC(),
	}
	isNew := user == nil && claims.Role != ""
	if isNew || user != nil && signingIn {
		came := &sighting{visitor: *p.Visitor}
		if signingIn {
			came.membership = &membership{
				Row: store.Row{ID: p.Account}, Subject: claims.Subject, MemberOf: claims.Groups, Refresh: claims.Refresh,
				SignedIn: p.Visitor.At,
			}
		}
		s.visitors.waiting.Store(p.Account, came)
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
	case claims.Overage:
		return p, fault.New(fault.Forbidden, "%s is in so many groups that the identity provider left them all out "+
			"(group overage); have it send only the groups that are assigned to Holdfast, or use app roles", claims.Name)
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
	came := latest.(*sighting)
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		if came.membership != nil && hasTeams(tx) {
			tx.Put(new(*came.membership))
		}
		return noteRole(ctx, tx, account, came.visitor)
	})
	if err == nil {
		s.visitors.waiting.CompareAndDelete(account, came)
	}
	return reconcile.Done, err
}

// noteRole stores the name and the role that the provider gives an account. With no name, it keeps the one that it has.
func noteRole(ctx context.Context, tx *store.Tx, account string, said visitor) error {
	user, err := store.Get[User](tx, account)
	if err != nil {
		return err
	}
	event := audit.Event{Action: "update", Detail: fmt.Sprintf("The identity provider gives the role %s.", said.Role)}
	switch {
	case user == nil:
		user = said.user(account)
		event.Action = "create"
		user.Created = tx.Now
	case user.Name == cmp.Or(said.Name, user.Name) && user.Role == said.Role:
		return nil
	case said.Role == "":
		event.Detail = "The identity provider gives no role. Their sign-ins have ended, and their tokens do not work."
	}
	if !said.Role.Includes(user.Role) && user.Role != "" {
		user.Generation++ // earlier sign-ins carry the higher role
	}
	user.Name = cmp.Or(said.Name, user.Name)
	user.Role = said.Role
	tx.Put(user)
	event.Object = userRef(user.Name).String()
	audit.Write(identity.With(ctx, identity.System), tx, event)
	return nil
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
