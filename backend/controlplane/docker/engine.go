// Package docker runs containers on a Docker engine. It is the only package that imports the
// Docker client, and it turns the engine's failures into errors that an operator can act on.
package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"
)

// DefaultHost is where a Docker engine listens unless it is told otherwise.
const DefaultHost = "unix:///var/run/docker.sock"

// An engine that hangs must not hang its caller. Only streams have no limit.
const (
	pingTimeout = 5 * time.Second
	callTimeout = 2 * time.Minute
)

// Engine is one Docker engine, which need not be running. It is safe for concurrent use.
type Engine struct {
	host             string // as it was given, for messages
	network, address string

	mu     sync.Mutex
	client *client.Client // nil until the engine has answered
	// logDriver is the engine's default, once it has been asked.
	logDriver string
	// mounting makes a backup and an update use the volumes one at a time.
	mounting sync.Mutex
	pausing  atomic.Int32
}

// New returns the engine at host, a unix:// or tcp:// URL. It does not connect.
func New(host string) (*Engine, error) {
	network, address, _ := strings.Cut(host, "://")
	if (network != "unix" && network != "tcp") || address == "" {
		return nil, fmt.Errorf("%q is not the address of a Docker engine; write it like %s", host, DefaultHost)
	}
	return &Engine{host: host, network: network, address: address}, nil
}

// Host returns the engine's address, as New got it.
func (e *Engine) Host() string { return e.host }

// Version asks the engine for its version.
func (e *Engine) Version(ctx context.Context) (version string, err error) {
	err = e.call(ctx, "asking for the engine's version", func(ctx context.Context, api *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		answer, err := api.ServerVersion(ctx)
		version = answer.Version
		return err
	})
	return version, err
}

// Close drops the connection. The next call makes a new one.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.client != nil {
		_ = e.client.Close() // it only closes idle connections, and cannot fail
		e.client = nil
		e.logDriver = ""
	}
}

// connect returns a client that has agreed on an API version with the engine. The client is
// dropped whenever the engine goes away, because the engine may come back as another version.
func (e *Engine) connect(ctx context.Context) (*client.Client, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.client != nil {
		return e.client, nil
	}
	api, err := client.NewClientWithOpts(client.WithHost(e.host))
	if err != nil {
		return nil, fmt.Errorf("reading the Docker address %s: %w", e.host, err)
	}
	limited, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	pong, err := api.Ping(limited)
	if err != nil {
		defer api.Close()
		return nil, e.diagnose(ctx)
	}
	api.NegotiateAPIVersionPing(pong)
	e.client = api
	return api, nil
}

// call makes requests that should be quick. Doing says what they are for, as in "starting the container".
func (e *Engine) call(ctx context.Context, doing string, requests func(context.Context, *client.Client) error) error {
	api, err := e.connect(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return e.explain(ctx, doing, requests(limited, api))
}

// stream is call for requests that may take any time.
func (e *Engine) stream(ctx context.Context, doing string, requests func(*client.Client) error) error {
	api, err := e.connect(ctx)
	if err != nil {
		return err
	}
	return e.explain(ctx, doing, requests(api))
}

// explain turns an error of the Docker client into one of this package.
func (e *Engine) explain(ctx context.Context, doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case client.IsErrConnectionFailed(err), errors.Is(err, context.DeadlineExceeded):
		e.Close()
		return e.diagnose(ctx)
	}
	refused := &refusal{doing: doing, reason: strings.TrimPrefix(err.Error(), "Error response from daemon: ")}
	switch {
	case cerrdefs.IsNotFound(err):
		refused.kind = ErrNotFound
	case cerrdefs.IsConflict(err):
		refused.kind = ErrConflict
	}
	return refused
}
