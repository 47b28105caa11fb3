package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"regexp"
	"strconv"
)

var (
	// ErrNotFound means that the engine has no such container, image or network.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a name is taken, or that the engine is busy with the same object.
	ErrConflict = errors.New("conflict")
)

// refusal is an error that the engine answered with.
type refusal struct {
	doing, reason string
	kind          error
}

func (r *refusal) Error() string { return r.doing + ": " + r.reason }
func (r *refusal) Unwrap() error { return r.kind }

// Cause is why an engine cannot be used.
type Cause int

// The causes, each with a remedy of its own.
const (
	NoSocket Cause = iota
	NoPermission
	NotRunning
	NotAnswering
)

var causeMessages = map[Cause]string{
	NoSocket: "there is no Docker socket at %s; install and start Docker, or name its socket with --docker-host",
	NoPermission: "this user may not open the Docker socket at %s; " +
		"add the user to the socket's group (usually docker), then restart Holdfast",
	NotRunning: "the Docker engine at %s is not running; start it, for example with systemctl start docker",
	NotAnswering: "the Docker engine at %s accepts connections but does not answer; " +
		"read its log, and restart it if it hangs",
}

// UnavailableError means that a request did not reach a working engine.
type UnavailableError struct {
	Host  string
	Cause Cause
}

func (u *UnavailableError) Error() string { return fmt.Sprintf(causeMessages[u.Cause], u.Host) }

// IsAway reports whether err is an *UnavailableError.
func IsAway(err error) bool {
	_, away := errors.AsType[*UnavailableError](err)
	return away
}

// diagnose dials the engine to learn why a request failed: the Docker client reports a missing
// socket and a dead engine in the same words.
func (e *Engine) diagnose(ctx context.Context) error {
	dialer := net.Dialer{Timeout: pingTimeout}
	conn, err := dialer.DialContext(ctx, e.network, e.address)
	if err == nil {
		defer conn.Close()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &UnavailableError{Host: e.host, Cause: causeOf(err)}
}

func causeOf(dialErr error) Cause {
	switch {
	case dialErr == nil:
		return NotAnswering
	case errors.Is(dialErr, fs.ErrNotExist):
		return NoSocket
	case errors.Is(dialErr, fs.ErrPermission):
		return NoPermission
	default:
		return NotRunning
	}
}

// PortTakenError means that a container could not start because a host port is in use.
type PortTakenError struct {
	Port int
}

func (p *PortTakenError) Error() string {
	return fmt.Sprintf("host port %d is taken; stop what listens on it (ss -ltnp shows that)", p.Port)
}

// The engine has no error code for a taken port. Its words depend on its version and on who holds
// the port, but the host's address always comes first.
var takenPortPattern = regexp.MustCompile(
	`(?:\d+\.\d+\.\d+\.\d+|\]|::):(\d+)\b.*(?:port is already allocated|address already in use)`)

func takenPort(message string) (int, bool) {
	match := takenPortPattern.FindStringSubmatch(message)
	if match == nil {
		return 0, false
	}
	port, err := strconv.Atoi(match[1])
	return port, err == nil
}
