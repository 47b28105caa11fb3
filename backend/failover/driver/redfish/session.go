package redfish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

// A BMC has few sessions, and keeps one that nobody ends for half an hour. So a node has one at most with each,
// which all its calls share. Neither opening nor ending it is given up at a call's deadline.

const (
	// linger is how long a session outlives its last call. The calls of a failover then need no sign-in each.
	linger = 3 * time.Second
	// slowest is how long a BMC gets to open or end a session.
	slowest = time.Minute
	// signOutTries is how often a node tries to end a session before it leaves that to its next call.
	signOutTries = 20
)

// account is what this node knows of one user at one BMC.
type account struct {
	mu   sync.Mutex
	role string
	// current is nil while there is no session, and none is being opened.
	current *session
	users   int
	idle    *time.Timer
}

type session struct {
	// The other fields are set once opened is closed.
	opened chan struct{}
	err    error
	// abandoned says that the call which began it ran out of time before the password was sent.
	abandoned bool
	client    *web.Client
	// place is where to end it. It is empty if the BMC has not said, and the session is then used until it expires.
	place string
	// refusal is set if the BMC had no session to give, and says why. The client then sends the password itself.
	refusal error
}

// accounts is keyed by a digest, as the settings hold a secret.
var accounts sync.Map

func accountOf(settings driver.Settings) *account {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q",
		settings.Connection, settings.AuthMethod, settings.Auth, settings.Secrets["password"].Reveal()))
	found, _ := accounts.LoadOrStore(key, &account{})
	return found.(*account)
}

func (a *account) setRole(role string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.role = role
}

// use keeps the session open until the function that it returns is called.
func (a *account) use() (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.users--
		a.signOutSoon(signOutTries)
	}
}

// signOutSoon needs the lock.
func (a *account) signOutSoon(tries int) {
	if a.idle != nil {
		a.idle.Stop()
	}
	if a.current != nil && tries > 0 {
		a.idle = time.AfterFunc(linger, func() { a.signOut(tries) })
	}
}

// signOut leaves the session in place until the BMC has ended it, so that no call opens another beside it.
func (a *account) signOut(tries int) {
	a.mu.Lock()
	s, inUse := a.current, a.users > 0
	a.mu.Unlock()
	if s == nil || inUse {
		return
	}
	<-s.opened
	if s.place == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), slowest)
	defer cancel()
	reply, err := s.client.Do(ctx, http.MethodDelete, s.place, nil)
	if err == nil && reply.Status < http.StatusInternalServerError {
		a.forget(s)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.signOutSoon(tries - 1)
}

func (a *account) forget(s *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == s {
		a.current = nil
	}
}

// session returns the open session, or waits for one.
func (a *account) session(ctx context.Context, b bmc) (*session, error) {
	a.mu.Lock()
	if a.current == nil {
		a.current = &session{opened: make(chan struct{})}
		go a.open(ctx, b, a.current)
	}
	s := a.current
	a.mu.Unlock()
	select {
	case <-s.opened:
		if s.abandoned && ctx.Err() == nil {
			return a.session(ctx, b)
		}
		return s, s.err
	case <-ctx.Done():
		return nil, driver.Unreachable(b.client.Base, ctx.Err())
	}
}

// open gives up with its call until the password is sent. From then on the BMC may open a session at any time.
func (a *account) open(call context.Context, b bmc, s *session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(call), slowest)
	defer cancel()
	var sent atomic.Bool
	stop := context.AfterFunc(call, func() {
		if !sent.Load() {
			cancel()
		}
	})
	defer stop()
	place, err := b.sessionsPlace(call)
	if err == nil {
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
		err = b.signIn(httptrace.WithClientTrace(ctx, trace), place, s)
	}
	s.err, s.abandoned = err, err != nil && call.Err() != nil && !sent.Load()
	if err != nil || s.refusal != nil {
		a.forget(s)
	}
	close(s.opened)
}

func (b bmc) sessionsPlace(ctx context.Context) (string, error) {
	var service struct{ Links struct{ Sessions link } }
	reply, err := b.client.Do(ctx, http.MethodGet, root+"/", nil)
	if err != nil {
		return "", err
	}
	_ = reply.Decode(&service) // some BMCs have no such link, or show it only to a user
	return cmp.Or(pathOf(service.Links.Sessions.Path), root+"/SessionService/Sessions"), nil
}

func (b bmc) signIn(ctx context.Context, place string, s *session) error {
	credentials := map[string]string{"UserName": b.username, "Password": b.password.Reveal()}
	reply, err := b.client.Do(ctx, http.MethodPost, place, credentials)
	if err != nil {
		return err
	}
	token := reply.Header.Get("X-Auth-Token")
	if token == "" && reply.Status == http.StatusUnauthorized {
		return reply.Failure()
	}
	if token == "" { // other clients may have taken all its sessions, and a fence cannot wait for one
		basic := base64.StdEncoding.EncodeToString([]byte(b.username + ":" + b.password.Reveal()))
		s.client, s.refusal = b.client.With("Authorization", "Basic "+basic), reply.Failure()
		return nil
	}
	var created struct {
		link
		ID string
	}
	_ = json.Unmarshal(reply.Body, &created) // it is needed only without a Location
	s.client = b.client.With("X-Auth-Token", token)
	s.place = cmp.Or(pathOf(reply.Header.Get("Location")), pathOf(created.Path))
	if s.place == "" && created.ID != "" {
		s.place = strings.TrimSuffix(place, "/") + "/" + url.PathEscape(created.ID)
	}
	return nil
}
