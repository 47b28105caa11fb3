package auth

import (
	"context"
	"crypto/rand"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/wire"
)

// LinkLifetime is how long an unused sign-in link works.
const LinkLifetime = time.Hour

// mostLinks is how many unused links a node keeps. A new one takes the place of the oldest.
const mostLinks = 1000

// NewLinkCode returns the code of a link that signs a browser in as the caller, once, on this node.
func (s *Service) NewLinkCode(ctx context.Context) (string, error) {
	p, err := transferable(ctx)
	if err != nil {
		return "", err
	}
	code := rand.Text()
	now := time.Now().UTC()
	local := s.store.Local(ctx)
	const expiredAndOldest = "DELETE FROM sign_in_links WHERE expires < ? " +
		"OR hash IN (SELECT hash FROM sign_in_links ORDER BY expires DESC LIMIT -1 OFFSET ?)"
	if err := local.Exec(expiredAndOldest, now, mostLinks-1).Error; err != nil {
		return "", err
	}
	signed := s.sign("link", p)
	err = local.Exec("INSERT INTO sign_in_links VALUES (?, ?, ?)", hashOf(code), signed, now.Add(LinkLifetime)).Error
	return code, err
}

// SignInWithLink uses a link's code up.
func (s *Service) SignInWithLink(ctx context.Context, code string) (*wire.Session, error) {
	var signed string
	err := s.store.Local(ctx).Raw("DELETE FROM sign_in_links WHERE hash = ? AND expires > ? RETURNING session",
		hashOf(code), time.Now().UTC()).Scan(&signed).Error
	if err != nil {
		return nil, err
	}
	var p proof
	if !s.unsign("link", signed, &p) {
		return nil, fault.New(fault.Unauthorized,
			"this sign-in link was used already, or has expired; `holdfast console` prints a new one")
	}
	return s.signIn(ctx, p, "with a one-time link")
}
