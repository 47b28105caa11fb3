// Package external is the driver interface over HTTP, for controllers that users write themselves.
package external

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"holdfast/backend/driver"
	"holdfast/backend/secret"
	"holdfast/backend/trust"
)

// Type is the controller type "external".
var Type = driver.Type{
	Name: "external",
	Connection: []driver.Field{
		{Name: "url", Help: "the controller's base URL, such as https://bmc-proxy.example.com", Required: true, Check: checkURL},
		{Name: "ca", Help: "the CA of its certificate in PEM, if the system does not trust that", Check: checkCA},
	},
	AuthMethods: []driver.AuthMethod{{Name: "none"}, {Name: "bearer", Secrets: []string{"token"}}, {Name: "mtls", Secrets: []string{"cert", "key"}}},
	Open:        open,
}

func checkURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("must be a URL that starts with http:// or https://")
	case parsed.User != nil || strings.ContainsAny(text, "?#"):
		return errors.New("must hold no user, password, query or fragment: a connection is shown to every viewer")
	}
	return nil
}

func checkCA(text string) error {
	_, err := trust.TLS(text)
	return err
}

const largestAnswer = 1 << 20

type controller struct {
	base   string
	token  secret.Value
	client *http.Client
}

func open(settings driver.Settings) (driver.Driver, error) {
	secure, err := trust.TLS(settings.Connection["ca"])
	if err != nil {
		return nil, err
	}
	if settings.AuthMethod == "mtls" {
		pair, err := tls.X509KeyPair([]byte(settings.Secrets["cert"].Reveal()), []byte(settings.Secrets["key"].Reveal()))
		if err != nil || !strings.HasPrefix(settings.Connection["url"], "https:") {
			return nil, errors.New("mtls takes an https:// URL, and a secret whose cert and key are a pair in PEM")
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return &controller{
		token: settings.Secrets["token"],
		base:  strings.TrimRight(settings.Connection["url"], "/"),
		client: &http.Client{
			// No proxy from the environment and no redirect: a fence goes where the controller's configuration says.
			// No idle connections either, as a dead one would cost a whole timeout in an outage.
			Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: secure},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func (c *controller) Close() { c.client.CloseIdleConnections() }

func (c *controller) Validate(ctx context.Context) (*driver.Manifest, error) {
	var manifest driver.Manifest
	if err := c.exchange(ctx, http.MethodGet, "/v1/manifest", nil, &manifest); err != nil {
		return nil, err
	}
	if err := manifest.Check(); err != nil {
		return nil, fmt.Errorf("the manifest at %s is not valid: %w", c.base, err)
	}
	return &manifest, nil
}

func (c *controller) Call(ctx context.Context, call driver.Call) (answer driver.Answer, err error) {
	if call.Params == nil {
		call.Params = map[string]json.RawMessage{}
	}
	body, err := json.Marshal(call)
	if err != nil {
		return answer, err
	}
	err = c.exchange(ctx, http.MethodPost, "/v1/call", body, &answer)
	return answer, err
}

const resourcesPath = "/v1/resources"

func (c *controller) Resources(ctx context.Context) ([]driver.Discovered, error) {
	var listed struct{ Items []driver.Discovered }
	err := c.exchange(ctx, http.MethodGet, resourcesPath, nil, &listed)
	return listed.Items, err
}

func (c *controller) exchange(ctx context.Context, method, path string, body []byte, into any) error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if !c.token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	}
	response, err := c.client.Do(request)
	if err != nil {
		return c.transportError(errors.Unwrap(err), connected.Load())
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	switch {
	case err != nil:
		return c.transportError(err, true)
	case response.StatusCode == http.StatusNotFound && path == resourcesPath:
		return driver.ErrNoDiscovery
	case response.StatusCode != http.StatusOK:
		return c.statusError(response.StatusCode, content)
	case json.Unmarshal(content, into) != nil:
		return fmt.Errorf("%s%s answered with something other than the expected JSON", c.base, path)
	}
	return nil
}

func (c *controller) transportError(cause error, connected bool) error {
	switch late := errors.Is(cause, context.DeadlineExceeded); {
	case connected && late:
		return fmt.Errorf("%w from %s in time", driver.ErrUnanswered, c.base)
	case connected:
		// Not the cause: it names the local port, so no two failures would read the same.
		return fmt.Errorf("%w from %s: the connection broke", driver.ErrUnanswered, c.base)
	case late:
		return fmt.Errorf("cannot reach %s in time", c.base)
	}
	return fmt.Errorf("cannot reach %s: %w", c.base, cause)
}

func (c *controller) statusError(status int, content []byte) error {
	said := fmt.Sprintf("%s answered %d %s", c.base, status, http.StatusText(status))
	var answer driver.Answer
	if json.Unmarshal(content, &answer) == nil && answer.Detail != "" {
		said += ": " + answer.Detail
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%s (check its auth and its secret)", said)
	case http.StatusConflict:
		return fmt.Errorf("%s (it holds a newer epoch)", said)
	case http.StatusBadGateway, http.StatusGatewayTimeout, http.StatusAccepted:
		// A proxy gave up, or the work was queued. Either way the target may yet act.
		return fmt.Errorf("%w: %s", driver.ErrUnanswered, said)
	}
	return errors.New(said)
}
