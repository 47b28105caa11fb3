package cluster

import (
	"net"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func (c *Cluster) transport(logger hclog.Logger) (raft.Transport, error) {
	if c.port == nil {
		_, alone := raft.NewInmemTransport(raft.ServerAddress(c.Name()))
		return alone, nil
	}
	if _, _, err := c.authorities(); err != nil {
		return nil, err
	}
	// With one request in flight, each passes through AppendEntries below.
	c.port.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream{c.port.raft, c},
		Logger:                  logger,
		MaxPool:                 3,
		MaxRPCsInFlight:         1,
		Timeout:                 c.exchangeTimeout(),
		MsgpackUseNewTimeFormat: true,
	})
	return transport{c.port.transport, c}, nil
}

type stream struct {
	*protocolListener
	c *Cluster
}

func (s stream) Dial(node raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.c.dial(s.c.life, string(node), raftProtocol)
}

type transport struct {
	*raft.NetworkTransport
	c *Cluster
}

// AppendEntries keeps trying a peer that is away. Raft would back off for many seconds,
// and leave it behind for as long once it is back.
func (t transport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) (err error) {
	c := t.c
	<-c.started
	c.repeat(c.life, c.pingInterval(), func() bool {
		sent := time.Now()
		err = t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil && response.Term == request.Term {
			c.leadership.accepted.Store(string(id), acceptance{request.Term, sent})
		}
		if err == nil {
			return false
		}
		stillLeads := c.IsLeader() && c.raft.CurrentTerm() == request.Term
		return stillLeads && slices.Contains(c.memberNames(), string(id))
	})
	return err
}
