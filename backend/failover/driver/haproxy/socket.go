package haproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"holdfast/backend/failover/driver"
)

type proxy struct {
	address string
	dial    func(ctx context.Context) (net.Conn, error)
}

func open(settings driver.Settings) (driver.Driver, error) {
	secure, err := settings.TLS()
	if err != nil {
		return nil, err
	}
	address := settings.Connection["address"]
	usesTLS := settings.Connection["tls"] == "true" || settings.Connection[driver.CA.Name] != "" ||
		settings.AuthMethod == driver.MTLS.Name
	dial := func(ctx context.Context) (net.Conn, error) {
		if socket, local := strings.CutPrefix(address, "unix://"); local {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
		if usesTLS {
			return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	return proxy{address, dial}, nil
}

const largestAnswer = 16 << 20

// exchange sends one line. HAProxy answers, and hangs up; a master socket only once it has read the end of the input.
func (p proxy) exchange(ctx context.Context, line string) (string, error) {
	conn, err := p.dial(ctx)
	if err != nil {
		return "", driver.Unreachable(p.address, err)
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	err = conn.SetDeadline(deadline)
	if err == nil {
		_, err = io.WriteString(conn, line+"\n")
	}
	if halves, can := conn.(interface{ CloseWrite() error }); can {
		_ = halves.CloseWrite() // a stats socket may have hung up already
	}
	answer, errRead := io.ReadAll(io.LimitReader(conn, largestAnswer))
	if alert, _ := errors.AsType[*net.OpError](errRead); alert != nil && alert.Op == "remote error" {
		return "", driver.Denied("%s ended the handshake: %v", p.address, alert.Err)
	}
	if err != nil || errRead != nil || len(answer) == 0 { // HAProxy always sends at least an empty line
		return "", driver.Unanswered(p.address, errRead)
	}
	return strings.TrimSpace(string(answer)), nil
}

// process is one of HAProxy's processes.
type process struct {
	proxy
	// pid is empty for the one behind a stats socket.
	pid string
	// older lists the pids of the workers that a master socket knows besides.
	older []string
}

var workerLine = regexp.MustCompile(`(?m)^(\d+) +worker `)

// find returns the process that takes new connections.
func (p proxy) find(ctx context.Context) (process, error) {
	said, err := p.exchange(ctx, "show proc")
	if err != nil || !strings.HasPrefix(said, "#<PID>") {
		return process{proxy: p}, err
	}
	current, _, _ := strings.Cut(said, "# old workers")
	if !workerLine.MatchString(current) {
		return process{}, fmt.Errorf("the HAProxy at %s has no worker; read its log", p.address)
	}
	var pids []string
	for _, match := range workerLine.FindAllStringSubmatch(said, -1) {
		pids = append(pids, match[1])
	}
	return process{proxy: p, pid: pids[0], older: pids[1:]}, nil
}

func (p process) ask(ctx context.Context, commands ...string) (string, error) {
	prefix := ""
	if p.pid != "" {
		prefix = "@!" + p.pid + " "
	}
	return p.exchange(ctx, prefix+strings.Join(commands, "; "+prefix))
}

// order sends commands that say nothing when they work. There are no status codes: any text is a failure.
func (p process) order(ctx context.Context, commands ...string) error {
	said, err := p.ask(ctx, commands...)
	if said != "" {
		return p.unexpected(said)
	}
	return err
}

func (p proxy) unexpected(said string) error { return fmt.Errorf("%s answered: %s", p.address, said) }
