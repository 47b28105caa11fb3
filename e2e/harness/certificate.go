package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is a certificate for 127.0.0.1 that is its own CA, in PEM and in files.
type Certificate struct {
	Cert, Key         string
	CertFile, KeyFile string
	Pair              tls.Certificate
}

// NewCertificate writes tls.crt and tls.key into a folder.
func NewCertificate(t testing.TB, dir, name string) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 2, 0),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	c := Certificate{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	c.CertFile = WriteFile(t, dir, "tls.crt", c.Cert)
	c.KeyFile = WriteFile(t, dir, "tls.key", c.Key)
	c.Pair, err = tls.X509KeyPair([]byte(c.Cert), []byte(c.Key))
	require.NoError(t, err)
	return c
}

// Pool trusts the certificate alone.
func (c Certificate) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.Pair.Leaf)
	return pool
}

// WriteFile writes a file below a folder, and returns its path.
func WriteFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// FreeAddress returns a loopback address that nothing listens on just now.
// Its port is below those that the system hands out, and is even: Vault also takes the one after its own.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		port := 10000 + 2*(int(lastPort.Add(1)+int64(os.Getpid())*211)%10000)
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err == nil {
			require.NoError(t, listener.Close())
			return listener.Addr().String()
		}
	}
}

var lastPort atomic.Int64
