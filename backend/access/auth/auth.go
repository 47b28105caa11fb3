// Package auth keeps accounts and tokens, and proves who is behind a request.
package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/access/team"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// The tables whose changes can end a sign-in.
const (
	UsersTable  = "users"
	TokensTable = "tokens"
	// MembershipsTable holds people's groups. A cluster has it from team.Format on.
	MembershipsTable = "memberships"
	revokedTable     = "revoked_sessions"
)

// Config is what the service stands on.
type Config struct {
	Store *store.Store
	Trail *audit.Trail
	Queue *reconcile.Queue
	// Provider is nil for a node that has no identity provider.
	Provider *oidc.Provider
	// Recheck is how often the leader asks the provider about each of its people.
	Recheck  time.Duration
	IsLeader func() bool
}

// Service checks and issues credentials. Checking, and signing in and out, need no quorum.
type Service struct {
	store    *store.Store
	trail    *audit.Trail
	provider *oidc.Provider
	attempts *attempts
	signOuts reconcile.Task
	visitors *visitors
	// catchUps keeps strangers from making this node call the leader as often as they like.
	catchUps *rate.Limiter
	// Every request reads these.
	tokens *store.Cache[Token, *Token]
	users  *store.Cache[User, *User]
	// And a viewer's reads these too.
	bindings    *store.Derived[team.Bindings]
	memberships *store.Cache[membership, *membership]
	areas       *store.Cache[tokenArea, *tokenArea]
}

const (
	catchUpsPerSecond = 20
	catchUpBurst      = 200
)

// NewService returns the service, and puts what waits for quorum on the queue.
func NewService(config Config) *Service {
	s := &Service{
		store:    config.Store,
		trail:    config.Trail,
		provider: config.Provider,
		attempts: newAttempts(),
		visitors: &visitors{},
		catchUps: rate.NewLimiter(catchUpsPerSecond, catchUpBurst),
	}
	s.tokens = store.NewCache[Token](s.store)
	s.users = store.NewCache[User](s.store)
	s.bindings = store.NewDerived(s.store, team.Read, team.Table)
	s.memberships = store.NewCache[membership](s.store)
	s.areas = store.NewCache[tokenArea](s.store)
	if s.provider != nil {
		startRechecks(config)
	}
	s.signOuts = config.Queue.RegisterTask("sign-outs", nil, s.flushSignOuts)
	s.visitors.loop = config.Queue.Register(reconcile.Reconciler{Name: "visitors", Pass: s.enrol})
	return s
}

// The prefixes let people and secret scanners recognise a credential.
const (
	tokenPrefix   = "hf_"
	sessionPrefix = "hfs_"
)

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Identify returns the identity that a credential stands for: a token, a sign-in, or the provider's own token.
//
// One of the cluster's own may be newer than this node's state, as when it was made while the node was down.
// So the node catches up, if it can, before it refuses one.
func (s *Service) Identify(ctx context.Context, credential string) (identity.Identity, error) {
	who, err := s.identify(ctx, credential)
	isOwn := strings.HasPrefix(credential, tokenPrefix) || strings.HasPrefix(credential, sessionPrefix)
	if isOwn && fault.Is(err, fault.Unauthorized) && s.catchUps.Allow() && s.store.CatchUp(ctx) == nil {
		return s.identify(ctx, credential)
	}
	return who, err
}

func (s *Service) identify(ctx context.Context, credential string) (identity.Identity, error) {
	switch {
	case strings.HasPrefix(credential, sessionPrefix):
		var signedIn proof
		if !s.unsign("session", strings.TrimPrefix(credential, sessionPrefix), &signedIn) {
			return identity.Identity{}, errSignedOut
		}
		return s.check(ctx, &signedIn)
	case s.provider != nil && strings.Count(credential, ".") == 2:
		return s.byProviderToken(ctx, credential)
	}
	hash := hashOf(credential)
	token, err := s.tokens.Get(ctx, hash[:12])
	if err != nil {
		return identity.Identity{}, err
	}
	if token == nil || !hmac.Equal([]byte(token.Hash), []byte(hash)) {
		return identity.Identity{}, errBadToken
	}
	return s.check(ctx, &proof{Token: token.ID})
}

var (
	errBadToken  = fault.New(fault.Unauthorized, "the token is not valid: it was revoked, or is not this cluster's")
	errSignedOut = fault.New(fault.Unauthorized, "your sign-in has ended; sign in again")
)

// WhileValid returns a context that ends as soon as the caller's credential does, or their role changes.
func (s *Service) WhileValid(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	who := identity.From(ctx)
	changed := make(chan struct{}, 1)
	wake := func(store.Change) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	stop := s.store.Watch(wake, UsersTable, TokensTable, revokedTable)
	go func() {
		defer cancel()
		defer stop()
		for ctx.Err() == nil {
			now, err := s.check(ctx, proofOf(who))
			if err != nil || now.Role != who.Role {
				return
			}
			var expiry <-chan time.Time
			if expires := proofOf(now).end(); !expires.IsZero() {
				expiry = time.After(time.Until(expires))
			}
			select {
			case <-changed:
			case <-expiry:
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}
