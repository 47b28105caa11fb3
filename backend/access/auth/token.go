package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Token is a bearer token. It is random and long, so a fast hash hides it well enough.
type Token struct {
	store.Row
	Name    string `json:"name"`
	Hash    string `json:"-"`
	Account string `json:"-"`
	Owner   string `json:"owner"`
	// Role bounds the account's own. A token with a scope has neither.
	Role    identity.Role `json:"role,omitempty"`
	Scope   string        `json:"scope,omitempty"`
	Sponsor string        `json:"-"`
	Created time.Time     `json:"createdAt"`
	Expires *time.Time    `json:"expiresAt,omitempty"`
	// Area is what it is narrowed to. That is stored in a tokenArea.
	Area identity.Area `json:"-" gorm:"-"`
}

// TableName implements store.Model.
func (Token) TableName() string { return TokensTable }

// Wire returns the token as the API shows it, or nil for nil.
func (t *Token) Wire() *wire.Token {
	if t == nil {
		return nil
	}
	return &wire.Token{
		ID: t.ID, Name: t.Name, Owner: t.Owner, Role: t.Role, Operates: t.Area, Scope: t.Scope,
		Created: t.Created, Expires: t.Expires,
	}
}

// Tokens are asked for and given out in the API's own types.
type (
	// NewToken is what someone asks a token for.
	NewToken = wire.NewToken
	// IssuedToken is a new token, with its text.
	IssuedToken = wire.IssuedToken
)

func (t *Token) isLive(now time.Time) bool { return t.Expires == nil || t.Expires.After(now) }

func (t *Token) object() string { return "Token " + t.ID }

func (t *Token) rights() string {
	if t.Area.IsEmpty() {
		return string(t.Role)
	}
	return "operator on " + t.Area.String()
}

func (t *Token) describe() string {
	text := fmt.Sprintf("The token %s of %s", t.Name, t.Owner)
	if t.Role != "" {
		text += ", with the role " + t.rights()
	}
	if t.Expires != nil {
		text += ", until " + t.Expires.UTC().Format(time.RFC3339)
	}
	return text + "."
}

const (
	defaultTokenLifetime = 90 * 24 * time.Hour
	longestPersonalToken = 366 * 24 * time.Hour
	// mostTokens is for each account, and each scope.
	mostTokens = 200
)

func newTokenText() string { return tokenPrefix + rand.Text() }

func newToken(text, name string, now time.Time) *Token {
	hash := hashOf(text)
	return &Token{Row: store.Row{ID: hash[:12]}, Name: name, Hash: hash, Created: now}
}

// CreateToken makes a token for the caller, or for a service account.
func (s *Service) CreateToken(ctx context.Context, wanted NewToken) (issued *IssuedToken, err error) {
	needs, action := identity.Viewer, "make tokens"
	if wanted.For != "" {
		needs = identity.Admin
		action = "make a service account's tokens"
	}
	if err := identity.Require(ctx, needs, action); err != nil {
		return nil, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		token, text, err := issue(ctx, tx, wanted, defaultTokenLifetime)
		if err != nil {
			return err
		}
		owner, err := ownerFor(ctx, tx, wanted.For)
		if err != nil {
			return err
		}
		if err := token.grant(identity.From(ctx), owner, wanted); err != nil {
			return err
		}
		if err := token.narrow(ctx, tx, owner, wanted); err != nil {
			return err
		}
		issued = token.save(ctx, tx, text)
		return makeRoom(tx, owner.Name, store.Match{"account": owner.ID})
	})
	return issued, err
}

// issue makes a token that nobody owns yet, and its text. The usual lifetime applies unless another is wanted.
func issue(ctx context.Context, tx *store.Tx, wanted NewToken, usual time.Duration) (*Token, string, error) {
	text := newTokenText()
	who := identity.From(ctx)
	token := newToken(text, cmp.Or(wanted.Name, "unnamed"), tx.Now)
	token.Sponsor = cmp.Or(who.Sponsor, who.Account)
	if !manifest.IsName(token.Name) {
		return nil, "", fault.New(fault.InvalidArgument,
			"a token's name takes letters, digits, dots, dashes and underscores")
	}
	lifetime, err := parseLifetime(wanted.Expires, usual)
	if err != nil {
		return nil, "", fault.New(fault.InvalidArgument, "the expiry %v, or never", err)
	}
	if lifetime != forever {
		token.Expires = new(tx.Now.Add(lifetime))
	}
	return token, text, nil
}

// forever is the lifetime of a token that does not expire.
const forever time.Duration = 0

func parseLifetime(text string, usual time.Duration) (time.Duration, error) {
	switch text {
	case "":
		return usual, nil
	case "never":
		return forever, nil
	}
	return manifest.ParseDuration(text)
}

func (t *Token) save(ctx context.Context, tx *store.Tx, text string) *IssuedToken {
	tx.Put(t)
	audit.Write(ctx, tx, audit.Event{Action: "create", Object: t.object(), Detail: t.describe()})
	return &IssuedToken{Token: t.Wire(), Text: text}
}

// ownerFor returns the account that a token is for. It puts the row again, so that a disabling cannot miss the token.
func ownerFor(ctx context.Context, tx *store.Tx, service string) (owner *User, err error) {
	who := identity.From(ctx)
	if p := proofOf(who); p.Session+p.Token == "" {
		return nil, fault.New(fault.Forbidden,
			"the identity provider's tokens cannot make tokens; sign in with `holdfast login`")
	}
	owner, err = findOwner(tx, who, service)
	if err != nil {
		return nil, err
	}
	if owner.Disabled {
		return nil, fault.New(fault.Refused, "%s is disabled; enable it first", owner.Name)
	}
	tx.Put(owner)
	return owner, nil
}

// findOwner returns the service account with a name, or with no name the caller's own account.
func findOwner(tx *store.Tx, who identity.Identity, service string) (*User, error) {
	if service == "" {
		own, err := store.Get[User](tx, who.Account)
		if err == nil && own == nil {
			return nil, fault.New(fault.Unavailable, "your account has not been stored yet; try again")
		}
		return own, err
	}
	named, err := usersNamed(tx, service)
	if err != nil {
		return nil, err
	}
	if named[0].Kind != identity.Service {
		return nil, fault.New(fault.Forbidden, "%s is a person, and people make their own tokens", named[0].Name)
	}
	return named[0], nil
}

// grant gives a token its owner and role. It gets no more than the credential that asks for it has.
func (t *Token) grant(who identity.Identity, owner *User, wanted NewToken) (err error) {
	t.Account = owner.ID
	t.Owner = owner.Name
	t.Role = owner.Role
	if !who.Role.Includes(t.Role) {
		t.Role = who.Role
	}
	if wanted.Role != "" {
		most := t.Role
		t.Role, err = identity.ParseRole(wanted.Role)
		if err != nil {
			return err
		}
		// A team's operator is a viewer whom the bindings raise, and so is their token.
		if t.Role == identity.Operator && most == identity.Viewer && (who.IsTeam() || !wanted.Area().IsEmpty()) {
			t.Role = most
		}
		if !most.Includes(t.Role) {
			return fault.New(fault.Forbidden, "a token of %s can have the role %s at most", owner.Name, most)
		}
	}
	if owner.ID != who.Account {
		return nil
	}
	t.Sponsor = who.Sponsor
	if owner.Kind != identity.Service && (t.Expires == nil || t.Expires.Sub(t.Created) > longestPersonalToken) {
		return fault.New(fault.InvalidArgument, "a person's token lasts a year at most; for longer, use a service account")
	}
	// Else a stolen token could renew itself for ever.
	parent := proofOf(who)
	outlastsParent := t.Expires == nil || t.Expires.After(parent.TokenExpires)
	if !parent.TokenExpires.IsZero() && outlastsParent {
		t.Expires = &parent.TokenExpires
		if wanted.Expires != "" {
			return fault.New(fault.Refused,
				"a token cannot outlast the one that makes it, which ends at %s; sign in with `holdfast login` first",
				parent.TokenExpires.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// makeRoom drops an owner's expired tokens once it has too many.
func makeRoom(tx *store.Tx, owner string, owned store.Match) error {
	all, err := store.Select[Token](tx, owned)
	if err != nil || len(all) <= mostTokens {
		return err
	}
	left := len(all)
	for _, token := range all {
		if token.Expires != nil && token.Expires.Before(tx.Now) {
			token.remove(tx)
			left--
		}
	}
	if left > mostTokens {
		return fault.New(fault.Refused, "there are %d tokens for %s, which is the most; revoke some", mostTokens, owner)
	}
	return nil
}

// RevokeToken ends a token, and the sign-ins that came from it. It takes the token's id, its name or its text.
func (s *Service) RevokeToken(ctx context.Context, which string) (token *Token, err error) {
	if err := identity.Require(ctx, identity.Viewer, "revoke tokens"); err != nil {
		return nil, err
	}
	if strings.HasPrefix(which, tokenPrefix) {
		which = hashOf(which)[:12]
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		found, err := store.Find[Token](tx, func(db *gorm.DB) *gorm.DB {
			return visibleTokens(ctx, db).Where("id = ? OR name = ?", which, which)
		})
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return fault.New(fault.NotFound, "you have no such token; `holdfast get tokens` lists them")
		}
		token = found[0]
		if len(found) > 1 {
			return fault.New(fault.Conflict,
				"%d tokens have that name; give the id that `holdfast get tokens` shows", len(found))
		}
		if err := s.mayRevoke(ctx, tx, token); err != nil {
			return err
		}
		tx.Fail(fillAreas(tx, token))
		token.remove(tx)
		audit.Write(ctx, tx, audit.Event{Action: "revoke", Object: token.object(), Detail: token.describe()})
		if token.Role != identity.Admin {
			return nil
		}
		return s.keepAnAdmin(tx, "first make another with `holdfast token create`, or add an admin who has a password")
	})
	return token, err
}

// visibleTokens selects the caller's own, and those that they made. An admin sees all.
func visibleTokens(ctx context.Context, db *gorm.DB) *gorm.DB {
	if who := identity.From(ctx); who.Role != identity.Admin {
		return db.Where("account = ? OR scope != '' AND sponsor = ?", who.Account, who.Account)
	}
	return db
}

// Tokens lists the tokens that the caller may revoke.
func (s *Service) Tokens(ctx context.Context) ([]*Token, error) {
	if err := identity.Require(ctx, identity.Viewer, "list tokens"); err != nil {
		return nil, err
	}
	tokens, err := store.Find[Token](s.store.Reader(ctx), func(db *gorm.DB) *gorm.DB {
		return visibleTokens(ctx, db).Order("owner, created")
	})
	return tokens, cmp.Or(err, fillAreas(s.store.Reader(ctx), tokens...))
}

func revokeAll(tx *store.Tx, user *User, keep func(*Token) bool) error {
	all, err := store.Select[Token](tx, store.Match{"account": user.ID})
	for _, token := range all {
		if keep == nil || !keep(token) {
			token.remove(tx)
		}
	}
	return err
}
