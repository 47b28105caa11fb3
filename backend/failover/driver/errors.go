package driver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

var (
	// ErrUnanswered marks a call that may have reached its target, and got no answer.
	ErrUnanswered = errors.New("no answer")
	// ErrUnreachable marks a call that did not get to its target.
	ErrUnreachable = errors.New("cannot reach")
	// ErrDenied marks a call whose credentials were not accepted.
	ErrDenied = errors.New("check its auth and its secret")
	// ErrNoDiscovery means that a controller cannot list its resources.
	ErrNoDiscovery = errors.New("it cannot list its resources")
)

// Unreachable is the error of a connection that could not be made.
func Unreachable(address string, cause error) error {
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](cause); is {
		return fmt.Errorf("the certificate of %s is not trusted: %w; give its CA in connection.ca", address, untrusted.Err)
	}
	if isLate(cause) {
		return fmt.Errorf("%w %s in time; check the address", ErrUnreachable, address)
	}
	// The bare cause: the whole names the local port, so no two failures would read the same.
	if errno, is := errors.AsType[syscall.Errno](cause); is {
		cause = errno
	} else if lookup, is := errors.AsType[*net.DNSError](cause); is {
		cause = errors.New(lookup.Err)
	}
	return fmt.Errorf("%w %s: %w; check the address", ErrUnreachable, address, cause)
}

// Unanswered is the error of a call that was sent.
func Unanswered(address string, cause error) error {
	if isLate(cause) {
		return fmt.Errorf("%w from %s in time", ErrUnanswered, address)
	}
	return fmt.Errorf("%w from %s: the connection broke", ErrUnanswered, address)
}

// Denied is the error of a target that was reached, and said no.
func Denied(format string, args ...any) error {
	return fmt.Errorf("%s (%w)", fmt.Sprintf(format, args...), ErrDenied)
}

// Unsupported is the error of an action that the capability does not have.
func Unsupported(call Call) error {
	return fmt.Errorf("capability %s has no action %s", call.Capability, call.Action)
}

func isLate(err error) bool { return errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) }
