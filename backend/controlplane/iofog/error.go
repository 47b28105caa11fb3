package iofog

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"holdfast/backend/wire"
)

// Error is a call that failed.
type Error struct {
	Connection wire.FogConnection
	// Status is the answer's, or 0. Foreign is set if the answer was not the Controller's JSON.
	Status  int
	Foreign bool
	message string
}

func (e *Error) Error() string { return e.message }

// StatusOf returns the status of the answer that err is about, or 0.
func StatusOf(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Status
	}
	return 0
}

func (c *Client) noAnswer(cause error) *Error {
	failure := &Error{Connection: wire.FogUntrusted}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](cause)
	network, isNetwork := errors.AsType[*net.OpError](cause)
	switch {
	case unverified:
		failure.message = fmt.Sprintf(
			"the certificate of the Controller at %s is not trusted (%v); give its authority to holdfast config cert", c.url,
			cause)
	case errors.Is(cause, http.ErrSchemeMismatch) || isNetwork && network.Op == "remote error":
		failure.message = fmt.Sprintf(
			"TLS with the Controller at %s failed (%v); check that the URL's scheme is the one it serves", c.url, cause)
	default:
		if isNetwork {
			cause = network.Err // without the local port, which differs each time
		}
		failure.Connection = wire.FogUnreachable
		failure.message = fmt.Sprintf("the Controller at %s cannot be reached (%v)", c.url, cause)
	}
	return failure
}

const longestReason = 300

func (c *Client) badAnswer(call string, status int, content []byte) *Error {
	var answer struct{ Message string }
	failure := &Error{
		Connection: wire.FogFaulty,
		Status:     status,
		Foreign:    json.Unmarshal(content, &answer) != nil || status < http.StatusMultipleChoices,
	}
	switch status {
	case http.StatusUnauthorized:
		failure.Connection = wire.FogRefused
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		failure.Connection = wire.FogUnreachable
	}
	reason := []rune(strings.Join(strings.Fields(answer.Message), " "))
	failure.message = fmt.Sprintf("the Controller at %s answered %s with %d", c.url, call, status)
	if failure.Foreign {
		failure.message += ", and not in the form of its API"
	} else if len(reason) > 0 {
		failure.message += ": " + string(reason[:min(len(reason), longestReason)])
	}
	return failure
}

// withoutReason drops what the Controller said, for a call whose secrets it might repeat.
func withoutReason(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Status != 0 {
		failure.message, _, _ = strings.Cut(failure.message, ": ")
	}
	return err
}
