package haproxy

import (
	"context"
	"crypto/tls"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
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

// ask sends one line. HAProxy answers, and hangs up.
func (p proxy) ask(ctx context.Context, line string) (string, error) {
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
	answer, errRead := io.ReadAll(io.LimitReader(conn, largestAnswer))
	if alert, _ := errors.AsType[*net.OpError](errRead); alert != nil && alert.Op == "remote error" {
		return "", driver.Denied("%s ended the handshake: %v", p.address, alert.Err)
	}
	if err != nil || errRead != nil || len(answer) == 0 { // HAProxy always sends at least an empty line
		return "", driver.Unanswered(p.address, errRead)
	}
	return strings.TrimSpace(string(answer)), nil
}

// order sends commands that say nothing when they work. There are no status codes: any text is a failure.
func (p proxy) order(ctx context.Context, commands ...string) error {
	said, err := p.ask(ctx, strings.Join(commands, "; "))
	if said != "" {
		return fmt.Errorf("%s answered: %s", p.address, said)
	}
	return err
}

type server struct {
	backend, name, status string
	inMaintenance         bool
	weight, sessions      int
}

func (s server) String() string { return s.backend + "/" + s.name }

const everyBackend = "-1"

var wholeName = regexp.MustCompile(`^[\w.:-]+$`)

func (p proxy) servers(ctx context.Context, backend string) ([]server, error) {
	said, err := p.ask(ctx, "show stat "+backend+" 4 -1")
	if err != nil {
		return nil, err
	}
	all, ok := serversIn(said, backend)
	if !ok {
		return nil, fmt.Errorf("%s answered: %s", p.address, said)
	}
	return all, nil
}

// serversIn refuses an answer about another backend: HAProxy takes a name that it does not know for a number.
func serversIn(said, backend string) (all []server, ok bool) {
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(said, "# "))).ReadAll()
	if err != nil || len(rows) == 0 {
		return nil, false
	}
	for _, column := range []string{"pxname", "svname", "status", "uweight", "scur"} {
		if !slices.Contains(rows[0], column) {
			return nil, false
		}
	}
	for _, row := range rows[1:] {
		cell := func(name string) string { return row[slices.Index(rows[0], name)] }
		s := server{backend: cell("pxname"), name: cell("svname"), status: cell("status")}
		s.inMaintenance = s.status == "MAINT"
		weight, errWeight := strconv.ParseUint(cell("uweight"), 10, 31) // "weight" stands still in maintenance
		sessions, errSessions := strconv.ParseUint(cell("scur"), 10, 31)
		isAskedFor := s.backend == backend || backend == everyBackend
		if errWeight != nil || errSessions != nil || !wholeName.MatchString(s.name) || !isAskedFor {
			return nil, false
		}
		s.weight, s.sessions = int(weight), int(sessions)
		all = append(all, s)
	}
	return all, true
}
