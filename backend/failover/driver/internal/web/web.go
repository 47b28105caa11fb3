// Package web is the HTTP client of the drivers whose targets speak HTTP.
package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"holdfast/backend/failover/driver"
)

// URL returns the field that holds a target's base URL.
func URL(help string) driver.Field {
	return driver.Field{Name: "url", Help: help, Required: true, Check: CheckURL}
}

// CheckURL checks a base URL.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("must be a URL that starts with http:// or https://")
	case parsed.User != nil || strings.ContainsAny(text, "?#"):
		return errors.New("must hold no user, password, query or fragment: a connection is shown to every viewer")
	}
	return nil
}

// Client calls one target.
type Client struct {
	// Base names the target in messages.
	Base string
	// Header goes with every request.
	Header http.Header
	// FollowsSlashes repeats a request that is redirected to its own path, with or without a slash at the end.
	FollowsSlashes bool
	// Sign, if set, completes each request just before it is sent.
	Sign func(*http.Request) error

	origin string
	client *http.Client
}

// New returns a client for a base URL, or for unix:// and a socket's path.
// It knows the methods bearer, basic and mtls.
func New(base string, settings driver.Settings) (*Client, error) {
	secure, err := settings.TLS()
	if err != nil {
		return nil, err
	}
	if settings.AuthMethod == driver.MTLS.Name && !strings.HasPrefix(base, "https:") {
		return nil, errors.New("mtls takes an https:// URL")
	}
	// No proxy from the environment and no redirect: a fence goes where the controller's configuration says.
	// No idle connections either, as a dead one would cost a whole timeout in an outage.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: secure}
	base = strings.TrimRight(base, "/")
	c := &Client{Base: base, origin: base, Header: http.Header{}, client: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if socket, local := strings.CutPrefix(base, "unix://"); local {
		c.origin = "http://localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	switch settings.AuthMethod {
	case driver.Bearer.Name:
		c.Header.Set("Authorization", "Bearer "+settings.Secrets["token"].Reveal())
	case driver.Basic.Name:
		(&http.Request{Header: c.Header}).SetBasicAuth(settings.Auth["username"], settings.Secrets["password"].Reveal())
	}
	return c, nil
}

// Reply is what a target answered.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	base, path string
}

const largestReply = 16 << 20

// Do sends a request, with a body as JSON unless that is nil. Any status is a reply.
func (c *Client) Do(ctx context.Context, method, path string, body any) (*Reply, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // it is maps, texts and JSON
		c = c.With("Content-Type", "application/json")
	}
	reply, err := c.Send(ctx, method, path, content)
	if err != nil || !c.FollowsSlashes || reply.Status/100 != 3 {
		return reply, err
	}
	moved, isOwn := slashedPath(path, reply.Header.Get("Location"))
	if !isOwn {
		return reply, nil
	}
	return c.Send(ctx, method, moved, content)
}

// slashedPath returns the path of a redirect that only adds or drops a slash. Whichever host it names is ignored.
func slashedPath(path, location string) (_ string, ok bool) {
	asked, errAsked := url.Parse(path)
	moved, errMoved := url.Parse(location)
	if errAsked != nil || errMoved != nil || strings.TrimRight(moved.Path, "/") != strings.TrimRight(asked.Path, "/") {
		return "", false
	}
	asked.Path, asked.RawPath = moved.Path, moved.RawPath
	return asked.RequestURI(), true
}

// With returns a copy of the client that sends one more header. An empty value takes the header away.
func (c *Client) With(name, value string) *Client {
	copied := *c
	copied.Header = c.Header.Clone()
	copied.Header.Del(name)
	if value != "" {
		copied.Header.Set(name, value)
	}
	return &copied
}

// Send sends one request, with a body as it is. Any status is a reply.
func (c *Client) Send(ctx context.Context, method, path string, content []byte) (*Reply, error) {
	if path != "" && !strings.HasPrefix(path, "/") { // or else it could name another host
		return nil, fmt.Errorf("%s named a place that is not one of its own paths", c.Base)
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	ctx = httptrace.WithClientTrace(ctx, trace)
	request, err := http.NewRequestWithContext(ctx, method, c.origin+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header = c.Header.Clone()
	if c.Sign != nil {
		if err := c.Sign(request); err != nil {
			return nil, err
		}
	}
	response, err := c.client.Do(request)
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case alert != nil && alert.Op == "remote error":
		return nil, driver.Denied("%s ended the handshake: %v", c.Base, alert.Err)
	case err != nil && connected.Load():
		return nil, driver.Unanswered(c.Base, err)
	case err != nil:
		return nil, driver.Unreachable(c.Base, errors.Unwrap(err))
	}
	defer response.Body.Close()
	content, err = io.ReadAll(io.LimitReader(response.Body, largestReply))
	if err != nil {
		return nil, driver.Unanswered(c.Base, err)
	}
	return &Reply{response.StatusCode, response.Header, content, c.Base, path}, nil
}

// Denied reports whether the target did not accept the credentials.
func (r *Reply) Denied() bool {
	return r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden
}

// Failure describes a status that was not wanted, with the target's own message if it is in a usual place.
func (r *Reply) Failure() error {
	var body struct {
		Detail, Message string
		Error           struct {
			Message string
			// Redfish puts the cause here, and "see ExtendedInfo" in the message.
			Causes []struct{ Message, MessageID string } `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(r.Body, &body) // whatever fits
	if causes := body.Error.Causes; len(causes) > 0 {
		body.Error.Message = cmp.Or(causes[0].Message, causes[0].MessageID, body.Error.Message)
	}
	said := fmt.Sprintf("%s answered %d %s", r.base, r.Status, http.StatusText(r.Status))
	if message := body.Detail + body.Message + body.Error.Message; message != "" {
		said += ": " + message
	}
	switch {
	case r.Denied():
		return driver.Denied("%s", said)
	case r.Status == http.StatusBadGateway, r.Status == http.StatusGatewayTimeout, r.Status == http.StatusAccepted:
		// A proxy gave up, or the work was queued. Either way the target may yet act.
		return fmt.Errorf("%w: %s", driver.ErrUnanswered, said)
	}
	return errors.New(said)
}

// Decode reads a reply that must have the status 200.
func (r *Reply) Decode(into any) error {
	if r.Status != http.StatusOK {
		return r.Failure()
	}
	if err := json.Unmarshal(r.Body, into); err != nil {
		return fmt.Errorf("%s%s answered with something other than the expected JSON", r.base, r.path)
	}
	return nil
}

// Get reads JSON.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	reply, err := c.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return reply.Decode(into)
}
