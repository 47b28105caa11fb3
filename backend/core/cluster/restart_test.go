package cluster_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
)

func TestASnapshotHoldsNoMoreThanItsIndexWhileARestartedNodeReplaysItsLog(t *testing.T) {
	nodes := grow(t, 3)
	var writers sync.WaitGroup
	for writer := range 20 {
		writers.Go(func() {
			for n := range 20 {
				isStored := func() bool { return write(t, nodes[0], fmt.Sprint(writer, "-", n)) == nil }
				assert.Eventually(t, isStored, time.Minute, time.Millisecond) // the load may bring an election
			}
		})
	}
	writers.Wait()
	catchUp(t, nodes[2])
	nodes[2].Stop()

	node := restart(t, nodes[2])
	for deadline := time.Now().Add(time.Minute); node.Cluster.Snapshot() != nil; { // no pause, as the replay is short
		require.True(t, time.Now().Before(deadline), "no snapshot can be taken")
	}
	claimed, held, err := node.Cluster.NewestSnapshot()
	require.NoError(t, err)
	assert.LessOrEqual(t, held, claimed)
}

// host stands before a node's cluster port. Once it has lost its power, it says nothing on the connections from
// before, and resets each when something is sent on it.
type host struct {
	net.Listener
	node string
	// boots counts the power cuts. Of the connections from before one, ended are over, and lost were used.
	boots, ended, lost atomic.Int64
}

func startHost(t *testing.T) *host {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	// The same port at another address of loopback, which the system gives to nobody else meanwhile.
	h := &host{Listener: listener, node: fmt.Sprint("127.0.0.2:", listener.Addr().(*net.TCPAddr).Port)}
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go h.pass(caller)
		}
	}()
	return h
}

func (h *host) pass(caller net.Conn) {
	defer caller.Close()
	boot := h.boots.Load()
	node, err := net.Dial("tcp", h.node)
	if err != nil {
		return
	}
	defer node.Close()
	// relay reports whether the power was cut.
	relay := func(to, from net.Conn) bool {
		for buffer := make([]byte, 32<<10); ; {
			size, err := from.Read(buffer)
			cut := h.boots.Load() != boot
			if cut && from == caller && size > 100 { // more than the goodbye of TLS
				h.lost.Add(1)
			}
			if cut || err != nil {
				return cut
			}
			_, _ = to.Write(buffer[:size])
		}
	}
	go func() {
		if !relay(caller, node) {
			_ = caller.Close()
		}
	}()
	if relay(node, caller) {
		h.ended.Add(1)
	}
}

func TestNoCallIsLostOnAConnectionFromBeforeAPeersPowerCut(t *testing.T) {
	const calls = 16
	caller, h := grow(t, 1)[0], startHost(t)
	text := invite(t, caller, time.Hour)
	config := cluster.Config{
		Dir: t.TempDir(), Name: "peer", Site: "peer", Listen: h.node, Advertise: h.Addr().String(), Timeout: timeout,
		Invite: func() (string, error) { return text, nil },
	}
	// The peer answers only once all the calls have come, so that each takes a connection of its own.
	callAtOnce := func(peer *clustertest.Node) {
		var came, callers sync.WaitGroup
		came.Add(calls)
		cluster.Handle(peer.Cluster, "meet", func(context.Context, string, any) (any, error) {
			came.Done()
			came.Wait()
			return nil, nil
		})
		for range calls {
			callers.Go(func() {
				if _, err := cluster.Ask[any](t.Context(), caller.Cluster, "peer", "meet", nil); !assert.NoError(t, err) {
					came.Done()
				}
			})
		}
		callers.Wait()
	}
	peer, err := clustertest.StartWith(t, config)
	require.NoError(t, err)
	callAtOnce(peer)

	h.boots.Add(1)
	peer.Stop()
	peer, err = clustertest.StartWith(t, config)
	require.NoError(t, err)
	// Left alone, they would close after 30 seconds.
	assert.Eventually(t, func() bool { return h.ended.Load() >= calls }, 20*time.Second, 10*time.Millisecond)
	assert.Less(t, h.lost.Load(), int64(calls/2), "only a ping, and Raft, may have found out the hard way")
	callAtOnce(peer)
}
