package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// User is an account: a person's, or a script's.
type User struct {
	store.Row
	Name string        `json:"name"`
	Kind identity.Kind `json:"kind"`
	// Role, for someone of the provider's, is what the provider last gave them. It is empty if that was none.
	Role         identity.Role `json:"role"`
	PasswordHash string        `json:"-"`
	Disabled     bool          `json:"disabled"`
	// Generation rises to end all of the account's sign-ins.
	Generation int64     `json:"-"`
	Created    time.Time `json:"createdAt"`
	// Since is identity.Identity's. The provider vouches for its own people, so they have none.
	Since time.Time `json:"-"`
}

// TableName implements store.Model.
func (User) TableName() string { return UsersTable }

// Wire returns the account as the API shows it, or nil for nil.
func (u *User) Wire() *wire.User {
	if u == nil {
		return nil
	}
	return &wire.User{ID: u.ID, Name: u.Name, Kind: u.Kind, Role: u.Role, Disabled: u.Disabled, Created: u.Created}
}

func (u *User) identity() identity.Identity {
	return identity.Identity{Name: u.Name, Role: u.Role, Kind: u.Kind, Account: u.ID, Since: u.Since}
}

func userRef(name string) catalog.Ref { return catalog.Ref{Kind: "User", Name: name} }

// userName has no @ or colon, so that no local name can pass for one of the provider's.
var userName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// AddUser makes a local or a service account.
func (s *Service) AddUser(ctx context.Context, wanted wire.NewUser) (*User, error) {
	if err := identity.Require(ctx, identity.Admin, "add users"); err != nil {
		return nil, err
	}
	user, err := newUser(wanted)
	if err != nil {
		return nil, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		taken, err := store.Select[User](tx, store.Match{"name": user.Name})
		if err != nil {
			return err
		}
		if len(taken) > 0 {
			return fault.New(fault.Conflict,
				"there is a user %s already; `holdfast user` changes its role or password", user.Name)
		}
		user.Created = tx.Now
		user.Since = tx.Now
		tx.Put(user)
		detail := fmt.Sprintf("A %s account with the role %s.", user.Kind, user.Role)
		audit.Write(ctx, tx, audit.Event{Action: "create", Object: userRef(user.Name).String(), Detail: detail})
		return nil
	})
	return user, err
}

func newUser(wanted wire.NewUser) (*User, error) {
	role, err := identity.ParseRole(wanted.Role)
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(wanted.Name)
	if !userName.MatchString(name) || name == identity.System.Name {
		return nil, fault.New(fault.InvalidArgument,
			"a user's name takes up to 64 letters, digits, dots, dashes and underscores, and cannot be %s", identity.System.Name)
	}
	user := &User{Row: store.Row{ID: strings.ToLower(rand.Text())}, Name: name, Kind: identity.Service, Role: role}
	if !wanted.Service {
		user.Kind = identity.Local
		user.PasswordHash, err = hashPassword(wanted.Password)
		return user, err
	}
	if !wanted.Password.IsZero() {
		return nil, fault.New(fault.InvalidArgument, "a service account has tokens, and takes no password")
	}
	return user, nil
}

// SetRole changes the role of a local or a service account. It holds for its sign-ins and tokens at once.
func (s *Service) SetRole(ctx context.Context, name, text string) (*User, error) {
	if err := identity.Require(ctx, identity.Admin, "change roles"); err != nil {
		return nil, err
	}
	role, err := identity.ParseRole(text)
	if err != nil {
		return nil, err
	}
	return s.amendUser(ctx, name, func(tx *store.Tx, user *User) (event audit.Event, err error) {
		switch {
		case user.Kind == identity.OIDC:
			return event, fault.New(fault.Refused,
				"the identity provider gives %s their role; change their groups there", user.Name)
		case user.ID == adminAccount:
			return event, fault.New(fault.Refused, "the built-in admin keeps its role; you can disable it")
		case user.Role == role:
			return event, nil
		case role.Includes(user.Role):
			user.Since = tx.Now
		}
		event = audit.Event{Action: "set-role", Detail: fmt.Sprintf("From %s to %s.", user.Role, role)}
		wasAdmin := user.Role == identity.Admin
		user.Role = role
		if !wasAdmin {
			return event, nil
		}
		tx.Put(user)
		return event, s.keepAnAdmin(tx, "first make someone else an admin")
	})
}

// SetDisabled disables an account, which ends its sign-ins, tokens and streams for good, or enables it again.
func (s *Service) SetDisabled(ctx context.Context, name string, disabled bool) (*User, error) {
	if err := identity.Require(ctx, identity.Admin, "disable or enable users"); err != nil {
		return nil, err
	}
	return s.amendUser(ctx, name, func(tx *store.Tx, user *User) (audit.Event, error) {
		if user.Disabled == disabled {
			return audit.Event{}, nil
		}
		user.Disabled = disabled
		if !disabled {
			if user.Kind != identity.OIDC {
				user.Since = tx.Now
			}
			return audit.Event{Action: "enable"}, nil
		}
		if err := notOneself(ctx, user); err != nil {
			return audit.Event{}, err
		}
		user.Generation++
		err := revokeAll(tx, user, nil)
		return audit.Event{Action: "disable", Detail: "Its sign-ins and tokens have ended."}, err
	})
}

// keepAnAdmin refuses an Update after which no admin could get in.
func (s *Service) keepAnAdmin(tx *store.Tx, remedy string) error {
	admins, errAdmins := store.Select[User](tx, store.Match{"role": identity.Admin, "disabled": false})
	tokens, errTokens := store.Select[Token](tx, store.Match{"role": identity.Admin})
	if err := cmp.Or(errAdmins, errTokens); err != nil {
		return err
	}
	for _, admin := range admins {
		works := func(t *Token) bool { return t.Account == admin.ID && t.isLive(tx.Now) }
		canSignIn := admin.PasswordHash != "" || admin.Kind == identity.OIDC && s.provider != nil
		if canSignIn || slices.ContainsFunc(tokens, works) {
			return nil
		}
	}
	return fault.New(fault.Refused, "no admin could get in afterwards; %s", remedy)
}

func notOneself(ctx context.Context, user *User) error {
	if user.ID == identity.From(ctx).Account {
		return fault.New(fault.Refused, "you would lock yourself out; ask another admin to do it")
	}
	return nil
}

// amendUser changes the account with a name, unless change returns no event. The provider
// may have given one name to several people in turn, and then it changes them all.
func (s *Service) amendUser(
	ctx context.Context, name string, change func(*store.Tx, *User) (audit.Event, error),
) (user *User, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		named, err := usersNamed(tx, name)
		if err != nil {
			return err
		}
		for _, user = range named {
			event, err := change(tx, user)
			if err != nil {
				return err
			}
			if event.Action != "" {
				event.Object = userRef(user.Name).String()
				tx.Put(user)
				audit.Write(ctx, tx, event)
			}
		}
		return nil
	})
	return user, err
}

func usersNamed(r store.Reader, name string) ([]*User, error) {
	named, err := store.Find[User](r, func(db *gorm.DB) *gorm.DB { return db.Where("lower(name) = lower(?)", name) })
	if err == nil && len(named) == 0 {
		err = catalog.NotFound(userRef(name))
	}
	return named, err
}

func deleteUser(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	change := catalog.Change{Ref: ref, Action: catalog.Deleted}
	if err := identity.Require(ctx, identity.Admin, "delete users"); err != nil {
		return change, err
	}
	named, err := usersNamed(tx, ref.Name)
	if err != nil {
		return change, err
	}
	user := named[0]
	if user.Kind == identity.OIDC || user.ID == adminAccount {
		return change, fault.New(fault.Refused, "%s would come back by itself; use `holdfast user disable`", ref)
	}
	if err := notOneself(ctx, user); err != nil {
		return change, err
	}
	tx.Delete(user)
	return change, revokeAll(tx, user, nil)
}

// Users lists the accounts, by name. Someone of the provider's is among them once they have signed in.
func (s *Service) Users(ctx context.Context) ([]*User, error) {
	if err := identity.Require(ctx, identity.Admin, "list users"); err != nil {
		return nil, err
	}
	return store.Find[User](s.store.Reader(ctx), func(db *gorm.DB) *gorm.DB { return db.Order("name") })
}

// LocalAccount returns the person's local account with a name, or nil.
func LocalAccount(r store.Reader, name string) (*User, error) {
	found, err := store.Select[User](r, store.Match{"name": name, "kind": identity.Local})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}
