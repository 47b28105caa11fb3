package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"holdfast/backend/fault"
	"holdfast/backend/identity"
)

// LinkLifetime is how long an unused sign-in link works.
const LinkLifetime = time.Hour

// NewLinkCode returns the code of a link that signs a browser in as the caller, once, on this node.
func (s *Service) NewLinkCode(ctx context.Context) (string, error) {
	if err := identity.Require(ctx, identity.Viewer, "get a sign-in link"); err != nil {
		return "", err
	}
	code, now, local := rand.Text(), time.Now().UTC(), s.store.Local(ctx)
	return code, errors.Join(
		local.Exec("DELETE FROM sign_in_links WHERE expires < ?", now).Error,
		local.Exec("INSERT INTO sign_in_links VALUES (?, ?, ?)", hashOf(code), identity.From(ctx).Credential, now.Add(LinkLifetime)).Error,
	)
}

// SignInWithLink uses a link's code up, and returns a cookie.
func (s *Service) SignInWithLink(ctx context.Context, code string) (cookie string, err error) {
	var credential string
	err = s.store.Local(ctx).Raw("DELETE FROM sign_in_links WHERE hash = ? AND expires > ? RETURNING credential",
		hashOf(code), time.Now().UTC()).Scan(&credential).Error
	if err != nil {
		return "", err
	}
	if credential == "" {
		return "", fault.New(fault.Unauthorized, "this sign-in link was used already, or has expired; `holdfast console` prints a new one")
	}
	who, err := s.byCredential(ctx, credential)
	if err != nil {
		return "", err
	}
	return s.signIn(ctx, who, "with a one-time link")
}
