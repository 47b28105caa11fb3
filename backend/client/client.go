// Package client calls a node's REST API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/trust"
)

// ErrUnreachable marks the errors of a node that did not answer.
var ErrUnreachable = errors.New("cannot reach the node")

// Client calls the first of its nodes that answers.
type Client struct {
	urls  []string
	token string
	http  *http.Client
	// preferred is the place in urls of the node that answered last.
	preferred atomic.Int64
	// OnStale, if set, is told why an answer may be out of date.
	OnStale func(why string)
	// OnAnswer, if set, is told of each answer before its body is read.
	OnAnswer func(*http.Response)
}

// New returns a client for nodes at URLs such as "http://127.0.0.1:7470".
func New(token string, urls ...string) *Client {
	return &Client{urls: urls, token: token, http: trust.Client(nil, 0)}
}

// ExpectHangups suits the client to a caller that hangs up after each call, and makes those connections cheap for the
// node. It resumes TLS sessions, which spares the node a signature, and speaks HTTP/1.1, which takes no setting up.
func (c *Client) ExpectHangups() {
	transport := c.http.Transport.(*http.Transport)
	settings := cmp.Or(transport.TLSClientConfig, &tls.Config{}).Clone()
	settings.NextProtos = nil
	if settings.VerifyConnection == nil { // a session would outlast the certificate that is pinned
		settings.ClientSessionCache = tls.NewLRUClientSessionCache(len(c.urls))
	}
	transport.TLSClientConfig = settings
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
}

// Hangup closes the connections that wait for the next call.
func (c *Client) Hangup() { c.http.CloseIdleConnections() }

// apiPath joins a path below /api/v1 from its segments, escaping each, and adds the query's non-empty values.
func apiPath(query map[string]string, segments ...string) string {
	path := "/api/v1"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	values := url.Values{}
	for name, value := range query {
		if value != "" {
			values.Set(name, value)
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

// call sends body as JSON, unless it is nil, and decodes the answer. An error from the node is a *fault.Error.
func call[Answer any](ctx context.Context, c *Client, method, path string, body any) (answer Answer, err error) {
	var content []byte
	if body != nil {
		content, err = json.Marshal(body)
		if err != nil {
			return answer, err
		}
	}
	err = c.exchange(ctx, method, path, "application/json", content, &answer)
	return answer, err
}

func (c *Client) exchange(ctx context.Context, method, path, contentType string, body []byte, answer any) error {
	return c.stream(ctx, method, path, contentType, bytes.NewReader(body), answer)
}

// stream is exchange for a body of any size.
func (c *Client) stream(ctx context.Context, method, path, contentType string, body io.Reader, answer any) error {
	response, err := c.send(ctx, method, path, contentType, body)
	if err != nil {
		return err
	}
	return readAnswer(response, answer)
}

// download copies an answer to w as it comes.
func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	return c.copyAnswer(ctx, http.MethodGet, path, nil, w)
}

// downloadAnswer is download for the answer to a POST.
func (c *Client) downloadAnswer(ctx context.Context, path string, body any, w io.Writer) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.copyAnswer(ctx, http.MethodPost, path, content, w)
}

func (c *Client) copyAnswer(ctx context.Context, method, path string, body []byte, w io.Writer) error {
	response, err := c.send(ctx, method, path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return readAnswer(response, nil)
	}
	defer response.Body.Close()
	_, err = io.Copy(w, response.Body)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the answer broke off, and what was written is not all of it: %w", err)
	}
	return nil
}

func readAnswer(response *http.Response, answer any) error {
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return lostAnswer(response.Request, err)
	}
	var failure struct{ Error *fault.Error }
	ok := response.StatusCode < http.StatusMultipleChoices
	switch {
	case response.StatusCode == http.StatusNoContent, ok && json.Unmarshal(content, answer) == nil:
		return nil
	case !ok && json.Unmarshal(content, &failure) == nil && failure.Error != nil:
		return failure.Error
	}
	return fmt.Errorf("%w: %s answered %q, and not as Holdfast does; check HOLDFAST_URL", ErrUnreachable,
		response.Request.URL.Host, response.Status)
}

func lostAnswer(request *http.Request, cause error) error {
	err := fmt.Errorf("%w at %s: %w", ErrUnreachable, request.URL.Host, cause)
	if request.Method != http.MethodGet {
		err = fmt.Errorf("%w; the outcome is unknown, so check before you repeat the request", err)
	}
	return err
}
