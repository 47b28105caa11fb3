package cluster

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"

	"holdfast/backend/core/store"
)

// trustedAuthorities keeps the CA of each cluster key that this node holds, and knows which let each caller in.
type trustedAuthorities struct {
	mu    sync.Mutex
	byKey map[string]*authority
	// callers holds the root of each inbound connection's certificate.
	callers sync.Map
}

// authorities returns the CA of the current cluster key, and the roots of all that this node holds.
func (c *Cluster) authorities() (current *authority, roots []*x509.Certificate, err error) {
	c.trusted.mu.Lock()
	defer c.trusted.mu.Unlock()
	held, currentKey, err := c.store.ClusterKeys()
	if err != nil {
		return nil, nil, err
	}
	byKey := map[string]*authority{}
	for _, key := range held {
		derived := c.trusted.byKey[string(key)]
		if derived == nil {
			derived, err = newAuthority(key, c.membership, c.Name())
			if err != nil {
				return nil, nil, err
			}
		}
		byKey[string(key)] = derived
		roots = append(roots, derived.root)
	}
	c.trusted.byKey = byKey
	return byKey[string(currentKey)], roots, nil
}

// tlsSettings is for one connection, as the keys may have changed by the next.
func (c *Cluster) tlsSettings(protocols ...string) (*tls.Config, error) {
	current, roots, err := c.authorities()
	if err != nil {
		return nil, err
	}
	settings := current.settings(protocols...)
	for _, root := range roots {
		settings.RootCAs.AddCert(root) // ClientCAs is the same pool
	}
	return settings, nil
}

// inboundConn is a connection that is among the callers for as long as it is open.
type inboundConn struct {
	net.Conn
	callers *sync.Map
}

func (i *inboundConn) Close() error {
	i.callers.Delete(i)
	return i.Conn.Close()
}

// noteCaller remembers which CA let a connection in. That CA's key may have been dropped during the handshake.
func (c *Cluster) noteCaller(conn *inboundConn, state tls.ConnectionState) {
	if len(state.VerifiedChains) > 0 {
		chain := state.VerifiedChains[0]
		c.trusted.callers.Store(conn, chain[len(chain)-1])
		c.cutUntrusted(store.Change{})
	}
}

// cutUntrusted closes the connections that a dropped key let in, as whoever stole it could keep one open.
func (c *Cluster) cutUntrusted(store.Change) {
	_, roots, err := c.authorities()
	if err != nil {
		return
	}
	for conn, root := range c.trusted.callers.Range {
		isRoot := func(held *x509.Certificate) bool { return bytes.Equal(held.Raw, root.(*x509.Certificate).Raw) }
		if !slices.ContainsFunc(roots, isRoot) {
			_ = conn.(*inboundConn).Close() // it is being dropped
		}
	}
}
