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
	mu   sync.Mutex
	byID map[string]*quietHost
}

// quietHost stands for a host whose rows have not changed since a report began to be worked on.
type quietHost struct {
	// writing lets one change of the status pass, which is the report's own.
	writing bool
	answer  quietAnswer
}

// quietAnswer is a report that would have no news if it came again, and its reply, which had no order.
type quietAnswer struct {
	report [sha256.Size]byte
	reply  wire.AgentReply
	call   *agentCall
}

func newQuietHosts(st *store.Store) *quietHosts {
	q := &quietHosts{byID: map[string]*quietHost{}}
	st.Watch(q.forget, state.HostsTable, state.StatesTable, state.RevisionsTable)
	return q
}

func (q *quietHosts) forget(change store.Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	id, _, _ := strings.Cut(change.ID, " ") // a revision's id goes on with its number
	host := q.byID[id]
	switch {
	case change.ID == "":
		clear(q.byID)
	case host != nil && host.writing && change.Table == state.StatesTable:
		host.writing = false
	default:
		delete(q.byID, id)
	}
}

func (q *quietHosts) recall(id string) (last quietAnswer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if host := q.byID[id]; host != nil {
		return host.answer
	}
	return last
}

// watch must come before the host is read. What it returns counts only until the host changes.
func (q *quietHosts) watch(id string) *quietHost {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.byID[id] = &quietHost{}
	return q.byID[id]
}

// expectWrite must come before a report stores the host's status. If another write gets in as well, that makes two.
func (q *quietHosts) expectWrite(host *quietHost) {
	q.mu.Lock()
	defer q.mu.Unlock()
	host.writing = true
}

func (q *quietHosts) remember(host *quietHost, answer quietAnswer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	host.answer = answer
}
