// Package trust decides which servers a node or a command believes.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// TLS returns settings that trust the certificates in some PEM text or, if that is empty, the system's.
func TLS(authorities string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities == "" {
		return config, nil
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
		return nil, errors.New("holds no certificate; give the CA in PEM, from its BEGIN CERTIFICATE line on")
	}
	return config, nil
}

// Client returns a client that follows no redirect, as that could carry a secret elsewhere.
func Client(config *tls.Config, timeout time.Duration) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	// Short, so that a client with several nodes soon tries the next.
	transport.DialContext = (&net.Dialer{Timeout: 3 * time.Second}).DialContext
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// IsLoopback reports whether a host's name or address never leads off this machine.
func IsLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host) // a name gives the zero address, which is not loopback
	return addr.IsLoopback() || host == "localhost"
}

// CheckPrivateURL refuses a URL at which a secret would cross a network in the clear.
func CheckPrivateURL(text string) error {
	parsed, err := url.Parse(text)
	wellFormed := err == nil && parsed.Hostname() != "" && parsed.User == nil
	private := wellFormed && (parsed.Scheme == "https" || parsed.Scheme == "http" && IsLoopback(parsed.Hostname()))
	if !private {
		return errors.New("must be a URL that starts with https://, or with http:// on loopback")
	}
	return nil
}
