package ipam

import (
	"crypto/sha256"
	"strings"
	"sync"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// quietHosts answers a report that repeats the host's last one, as nearly all do, without reading the host.
// It forgets a host as soon as one of its rows changes.
type quietHosts struct {
	mu      sync.Mutex
	byID    map[string]quietHost
	changes uint64
}

// quietHost is a report that had no news, and its answer, which had no order.
type quietHost struct {
	report [sha256.Size]byte
	reply  wire.AgentReply
	call   *agentCall
}

func newQuietHosts(st *store.Store) *quietHosts {
	q := &quietHosts{byID: map[string]quietHost{}}
	st.Watch(q.forget, state.HostsTable, state.StatesTable, state.RevisionsTable)
	return q
}

func (q *quietHosts) forget(change store.Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.changes++
	host, _, _ := strings.Cut(change.ID, " ") // a revision's id goes on with its number
	delete(q.byID, host)
	if change.ID == "" {
		clear(q.byID)
	}
}

// recall also returns what remember takes to know that nothing has changed since.
func (q *quietHosts) recall(id string) (last quietHost, changes uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.byID[id], q.changes
}

func (q *quietHosts) remember(id string, last quietHost, changes uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changes == changes {
		q.byID[id] = last
	}
}
