package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
)

// One port carries Raft and the calls between nodes. The TLS handshake says which.
const (
	raftProtocol = "holdfast-raft"
	callProtocol = "http/1.1"
)

// port is the cluster port.
type port struct {
	listener    net.Listener
	transport   *raft.NetworkTransport
	raft, calls *protocolListener
	server      *http.Server
	// clients holds an *http.Client for each peer, by its name.
	clients sync.Map
}

func (c *Cluster) listen(ctx context.Context) error {
	if c.config.Listen == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --cluster-listen", err)
	}
	name := nodeAddress(c.Name())
	c.port = &port{listener: listener, raft: newProtocolListener(name), calls: newProtocolListener(name)}
	c.port.server = &http.Server{
		Handler:           http.HandlerFunc(c.answer),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
	}
	bound := listener.Addr().(*net.TCPAddr)
	if c.config.Advertise == "" && bound.IP.IsUnspecified() {
		return fault.New(fault.InvalidArgument,
			"--cluster-listen %s names no one address; say with --cluster-advertise where peers reach it", c.config.Listen)
	}
	c.config.Advertise = cmp.Or(c.config.Advertise, listener.Addr().String())
	return nil
}

func (p *port) close() {
	_, _ = p.listener.Close(), p.server.Close()
	p.closeIdle()
}

func (p *port) closeIdle() {
	p.clients.Range(func(_, client any) bool {
		client.(*http.Client).CloseIdleConnections()
		return true
	})
}

func (c *Cluster) accept() {
	for {
		conn, err := c.port.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(c.pingInterval()) // such as too many open files
			continue
		}
		go c.route(&inboundConn{c.endingWithNode(conn), &c.trusted.callers})
	}
}

func (c *Cluster) route(plain *inboundConn) {
	settings, err := c.tlsSettings(raftProtocol, callProtocol)
	if err != nil {
		_ = plain.Close() // it is being dropped
		return
	}
	conn := tls.Server(plain, settings)
	ctx, cancel := context.WithTimeout(c.life, c.exchangeTimeout())
	defer cancel()
	err = conn.HandshakeContext(ctx)
	state := conn.ConnectionState()
	c.noteCaller(plain, state)
	switch {
	case err == nil && state.NegotiatedProtocol != raftProtocol:
		c.port.calls.offer(conn)
	case err == nil && c.isCurrent(ctx, peerOf(&state)):
		c.port.raft.offer(conn)
	default:
		_ = conn.Close() // it is being dropped
	}
}

// isCurrent refuses a stranger, and a node whose name has since gone to another.
// One that is unknown may have joined while this node was away.
func (c *Cluster) isCurrent(ctx context.Context, p peer) bool {
	known := c.member(ctx, p.name)
	return p.name != "" && (known == nil || p.joined >= known.Joined)
}

// exchangeTimeout bounds a handshake, and one exchange of Raft's.
func (c *Cluster) exchangeTimeout() time.Duration { return 3 * c.config.Timeout }

func (c *Cluster) dial(ctx context.Context, node, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.exchangeTimeout())
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	settings, err := c.tlsSettings(protocol)
	if err != nil {
		return nil, err
	}
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", c.addressOf(ctx, node))
	if err != nil {
		return nil, err
	}
	conn := tls.Client(c.endingWithNode(plain), settings)
	err = conn.HandshakeContext(ctx)
	if err == nil {
		found := peerOf(new(conn.ConnectionState()))
		if found.name != node || !c.isCurrent(ctx, found) {
			err = fmt.Errorf("another node has the address of %s", node)
		}
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// addressOf prefers what a node has said itself: one that has moved needs quorum to record that,
// and quorum may need it.
func (c *Cluster) addressOf(ctx context.Context, node string) string {
	address := c.peers.get(node).address
	known := c.member(ctx, node)
	if address == "" && known != nil {
		address = known.Address
	}
	return cmp.Or(address, c.membership.Peers[node])
}

// closingConn is a connection that closes when the node stops, so that no stop waits for a silent peer.
type closingConn struct {
	net.Conn
	spare func() bool
}

func (c *Cluster) endingWithNode(conn net.Conn) net.Conn {
	return closingConn{conn, context.AfterFunc(c.life, func() { _ = conn.Close() })} // it may be closed already
}

func (m closingConn) Close() error {
	m.spare()
	return m.Conn.Close()
}

// protocolListener is a listener for the connections of one protocol.
type protocolListener struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newProtocolListener(address net.Addr) *protocolListener {
	return &protocolListener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (i *protocolListener) offer(conn net.Conn) {
	select {
	case i.conns <- conn:
	case <-i.closed:
		_ = conn.Close() // nobody is left to take it
	}
}

func (i *protocolListener) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

func (i *protocolListener) Close() error {
	i.once.Do(func() { close(i.closed) })
	return nil
}

func (i *protocolListener) Addr() net.Addr { return i.address }

// nodeAddress is a node's name. Raft knows no other address, so a node can move without a change of membership.
type nodeAddress string

func (nodeAddress) Network() string  { return "node" }
func (a nodeAddress) String() string { return string(a) }
