package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

const (
	shortestPassword = 12
	longestPassword  = 1024
)

// cost is argon2id's. Each hash holds its own, so this can rise without locking anyone out.
type cost struct {
	kibibytes, passes uint32
	threads           uint8
}

var currentCost = cost{kibibytes: 19 << 10, passes: 2, threads: 1}

const hashPrefix = "$argon2id$v=19$m=%d,t=%d,p=%d$"

// hashing bounds the memory and the cores that a crowd of sign-ins can take.
var hashing = make(chan struct{}, 1)

func (c cost) hash(password secret.Value, salt []byte) string {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// Keyboards differ in how they compose an accent.
	key := argon2.IDKey([]byte(norm.NFKC.String(password.Reveal())), salt, c.passes, c.kibibytes, c.threads, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashPrefix+"%s$%s", c.kibibytes, c.passes, c.threads, encode(salt), encode(key))
}

func hashPassword(password secret.Value) (string, error) {
	length := utf8.RuneCountInString(password.Reveal())
	if length < shortestPassword || length > longestPassword {
		return "", fault.New(fault.InvalidArgument, "a password takes %d to %d characters", shortestPassword, longestPassword)
	}
	salt := make([]byte, 16)
	rand.Read(salt)
	return currentCost.hash(password, salt), nil
}

// matches takes as long for an account with no hash, so that timing does not tell which accounts exist.
func matches(stored string, password secret.Value) bool {
	c := currentCost
	salt := make([]byte, 16)
	if parts := strings.Split(stored, "$"); len(parts) == 6 {
		_, _ = fmt.Sscanf(stored, hashPrefix, &c.kibibytes, &c.passes, &c.threads) // a damaged hash matches nothing
		salt, _ = base64.RawStdEncoding.DecodeString(parts[4])                     // nor does a damaged salt
	}
	return subtle.ConstantTimeCompare([]byte(c.hash(password, salt)), []byte(stored)) == 1
}

// SignInWithPassword signs a local account in.
func (s *Service) SignInWithPassword(ctx context.Context, name string, password secret.Value) (*wire.Session, error) {
	user, err := s.checkPassword(ctx, name, password)
	if err != nil {
		return nil, err
	}
	return s.signIn(ctx, proof{Account: user.ID, Generation: user.Generation}, "with a password")
}

func (s *Service) checkPassword(ctx context.Context, name string, password secret.Value) (*User, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	attempt := attempt{account: hashOf(name), address: identity.From(ctx).Address}
	wait := s.attempts.begin(attempt, time.Now())
	if wait > 0 {
		return nil, fault.New(fault.RateLimited,
			"too many sign-ins have failed; try again in %s", wait.Truncate(time.Second)+time.Second)
	}
	user, err := LocalAccount(s.store.Reader(ctx), name)
	if err != nil {
		return nil, err
	}
	if user == nil {
		user = &User{} // which matches no password, and takes as long to say so
	}
	if !matches(user.PasswordHash, password) || user.Disabled {
		return nil, &WrongPassword{Name: user.Name}
	}
	s.attempts.succeed(attempt)
	return user, nil
}

// WrongPassword is the one answer to every failed sign-in with a password.
type WrongPassword struct {
	// Name is for the audit trail. It is empty unless there is such an account,
	// as people type passwords into the wrong box.
	Name string
}

var errWrongPassword = fault.New(fault.Unauthorized, "the name or the password is wrong")

func (*WrongPassword) Error() string { return errWrongPassword.Error() }
func (*WrongPassword) Unwrap() error { return errWrongPassword }

// SetPassword changes a local account's password, and ends its sign-ins. People change their own by giving the
// current one. Without that it is a reset: it takes an admin, and revokes the account's tokens too.
func (s *Service) SetPassword(ctx context.Context, name string, current, next secret.Value) (*User, error) {
	own := !current.IsZero() && strings.EqualFold(name, identity.From(ctx).Name)
	role := identity.Admin
	if own {
		role = identity.Viewer
	}
	if err := identity.Require(ctx, role, "set a password without giving the current one"); err != nil {
		return nil, err
	}
	if !current.IsZero() {
		_, err := s.checkPassword(ctx, name, current)
		if fault.Is(err, fault.Unauthorized) {
			return nil, fault.New(fault.Forbidden, "the current password is wrong")
		}
		if err != nil {
			return nil, err
		}
	}
	hash, err := hashPassword(next)
	if err != nil {
		return nil, err
	}
	return s.amendUser(ctx, name, func(tx *store.Tx, user *User) (audit.Event, error) {
		if user.Kind != identity.Local {
			return audit.Event{}, fault.New(fault.InvalidArgument,
				"%s is not a local account, and has no password here", user.Name)
		}
		user.PasswordHash = hash
		user.Generation++
		if own {
			return audit.Event{Action: "change-password"}, nil
		}
		user.Since = tx.Now
		err := revokeAll(tx, user, keepFileTokens)
		return audit.Event{Action: "reset-password", Detail: "Its sign-ins and tokens have ended."}, err
	})
}
