package trust

import (
	"crypto/x509"
	"time"
)

// RenewalNotice is how long before its end a certificate is due for renewal. One that is meant to be short-lived is
// not late until a quarter of its life is left.
func RenewalNotice(certificate *x509.Certificate) time.Duration {
	return min(21*24*time.Hour, certificate.NotAfter.Sub(certificate.NotBefore)/4)
}
