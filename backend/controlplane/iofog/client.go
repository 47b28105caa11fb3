// Package iofog is a client of the ioFog Controller's API: the calls that a user makes
// to add a fog, and those that the fog's agent makes.
package iofog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	callTimeout   = 30 * time.Second
	largestAnswer = 16 << 20
)

// Client calls one Controller.
type Client struct {
	url  string
	http *http.Client
	// token returns what authorises one request, or is nil.
	token func() (string, error)
}

// Trust says which certificates to accept, beside those that the system's authorities vouch for. Both are PEM files.
type Trust struct {
	Authorities []byte
	// Own is the Controller's very certificate, which is accepted under any name.
	Own []byte
}

// New returns a client for the API at a URL that ends in /api/v3.
func New(apiURL string, trust Trust) *Client {
	var host string
	if parsed, err := url.Parse(apiURL); err == nil {
		host = parsed.Hostname()
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: callTimeout,
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, // VerifyConnection does it instead
			VerifyConnection:   func(state tls.ConnectionState) error { return trust.verify(host, state.PeerCertificates) },
		},
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{url: apiURL, http: &http.Client{Transport: transport, CheckRedirect: noRedirects}}
}

func (t Trust) verify(host string, chain []*x509.Certificate) error {
	own, _ := pem.Decode(t.Own)
	if own != nil && bytes.Equal(own.Bytes, chain[0].Raw) {
		return nil
	}
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	roots, err := x509.SystemCertPool()
	options.Roots = roots
	if err != nil {
		options.Roots = x509.NewCertPool()
	}
	options.Roots.AppendCertsFromPEM(t.Authorities)
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func (c *Client) authorised(token func() (string, error)) *Client {
	return &Client{url: c.url, http: c.http, token: token}
}

func (c *Client) header() (http.Header, error) {
	if c.token == nil {
		return http.Header{}, nil
	}
	token, err := c.token()
	return http.Header{"Authorization": {"Bearer " + token}}, err
}

// call sends body as JSON and decodes the answer, unless they are nil. What goes wrong on the way is an *Error.
func (c *Client) call(ctx context.Context, method, path string, body, answer any) error {
	var content []byte
	header, err := c.header()
	if err == nil && body != nil {
		header.Set("Content-Type", "application/json")
		content, err = json.Marshal(body)
	}
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, method, c.url+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return cmp.Or[error](ctx.Err(), c.noAnswer(errors.Unwrap(err)))
	}
	defer response.Body.Close()
	content, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	switch {
	case err != nil:
		return c.noAnswer(err)
	case response.StatusCode >= http.StatusMultipleChoices || answer != nil && json.Unmarshal(content, answer) != nil:
		return c.badAnswer(method+" "+path, response.StatusCode, content)
	}
	return nil
}
