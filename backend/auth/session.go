package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/audit"
	"holdfast/backend/fault"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// SessionLifetime is how long a sign-in lasts.
const SessionLifetime = 12 * time.Hour

// session is a cookie's content. It is signed and not stored, so signing in needs no quorum.
// It lasts only as long as the credential that it came from.
type session struct {
	ID         string    `json:"id"`
	Credential string    `json:"credential"`
	Expires    time.Time `json:"expires"`
}

type revokedSession struct {
	store.Row
	Expires time.Time
}

func (revokedSession) TableName() string { return "revoked_sessions" }

var errSignedOut = fault.New(fault.Unauthorized, "your sign-in has ended; sign in again")

// CookieName is particular to the cluster, since browsers share cookies among a host's ports.
func (s *Service) CookieName() string {
	return "holdfast_" + s.store.Keyring().Digest("cookie-name", nil)[:8]
}

// SignInWithToken trades a token for a cookie.
func (s *Service) SignInWithToken(ctx context.Context, text string) (cookie string, err error) {
	who, err := s.ByToken(ctx, strings.TrimSpace(text))
	if err != nil {
		return "", err
	}
	return s.signIn(ctx, who, "with a token")
}

func (s *Service) signIn(ctx context.Context, who identity.Identity, how string) (cookie string, err error) {
	content, err := json.Marshal(session{ID: rand.Text(), Credential: who.Credential, Expires: time.Now().UTC().Add(SessionLifetime)})
	if err != nil {
		return "", err
	}
	who.Address = identity.From(ctx).Address
	s.trail.Spool(identity.With(ctx, who), audit.Done, audit.Event{Action: "sign-in", Detail: how})
	encoded := base64.RawURLEncoding.EncodeToString(content)
	return encoded + "." + s.signature(encoded), nil
}

func (s *Service) signature(encoded string) string {
	return s.store.Keyring().Digest("session", []byte(encoded))
}

func (s *Service) readCookie(cookie string) (current session, err error) {
	encoded, signature, _ := strings.Cut(cookie, ".")
	content, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !hmac.Equal([]byte(signature), []byte(s.signature(encoded))) ||
		json.Unmarshal(content, &current) != nil || time.Now().After(current.Expires) {
		return session{}, errSignedOut
	}
	return current, nil
}

// ByCookie returns the identity that a cookie stands for.
func (s *Service) ByCookie(ctx context.Context, cookie string) (identity.Identity, error) {
	current, err := s.readCookie(cookie)
	if err != nil {
		return identity.Identity{}, err
	}
	revoked, err := store.Get[revokedSession](s.store.Reader(ctx), current.ID)
	if err != nil {
		return identity.Identity{}, err
	}
	if revoked != nil {
		return identity.Identity{}, errSignedOut
	}
	return s.byCredential(ctx, current.Credential)
}

func (s *Service) byCredential(ctx context.Context, id string) (identity.Identity, error) {
	found, err := store.Get[token](s.store.Reader(ctx), id)
	if err != nil {
		return identity.Identity{}, err
	}
	if found == nil {
		return identity.Identity{}, errSignedOut
	}
	return found.identity(), nil
}

// SignOut ends a sign-in on every node, so that a copy of its cookie is of no use.
func (s *Service) SignOut(ctx context.Context, cookie string) error {
	current, err := s.readCookie(cookie)
	if err != nil {
		return err
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		lapsed, err := store.Find[revokedSession](tx, func(db *gorm.DB) *gorm.DB { return db.Where("expires < ?", tx.Now) })
		for _, row := range lapsed {
			tx.Delete(row)
		}
		tx.Put(&revokedSession{store.Row{ID: current.ID}, current.Expires})
		audit.Write(ctx, tx, audit.Event{Action: "sign-out"})
		return err
	})
}
