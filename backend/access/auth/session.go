package auth

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// SessionLifetime is how long a sign-in lasts.
const SessionLifetime = 12 * time.Hour

// CookieName is particular to the cluster, since browsers share cookies among a host's ports.
func (s *Service) CookieName() string {
	return "holdfast_" + s.store.Keyring().Digest("cookie-name", nil)[:8]
}

// SignInWithToken trades one of Holdfast's tokens for a sign-in, which ends when the token does.
func (s *Service) SignInWithToken(ctx context.Context, text string) (*wire.Session, error) {
	who, err := s.Identify(ctx, strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	p, err := transferable(identity.With(ctx, who))
	if err != nil {
		return nil, err
	}
	return s.signIn(ctx, p, "with a token")
}

// transferable returns the caller's proof, if a browser may have it too.
// A sign-in stays the same one, and so ends for both.
func transferable(ctx context.Context) (proof, error) {
	p := *proofOf(identity.From(ctx))
	if err := identity.Require(ctx, identity.Viewer, "sign in to the console"); err != nil {
		return p, err
	}
	if p.Session+p.Token == "" {
		return p, fault.New(fault.Forbidden,
			"the identity provider's tokens are for scripts; sign in through the provider instead")
	}
	return p, nil
}

func (s *Service) signIn(ctx context.Context, p proof, how string) (*wire.Session, error) {
	if p.Session == "" {
		p.Session = rand.Text()
		p.Expires = time.Now().UTC().Add(SessionLifetime).Truncate(time.Second)
	}
	who, err := s.check(ctx, &p)
	if err != nil {
		return nil, err
	}
	who.Address = identity.From(ctx).Address
	s.trail.Spool(identity.With(ctx, who), audit.Done, audit.Event{Action: "sign-in", Detail: how})
	return &wire.Session{
		Token:   sessionPrefix + s.sign("session", p),
		Name:    who.Name,
		Role:    who.Role,
		Expires: proofOf(who).end(),
	}, nil
}

type revokedSession struct {
	store.Row
	Expires time.Time
}

func (revokedSession) TableName() string { return revokedTable }

// signedOut reports whether a sign-in was ended, here or at the provider.
func (s *Service) signedOut(ctx context.Context, p *proof) (bool, error) {
	until, err := s.revokedUntil(ctx, p.Session)
	if err != nil || !until.IsZero() || p.Visitor == nil {
		return !until.IsZero(), err
	}
	for _, id := range []string{personLogout + p.Account, sessionLogout + p.Visitor.Session} {
		until, err := s.revokedUntil(ctx, id)
		if err != nil || until.Add(-SessionLifetime).After(p.Visitor.At) {
			return true, err
		}
	}
	return false, nil
}

// revokedUntil returns how long a revocation is kept, or the zero time if there is none.
func (s *Service) revokedUntil(ctx context.Context, id string) (time.Time, error) {
	// The local note first: it goes only once the replicated row is there.
	var waiting []revokedSession
	err := s.store.Local(ctx).Table("sign_outs").Select("id, expires").Where("id = ?", id).Find(&waiting).Error
	if err != nil {
		return time.Time{}, err
	}
	if len(waiting) > 0 {
		return waiting[0].Expires, nil
	}
	row, err := store.Get[revokedSession](s.store.Reader(ctx), id)
	if row == nil {
		return time.Time{}, err
	}
	return row.Expires, nil
}

// SignOut ends the caller's sign-in, so that a copy of it is of no use. Without quorum
// it ends on this node at once, and on the others when they can be told.
func (s *Service) SignOut(ctx context.Context) error {
	p := proofOf(identity.From(ctx))
	if p.Session == "" {
		return fault.New(fault.InvalidArgument, "a token is not a sign-in; end it with `holdfast token revoke`")
	}
	if err := s.revoke(ctx, p.Expires, p.Session); err != nil {
		return err
	}
	s.trail.Spool(ctx, audit.Done, audit.Event{Action: "sign-out"})
	return nil
}

// The prefixes of the revocations that the provider's logouts leave. Each is kept for as long as a sign-in lasts, so
// its expiry also tells when it came.
const (
	// sessionLogout and personLogout end the earlier sign-ins of one of the provider's sessions, or of an account.
	sessionLogout = "session "
	personLogout  = "person "
	// logoutNotice has the leader ask the provider about an account at once.
	logoutNotice = "notice "
)

// TakeLogout acts on a back-channel logout, which the provider sends and no person. It ends the sign-ins that the
// token names. Whether the person's tokens end too is for the recheck to find, as they may only have signed out.
func (s *Service) TakeLogout(ctx context.Context, token string) error {
	if s.provider == nil {
		return errNoProvider
	}
	logout, err := s.provider.VerifyLogout(ctx, token)
	if err != nil {
		return err
	}
	account := accountOf(logout.Issuer, logout.Subject)
	ids := []string{personLogout + account}
	if logout.Session != "" {
		ids = []string{sessionLogout + sessionKey(logout.Session)}
	}
	if logout.Subject != "" {
		ids = append(ids, logoutNotice+account)
	}
	if err := s.revoke(ctx, time.Now().Add(SessionLifetime), ids...); err != nil {
		return err
	}
	event := audit.Event{Action: "sign-out", Detail: "At the identity provider."}
	user, err := s.users.Get(ctx, account)
	if user != nil {
		event.Object = userRef(user.Name).String()
	}
	s.trail.Spool(identity.With(ctx, identity.System), audit.Done, event)
	return err
}

func (s *Service) revoke(ctx context.Context, until time.Time, ids ...string) error {
	for _, id := range ids {
		err := s.store.Local(ctx).Exec("INSERT OR REPLACE INTO sign_outs VALUES (?, ?)", id, until.UTC()).Error
		if err != nil {
			return err
		}
	}
	s.store.Notify(store.Change{Table: revokedTable, ID: ids[0]})
	if _, err := s.flushSignOuts(ctx); err != nil {
		s.signOuts.Wake()
	}
	return nil
}

// signOutsPerEntry keeps an entry small, however long quorum has been away.
const signOutsPerEntry = 500

func (s *Service) flushSignOuts(ctx context.Context) (reconcile.Result, error) {
	var waiting []struct {
		ID      string
		Expires time.Time
	}
	local := s.store.Local(ctx)
	err := local.Exec("DELETE FROM sign_outs WHERE expires < ?", time.Now().UTC()).Error
	if err != nil {
		return reconcile.Done, err
	}
	err = local.Table("sign_outs").Limit(signOutsPerEntry).Find(&waiting).Error
	if err != nil || len(waiting) == 0 {
		return reconcile.Done, err
	}
	ids := make([]string, len(waiting))
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		lapsed, err := store.Find[revokedSession](tx, func(db *gorm.DB) *gorm.DB {
			return db.Where("expires < ?", tx.Now).Limit(signOutsPerEntry)
		})
		for _, row := range lapsed {
			tx.Delete(row)
		}
		for i, ended := range waiting {
			ids[i] = ended.ID
			tx.Put(&revokedSession{store.Row{ID: ended.ID}, ended.Expires})
		}
		return err
	})
	if err != nil {
		return reconcile.Done, err
	}
	if len(waiting) == signOutsPerEntry {
		defer s.signOuts.Wake()
	}
	return reconcile.Done, local.Exec("DELETE FROM sign_outs WHERE id IN ?", ids).Error
}
