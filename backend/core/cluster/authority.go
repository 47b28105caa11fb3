package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"strconv"
	"sync"
	"time"
)

const (
	// serverName is in every node's certificate. The subject says which node it is.
	serverName = "node.holdfast.invalid"
	// certificateSpan is how far a certificate reaches into both past and future,
	// so that no likely clock error splits the cluster.
	certificateSpan = 30 * 24 * time.Hour
	renewAfter      = 24 * time.Hour
)

// authority is the cluster's CA. Each node derives it from the cluster key, so a
// certificate is renewed with no quorum, and a node that was off for a year needs no help.
type authority struct {
	root *x509.Certificate
	key  ed25519.PrivateKey
	self pkix.Name
	now  func() time.Time

	mu      sync.Mutex
	current *tls.Certificate
}

func newAuthority(clusterKey []byte, held membership, node string) (*authority, error) {
	seed, err := hkdf.Key(sha256.New, clusterKey, []byte(held.Cluster), "holdfast cluster authority", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	a := &authority{
		key:  ed25519.NewKeyFromSeed(seed),
		self: pkix.Name{CommonName: node, SerialNumber: strconv.FormatUint(held.Joined, 10)},
		now:  time.Now,
	}
	root := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: authorityName(held)},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a.root, err = a.sign(root, root, a.key.Public())
	return a, err
}

func authorityName(held membership) string { return "Holdfast cluster " + held.Cluster }

func (a *authority) sign(wanted, parent *x509.Certificate, public any) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, wanted, parent, public, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// certificate returns this node's. Its key is never written down.
func (a *authority) certificate() (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if a.current != nil && now.Sub(a.current.Leaf.NotBefore.Add(certificateSpan)).Abs() < renewAfter {
		return a.current, nil
	}
	public, private, _ := ed25519.GenerateKey(nil) // the system's source does not fail
	leaf, err := a.sign(&x509.Certificate{
		Subject:     a.self,
		DNSNames:    []string{serverName},
		NotBefore:   now.Add(-certificateSpan),
		NotAfter:    now.Add(certificateSpan),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a.root, public)
	if err != nil {
		return nil, err
	}
	a.current = &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: private, Leaf: leaf}
	return a.current, nil
}

// trusting returns settings that accept the root's certificates, and no others.
func trusting(root *x509.Certificate, protocols ...string) *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(root)
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    pool,
		ClientCAs:  pool,
		ServerName: serverName,
		NextProtos: protocols,
	}
}

// settings serves both ends. A client without a certificate gets as far as asking to join.
func (a *authority) settings(protocols ...string) *tls.Config {
	settings := trusting(a.root, protocols...)
	settings.ClientAuth = tls.VerifyClientCertIfGiven
	settings.SessionTicketsDisabled = true
	settings.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificate() }
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return a.certificate() }
	return settings
}

// peer is who is at the other end of a connection.
type peer struct {
	name   string
	joined uint64
}

func peerOf(state *tls.ConnectionState) peer {
	if len(state.PeerCertificates) == 0 {
		return peer{}
	}
	subject := state.PeerCertificates[0].Subject
	joined, _ := strconv.ParseUint(subject.SerialNumber, 10, 64) // the cluster itself wrote and signed it
	return peer{subject.CommonName, joined}
}
