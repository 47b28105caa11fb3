package postgresql

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/backend/failover/driver"
)

// memory is what a node keeps of a server between calls.
type memory struct {
	// lock is held by whatever changes the data directory.
	lock chan struct{}
	// stoppedOnPurpose keeps the node from restarting a standby that it has stopped itself.
	stoppedOnPurpose atomic.Bool
	// startFailed says that the server ended when this node last started it.
	startFailed atomic.Bool
	// hostStops says that the host is shutting down.
	hostStops atomic.Bool
	// rebuild is the latest base backup, until the server is started on it.
	rebuild atomic.Pointer[rebuild]
	readers readers
	owner   ownerWatch

	mu sync.Mutex
	// written is how far the server was last seen to have flushed its log as a primary, on the timeline writtenOn.
	written   position
	writtenOn uint64
}

var memories sync.Map

func memoryOf(s *Server) *memory {
	m, known := memories.Load(s.own)
	if !known {
		m, _ = memories.LoadOrStore(s.own, &memory{lock: make(chan struct{}, 1)})
	}
	return m.(*memory)
}

func (m *memory) noteLaunch() {
	m.stoppedOnPurpose.Store(false)
	m.startFailed.Store(false)
	m.rebuild.Store(nil)
}

func (m *memory) noteWritten(timeline uint64, at position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writtenOn, m.written = timeline, at
}

func (m *memory) lastWritten() (timeline uint64, at position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writtenOn, m.written
}

// A standby cannot tell an idle owner from one that it no longer hears, and the two hosts' clocks may differ.
// So each look at a standby also asks the owner how far its log reaches, and notes when, on this node's clock.
// The lag is the time since the latest such sample that the standby holds in full.

type sample struct {
	at       time.Time
	position uint64
}

// ownerNews is how one question to the owner's server went.
type ownerNews struct {
	at   time.Time
	sign driver.OwnerSign
	// facts is nil unless it answered as a primary of the same database system.
	facts row
	// sameHistory says that its position can be compared with the standby's.
	sameHistory bool
	// overdue says that a later question has gone unanswered for much longer than this one took.
	overdue bool
	took    time.Duration
}

// patience is how long to wait for the next answer. An owner that is far away gets more.
func (n ownerNews) patience() time.Duration {
	if n.facts == nil {
		return samplePatience
	}
	return min(max(samplePatience, 3*n.took), mostPatience)
}

// ownerWatch is what a standby's node has learned from the owner's server.
type ownerWatch struct {
	mu sync.Mutex
	// source names the owner that all this is of.
	source  string
	samples []sample
	latest  ownerNews
	// facts are the latest that it gave, which may be from before its death.
	facts row
	// asking is set while a question is open, which it has been since askedAt.
	asking  bool
	askedAt time.Time
}

const (
	// samplePatience is how long a look waits for the owner, which may be dead. A later answer counts at the next look.
	samplePatience = 50 * time.Millisecond
	mostPatience   = 500 * time.Millisecond
	sampleTimeout  = 3 * time.Second
	mostSamples    = 1000
)

// ask puts a question to the owner, unless an earlier one is still open, and waits for the answer a moment.
func (w *ownerWatch) ask(ctx context.Context, source string, question func(context.Context) ownerNews) {
	w.mu.Lock()
	busy := w.asking && w.source == source
	if w.source != source {
		w.source, w.samples, w.latest, w.facts = source, nil, ownerNews{}, nil
	}
	if !busy {
		w.asking, w.askedAt = true, time.Now()
	}
	patience := w.latest.patience()
	w.mu.Unlock()
	if busy {
		return
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sampleTimeout)
		defer cancel()
		at := time.Now()
		news := question(ctx)
		news.at, news.took = at, time.Since(at)
		w.hear(source, news)
	}()
	select {
	case <-answered:
	case <-time.After(patience):
	}
}

func (w *ownerWatch) hear(source string, news ownerNews) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.source != source {
		return
	}
	w.asking, w.latest = false, news
	if news.facts != nil {
		w.facts = news.facts
	}
	if news.sameHistory {
		w.samples = append(w.samples[:min(len(w.samples), mostSamples)], sample{news.at, news.facts.number("position")})
	}
}

// forget is for a server whose history is about to change.
func (w *ownerWatch) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.source, w.samples, w.latest, w.facts = "", nil, ownerNews{}, nil
}

func (w *ownerWatch) news() (latest ownerNews, facts row) {
	w.mu.Lock()
	defer w.mu.Unlock()
	latest = w.latest
	latest.overdue = w.asking && time.Since(w.askedAt) >= latest.patience()
	return latest, w.facts
}

// caughtUp returns the latest time up to which a standby at a position holds all of the owner's writes.
func (w *ownerWatch) caughtUp(position uint64) (at time.Time, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, s := range slices.Backward(w.samples) {
		if s.position <= position {
			w.samples = w.samples[i:]
			return s.at, true
		}
	}
	return at, false
}
