package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// DefaultRecheck is how often the provider is asked about each person, unless a flag says otherwise.
const DefaultRecheck = 2 * time.Minute

// followedFor is how long after their last sign-in someone without a token is still asked about.
// Their requests and approvals may be pending for a part of that time.
const followedFor = 30 * 24 * time.Hour

// membership is what the provider last said of a person besides their role, and the means to ask again.
type membership struct {
	store.Row
	store.Sealed
	Subject  string
	MemberOf []string     `gorm:"serializer:json"`
	Refresh  secret.Value `gorm:"serializer:json"`
	SignedIn time.Time
}

func (membership) TableName() string { return MembershipsTable }

func readMembership(r store.Reader, account string) (*membership, error) {
	if !hasTeams(r) || !strings.HasPrefix(account, visitorPrefix) {
		return nil, nil
	}
	return store.Get[membership](r, account)
}

// rechecker is the leader's reconciler that ends someone's access when the provider does. One node alone asks,
// as a provider may let each refresh token be used only once.
type rechecker struct {
	store    *store.Store
	provider *oidc.Provider
	isLeader func() bool
	// unsaved holds, by account, each *finding that has not been committed yet. It has the only good refresh token.
	unsaved sync.Map
}

// finding is the provider's answer about a membership.
type finding struct {
	asked   *membership
	refresh secret.Value
	// claims is nil if the provider has said nothing new.
	claims *oidc.Claims
}

func startRechecks(config Config) {
	c := &rechecker{store: config.Store, provider: config.Provider, isLeader: config.IsLeader}
	every := cmp.Or(config.Recheck, DefaultRecheck)
	loop := config.Queue.Register(reconcile.Reconciler{
		Name: "rechecks", Pass: c.pass, Keys: c.accounts, Resync: every, MaxBackoff: every, Workers: 4,
	})
	c.store.Watch(func(change store.Change) {
		if account, isNotice := strings.CutPrefix(change.ID, logoutNotice); isNotice {
			loop.Wake(account)
		}
	}, revokedTable)
}

func (c *rechecker) accounts(ctx context.Context) (ids []string, _ error) {
	users := c.store.Reader(ctx).DB().Table(UsersTable)
	return ids, users.Where("kind = ? AND role != '' AND NOT disabled", identity.OIDC).Pluck("id", &ids).Error
}

func (c *rechecker) pass(ctx context.Context, account string) (reconcile.Result, error) {
	if waiting, ok := c.unsaved.Load(account); ok {
		return reconcile.Done, c.save(ctx, waiting.(*finding))
	}
	if !c.isLeader() {
		return reconcile.Done, nil
	}
	// As an Update, it also makes sure that this node has the newest refresh token, and can store the next.
	var asked *membership
	err := c.store.Update(ctx, func(tx *store.Tx) (err error) {
		asked, err = due(ctx, tx, account)
		return err
	})
	if err != nil || asked == nil {
		return reconcile.Done, err
	}
	claims, refresh, failure := c.provider.Recheck(ctx, asked.Subject, asked.Refresh)
	if errors.Is(failure, oidc.ErrEnded) {
		claims, failure = &oidc.Claims{}, nil
	}
	return reconcile.Done, errors.Join(failure, c.save(ctx, &finding{asked, refresh, claims}))
}

// due returns the membership to ask the provider about, or nil. Where there is no refresh token to ask with,
// a logout at the provider is taken for the end of the person's access.
func due(ctx context.Context, tx *store.Tx, account string) (*membership, error) {
	user, errUser := store.Get[User](tx, account)
	stored, errStored := readMembership(tx, account)
	notice, errNotice := store.Get[revokedSession](tx, logoutNotice+account)
	if err := cmp.Or(errUser, errStored, errNotice); err != nil || user == nil || user.Role == "" {
		return nil, err
	}
	if stored != nil && !stored.Refresh.IsZero() {
		if tx.Now.Sub(stored.SignedIn) < followedFor || hasLiveToken(tx, account, tx.Now) {
			return stored, nil
		}
		return nil, nil
	}
	if notice == nil || stored != nil && stored.SignedIn.After(notice.Expires.Add(-SessionLifetime)) {
		return nil, nil
	}
	tx.Delete(notice)
	return nil, noteRole(ctx, tx, account, visitor{})
}

func hasLiveToken(r store.Reader, account string, now time.Time) bool {
	tokens, err := store.Select[Token](r, store.Match{"account": account})
	return err != nil || slices.ContainsFunc(tokens, func(t *Token) bool { return t.isLive(now) })
}

func (c *rechecker) save(ctx context.Context, found *finding) error {
	account := found.asked.ID
	c.unsaved.Store(account, found)
	err := c.store.Update(ctx, func(tx *store.Tx) error {
		stored, err := readMembership(tx, account)
		if stored == nil {
			return err
		}
		if !stored.SignedIn.Equal(found.asked.SignedIn) || stored.Refresh.Reveal() != found.asked.Refresh.Reveal() {
			return nil // a sign-in has come between, or another leader
		}
		changed := stored.Refresh.Reveal() != found.refresh.Reveal()
		stored.Refresh = found.refresh
		if said := found.claims; said != nil {
			if said.Role != "" && !slices.Equal(stored.MemberOf, said.Groups) {
				noteGroups(ctx, tx, account)
			}
			changed = changed || !slices.Equal(stored.MemberOf, said.Groups)
			stored.MemberOf = said.Groups
			tx.Fail(noteRole(ctx, tx, account, visitor{Role: said.Role}))
		}
		if changed {
			tx.Put(stored)
		}
		return nil
	})
	if err == nil {
		c.unsaved.Delete(account)
	}
	return err
}

func noteGroups(ctx context.Context, tx *store.Tx, account string) {
	user, err := store.Get[User](tx, account)
	tx.Fail(err)
	if user != nil {
		detail := "The identity provider gives other groups."
		audit.Write(ctx, tx, audit.Event{Action: "update", Object: userRef(user.Name).String(), Detail: detail})
	}
}

// Unfollowed names the provider's people who have tokens, and about whom the provider cannot be asked.
func Unfollowed(r store.Reader, now time.Time) (names []string, _ error) {
	users, err := store.Select[User](r, store.Match{"kind": identity.OIDC, "disabled": false})
	for _, user := range users {
		stored, err := readMembership(r, user.ID)
		if err != nil {
			return nil, err
		}
		if user.Role != "" && (stored == nil || stored.Refresh.IsZero()) && hasLiveToken(r, user.ID, now) {
			names = append(names, user.Name)
		}
	}
	return names, err
}
