package trust

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
)

// Certificate is a certificate and its key, from files that may change.
type Certificate struct {
	certFile, keyFile string
	// report hears of each new certificate, and of each change that could not be loaded.
	report func(*tls.Certificate, error)

	mu      sync.Mutex
	current *tls.Certificate
	loaded  string // the files' content at the last try
}

// LoadCertificate reads the files for the first time.
func LoadCertificate(certFile, keyFile string, report func(*tls.Certificate, error)) (*Certificate, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	c := &Certificate{certFile: certFile, keyFile: keyFile, report: report, current: &first}
	c.Current()
	return c, nil
}

// Current reads the files again, which costs little beside a handshake. While they do not
// make a pair, as between the writing of one and the other, it keeps the last that did.
func (c *Certificate) Current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	cert, _ := os.ReadFile(c.certFile) // a missing file makes no pair
	key, _ := os.ReadFile(c.keyFile)   // nor does a missing key
	if content := string(cert) + string(key); content != c.loaded {
		c.loaded = content
		if pair, err := tls.X509KeyPair(cert, key); err != nil {
			c.report(nil, fmt.Errorf("%s and %s: %w", c.certFile, c.keyFile, err))
		} else {
			c.current = &pair
			c.report(c.current, nil)
		}
	}
	return c.current
}

// ServerConfig returns settings that serve whichever certificate is current.
func (c *Certificate) ServerConfig() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Current(), nil },
	}
}
