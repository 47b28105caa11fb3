package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A node that is frozen still takes connections, and a sound one may work on a request for minutes. So no request has
// a time limit. Instead the client asks the node's health check, which never waits for other work, whether it lives.
const (
	// checkInterval is the time between such checks, while a request is open.
	checkInterval = time.Second
	// shortPatience is how long a check may take while another node could serve instead, and longPatience otherwise.
	shortPatience = 2 * time.Second
	longPatience  = 15 * time.Second
)

var errSilent = errors.New("it does not answer")

// sendOnce sends a request to the first node that answers, beginning with the one that answered last.
func (c *Client) sendOnce(
	ctx context.Context, method, path, contentType string, body io.Reader,
) (*http.Response, error) {
	first := int(c.preferred.Load())
	queue := slices.Concat(c.urls[first:], c.urls[:first])
	var refusals []string
	for i := 0; i < len(queue); i++ {
		base := queue[i]
		request, err := http.NewRequestWithContext(ctx, method, base+path, fromTheStart(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", contentType)
		hurried := len(c.urls) > 1 && i < len(c.urls)
		response, sent, err := c.try(base, request, hurried)
		untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case err == nil:
			c.noteAnswer(base, response)
			return response, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case isUntrusted:
			return nil, fmt.Errorf("%w at %s: %w; if a private CA signed its certificate, name that in HOLDFAST_CA",
				ErrUnreachable, base, untrusted.Err)
		case sent && method != http.MethodGet: // a write must not happen twice
			return nil, lostAnswer(request, err)
		case hurried && errors.Is(err, errSilent):
			queue = append(queue, base) // it may only be slow, so it gets more time if no other node answers
		default:
			refusals = append(refusals, fmt.Sprintf("%s (%v)", base, err))
		}
	}
	return nil, fmt.Errorf("%w at %s; start it with `holdfast serve`, or set HOLDFAST_URL", ErrUnreachable,
		strings.Join(refusals, ", "))
}

func (c *Client) noteAnswer(base string, response *http.Response) {
	c.preferred.Store(int64(slices.Index(c.urls, base)))
	if c.OnAnswer != nil {
		c.OnAnswer(response)
	}
	why := response.Header.Get("Holdfast-Stale")
	if why != "" && c.OnStale != nil && response.StatusCode < http.StatusMultipleChoices {
		c.OnStale(why)
	}
}

// try sends a request to one node, and gives up if that falls silent. It reports whether the node may have got it.
func (c *Client) try(base string, request *http.Request, hurried bool) (_ *http.Response, sent bool, _ error) {
	patience := longPatience
	if hurried {
		patience = shortPatience
	}
	if request.Method != http.MethodGet {
		// A write cannot move on once it is sent, so the node must show life first.
		if len(c.urls) > 1 && c.isSilent(request.Context(), base, patience) {
			return nil, false, errSilent
		}
		patience = longPatience
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	ctx, end := context.WithCancelCause(request.Context())
	stopWatching := c.watch(ctx, base, patience, end)
	response, err := c.http.Do(request.WithContext(ctx))
	stopWatching()
	if err == nil {
		c.watch(ctx, base, longPatience, end)
		response.Body = watchedBody{response.Body, end}
		return response, true, nil
	}
	defer end(nil)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return nil, false, dial.Err
	}
	return nil, true, errors.Unwrap(err)
}

// watch ends a request with errSilent when its node has been silent for too long.
func (c *Client) watch(
	ctx context.Context, base string, patience time.Duration, end context.CancelCauseFunc,
) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkInterval):
			}
			if c.isSilent(ctx, base, patience) && ctx.Err() == nil {
				end(errSilent)
			}
		}
	}()
	return stop
}

// isSilent takes any answer for life, even a refused connection: a node that is stopping still finishes its requests.
func (c *Client) isSilent(ctx context.Context, base string, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		check, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/health/live", http.NoBody)
		if err != nil {
			return false
		}
		response, err := c.http.Do(check)
		if err == nil {
			discard(response)
			return false
		}
		failure, ok := errors.AsType[net.Error](err)
		if !ok || !failure.Timeout() {
			return false
		}
	}
	return true
}

// discard reads an answer to its end, which keeps the connection.
func discard(response *http.Response) {
	_, _ = io.Copy(io.Discard, response.Body) // nothing in it is needed
	_ = response.Body.Close()                 // it was only read from
}

// watchedBody is an answer whose node is watched until it is closed.
type watchedBody struct {
	io.ReadCloser
	end context.CancelCauseFunc
}

func (b watchedBody) Close() error {
	defer b.end(nil)
	return b.ReadCloser.Close()
}

// fromTheStart gives each try a reader of its own, as the transport may still be reading that of the last.
func fromTheStart(body io.Reader) io.Reader {
	if whole, ok := body.(*bytes.Reader); ok {
		return new(*whole)
	}
	return body
}
