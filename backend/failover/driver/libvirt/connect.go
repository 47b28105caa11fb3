package libvirt

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"holdfast/backend/failover/driver"
)

// hypervisor is the driver.
type hypervisor struct {
	target
	// address names the hypervisor in messages.
	address  string
	settings driver.Settings
}

// methodsOf lists the auth methods that each transport takes.
var methodsOf = map[string][]string{
	overSocket: {driver.NoAuth.Name},
	overTLS:    {driver.MTLS.Name, driver.NoAuth.Name},
	overSSH:    {sshKey.Name, driver.Password.Name},
}

var usualPorts = map[string]string{overTLS: "16514", overSSH: "22"}

func open(settings driver.Settings) (driver.Driver, error) {
	to, err := parseURI(settings.Connection["uri"])
	if err != nil {
		return nil, err
	}
	if methods := methodsOf[to.transport]; !slices.Contains(methods, settings.AuthMethod) {
		return nil, fmt.Errorf("the transport %s takes the auth method %s", to.transport, strings.Join(methods, " or "))
	}
	h := hypervisor{target: to, address: to.sockets[0], settings: settings}
	if to.host != "" {
		h.address = net.JoinHostPort(to.host, cmp.Or(to.port, usualPorts[to.transport]))
	}
	return h, nil
}

// with runs some work on a connection of its own, which it closes at the deadline. The library has no deadlines.
func (h hypervisor) with(ctx context.Context, work func(*libvirt.Libvirt) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := h.dial(ctx)
	if err != nil {
		return err
	}
	client := libvirt.NewWithDialer(&framed{Conn: conn, input: bufio.NewReader(conn)})
	err = client.ConnectToURI(libvirt.ConnectURI(h.name))
	refusal, isRefusal := errors.AsType[libvirt.Error](err)
	switch {
	case isRefusal && isAboutAccess(refusal):
		return driver.Denied("%s answered: %v", h.address, err)
	case isRefusal:
		return fmt.Errorf("%s answered: %w", h.address, err)
	case err != nil:
		return driver.Unreachable(h.address, cmp.Or(ctx.Err(), errors.New("it does not answer as libvirt does")))
	}
	err = work(client)
	if _, isBroken := errors.AsType[*net.OpError](err); err != nil && (isBroken || isCutOff(ctx, err)) {
		return driver.Unanswered(h.address, ctx.Err())
	}
	_ = client.ConnectClose() // or else the daemon logs an error
	return err
}

func isAboutAccess(refusal libvirt.Error) bool {
	codes := []libvirt.ErrorNumber{
		libvirt.ErrAuthFailed, libvirt.ErrAuthUnavailable, libvirt.ErrAccessDenied, libvirt.ErrOperationDenied,
	}
	return slices.Contains(codes, libvirt.ErrorNumber(refusal.Code))
}

func isCutOff(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, libvirt.ErrInterrupted) || errors.Is(err, io.EOF)
}

// dial returns a connection to the daemon, which ends with the context.
func (h hypervisor) dial(ctx context.Context) (net.Conn, error) {
	if h.transport == overSocket {
		return h.firstSocket(func(socket string) (net.Conn, error) { return dialUntilDone(ctx, "unix", socket) })
	}
	conn, err := dialUntilDone(ctx, "tcp", h.address)
	if err != nil {
		return nil, driver.Unreachable(h.address, err)
	}
	if h.transport == overSSH {
		return h.tunnel(ctx, conn)
	}
	return h.secure(ctx, conn)
}

func dialUntilDone(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (h hypervisor) firstSocket(dial func(socket string) (net.Conn, error)) (net.Conn, error) {
	var failure error
	for _, socket := range h.sockets {
		conn, err := dial(socket)
		if err == nil {
			return conn, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, driver.Unreachable(h.sockets[0], failure)
}

func (h hypervisor) secure(ctx context.Context, plain net.Conn) (net.Conn, error) {
	config, err := h.settings.TLS()
	if err != nil {
		return nil, err
	}
	config.ServerName = h.host
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, driver.Unreachable(h.address, cmp.Or(ctx.Err(), err))
	}
	// The daemon sends a one once it has accepted the client's certificate.
	verdict := make([]byte, 1)
	_, err = io.ReadFull(conn, verdict)
	if ctx.Err() != nil {
		return nil, driver.Unreachable(h.address, ctx.Err())
	}
	if err != nil || verdict[0] != 1 {
		return nil, driver.Denied("%s does not accept this client's certificate", h.address)
	}
	return conn, nil
}

// framed ends a connection whose peer is not libvirt. The library would believe any length that it read.
type framed struct {
	net.Conn
	input *bufio.Reader
	// left is how much of the present message is still to be read.
	left int
}

// The bounds of a message in libvirt's protocol.
const (
	shortestMessage = 28
	longestMessage  = 32<<20 + 4
)

func (f *framed) Dial() (net.Conn, error) { return f, nil }

func (f *framed) Read(into []byte) (int, error) {
	if f.left == 0 {
		head, err := f.input.Peek(4)
		if err != nil {
			return 0, io.EOF // the library would try again for ever after a timeout
		}
		length := int(binary.BigEndian.Uint32(head))
		if length < shortestMessage || length > longestMessage {
			return 0, io.EOF
		}
		f.left = length
	}
	n, err := f.input.Read(into[:min(len(into), f.left)])
	f.left -= n
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}
