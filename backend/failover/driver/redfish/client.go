package redfish

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"holdfast/backend/base/secret"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

type bmc struct {
	client   *web.Client
	username string
	password secret.Value
	// usesSession is false for the method basic, which the client knows.
	usesSession bool
	account     *account
}

func open(settings driver.Settings) (driver.Driver, error) {
	client, err := web.New(baseURL(settings.Connection), settings)
	if err != nil {
		return nil, err
	}
	client.FollowsSlashes = true
	client.Header.Set("Accept", "application/json")
	client.Header.Set("OData-Version", "4.0")
	return bmc{
		client: client, username: settings.Auth["username"], password: settings.Secrets["password"],
		usesSession: settings.AuthMethod == "session", account: accountOf(settings),
	}, nil
}

type link struct {
	Path string `json:"@odata.id"`
}

// pathOf takes the host off a link. A BMC may call itself by a name that is of no use here, and must name no other.
func pathOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil || parsed.Path == "" {
		return ""
	}
	return parsed.RequestURI()
}

// request is one to send with the user's credentials.
type request struct {
	method, path string
	body         any
	ifMatch      string
}

// do signs in again if the BMC has forgotten the session.
func (b bmc) do(ctx context.Context, r request) (*web.Reply, error) {
	if !b.usesSession {
		return b.client.With("If-Match", r.ifMatch).Do(ctx, r.method, r.path, r.body)
	}
	for again := true; ; again = false {
		s, err := b.account.session(ctx, b)
		if err != nil {
			return nil, err
		}
		reply, err := s.client.With("If-Match", r.ifMatch).Do(ctx, r.method, r.path, r.body)
		if err != nil || reply.Status != http.StatusUnauthorized {
			return reply, err
		}
		b.account.forget(s)
		if s.refusal != nil {
			return nil, s.refusal
		}
		if !again {
			return reply, nil
		}
	}
}

// busyPause is the wait before a BMC that says it is busy is asked again.
const busyPause = 250 * time.Millisecond

// rest waits for a busy BMC. It reports false if there would be no time left to ask it.
func rest(ctx context.Context) bool {
	if deadline, has := ctx.Deadline(); has && time.Until(deadline) < 2*busyPause {
		return false
	}
	select {
	case <-time.After(busyPause):
		return true
	case <-ctx.Done():
		return false
	}
}

// read asks again while the BMC fails for a moment, as many do after a change of power.
func (b bmc) read(ctx context.Context, path string) (*web.Reply, error) {
	for {
		reply, err := b.do(ctx, request{method: http.MethodGet, path: path})
		isBusy := err == nil &&
			(reply.Status == http.StatusInternalServerError || reply.Status == http.StatusServiceUnavailable)
		if !isBusy || !rest(ctx) {
			return reply, err
		}
	}
}

func (b bmc) get(ctx context.Context, path string, into any) error {
	reply, err := b.read(ctx, path)
	if err != nil {
		return err
	}
	return reply.Decode(into)
}

// members lists the paths in a collection, from all its pages.
func (b bmc) members(ctx context.Context, collection string) (paths []string, _ error) {
	var seen []string
	for next := collection; next != ""; {
		if slices.Contains(seen, next) {
			return nil, fmt.Errorf("the pages of %s%s go round in a circle", b.client.Base, collection)
		}
		seen = append(seen, next)
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
			// OlderNext is where early versions of Redfish have it.
			OlderNext string `json:"@odata.nextLink"`
		}
		if err := b.get(ctx, next, &page); err != nil {
			return nil, err
		}
		for _, member := range page.Members {
			paths = append(paths, pathOf(member.Path))
		}
		next = pathOf(cmp.Or(page.Next, page.OlderNext))
	}
	return paths, nil
}
