package spec

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/base/secret"
	"holdfast/backend/base/trust"
)

func isPEM(text string) bool { return strings.Contains(text, "-----BEGIN ") }

// pemOf returns the file that a field holds, as it is or in base64.
func pemOf(value secret.Value) ([]byte, error) {
	if isPEM(value.Reveal()) {
		return []byte(value.Reveal()), nil
	}
	return base64.StdEncoding.DecodeString(strings.TrimSpace(value.Reveal()))
}

// readPEM returns nil for a field whose value is not known yet, or is refused.
func readPEM(r Remarks, path string, value secret.Value) []byte {
	if !isKnown(value) {
		return nil
	}
	file, err := pemOf(value)
	if err != nil {
		r.Problem(path, "is not base64; encode the PEM file with base64 -w0")
		return nil
	}
	return file
}

// firstCertificate returns nil unless a PEM file has certificates, and all of them can be read.
func firstCertificate(file []byte) (first *x509.Certificate) {
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil
		}
		if first == nil {
			first = certificate
		}
	}
	return first
}

const noCertificate = "holds no certificate; give a PEM file with -----BEGIN CERTIFICATE----- in it"

func checkAuthority(r Remarks, path string, value secret.Value) {
	if file := readPEM(r, path, value); file != nil && firstCertificate(file) == nil {
		r.Problem(path, noCertificate)
	}
}

// place is where a file comes from: a field, and for a folder the file's name and a space.
type place struct{ path, name string }

// checkPair checks the certificate that the Controller is to serve. A file that is nil is not known.
func checkPair(r Remarks, certAt, keyAt place, cert, key []byte) {
	if cert == nil {
		return
	}
	certificate := firstCertificate(cert)
	if certificate == nil {
		r.Problem(certAt.path, "%s%s", certAt.name, noCertificate)
		return
	}
	if warning := CertificateWarning(certificate, time.Now()); warning != "" {
		r.Warn(certAt.path, "%s", warning)
	}
	if key == nil {
		return
	}
	if _, err := tls.X509KeyPair(cert, key); err != nil {
		r.Problem(keyAt.path, "%sis not the key of this certificate; give that key, as a PEM file with no passphrase",
			keyAt.name)
	}
}

// CertificateWarning says that the Controller's certificate is due for renewal, or returns "".
func CertificateWarning(certificate *x509.Certificate, now time.Time) string {
	verb := "expires"
	switch left := certificate.NotAfter.Sub(now); {
	case left < 0:
		verb = "expired"
	case left >= trust.RenewalNotice(certificate):
		return ""
	}
	return fmt.Sprintf("the Controller's certificate %s at %s; give spec.tls a new one, "+
		"then apply the manifest or run holdfast controlplane restart", verb, certificate.NotAfter.Format(time.RFC3339))
}
