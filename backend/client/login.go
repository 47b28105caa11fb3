package client

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"holdfast/backend/base/fault"
	"holdfast/backend/wire"
)

// SignIn trades a name and a password for a sign-in.
func (c *Client) SignIn(ctx context.Context, name, password string) (wire.Session, error) {
	return call[wire.Session](ctx, c, http.MethodPost, "/auth/password", map[string]any{
		"username": name,
		"password": password,
		"bearer":   true,
	})
}

// Provider returns the URL of a node that can send a browser to the identity provider, or "" if it has none.
func (c *Client) Provider(ctx context.Context) (string, error) {
	var lastFailure error
	for _, node := range c.urls {
		one := &Client{urls: []string{node}, http: c.http}
		methods, err := call[struct{ OIDC bool }](ctx, one, http.MethodGet, "/auth/methods", nil)
		if err != nil {
			lastFailure = err
			continue
		}
		if !methods.OIDC {
			return "", nil
		}
		return node, nil
	}
	return "", lastFailure
}

// SignInWithBrowser has open show a page, and waits on loopback for the browser to come back from the provider.
// What it brings is of use only with a verifier that never leaves this process but for the node.
func (c *Client) SignInWithBrowser(
	ctx context.Context, node string, open func(page string),
) (session wire.Session, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return session, err
	}
	verifier := oauth2.GenerateVerifier()
	arrived := make(chan url.Values, 1)
	challenge := oauth2.S256ChallengeFromVerifier(verifier)
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("challenge") != challenge {
				http.NotFound(w, r)
				return
			}
			fmt.Fprintln(w, "You can close this tab, and go back to the terminal.")
			select {
			case arrived <- r.URL.Query():
			default:
			}
		}),
	}
	go func() { _ = server.Serve(listener) }() // it ends at the shutdown below
	ctx, cancel := context.WithTimeout(ctx, wire.FlowLifetime)
	defer cancel()
	defer func() {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(brief) // the sign-in is over either way
	}()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	open(node + "/auth/oidc/start?" + url.Values{"port": {port}, "challenge": {challenge}}.Encode())
	select {
	case <-ctx.Done():
		return session, fmt.Errorf("the browser did not come back: %w", ctx.Err())
	case answer := <-arrived:
		if code, message, failed := strings.Cut(answer.Get("error"), " "); failed {
			return session, fault.New(fault.Code(code), "%s", message)
		}
		return call[wire.Session](ctx, c, http.MethodPost, "/auth/oidc/code", map[string]any{
			"code":     answer.Get("code"),
			"verifier": verifier,
			"bearer":   true,
		})
	}
}

// SignOut ends the sign-in that the client uses.
func (c *Client) SignOut(ctx context.Context) error {
	_, err := call[any](ctx, c, http.MethodPost, "/auth/sign-out", nil)
	return err
}
