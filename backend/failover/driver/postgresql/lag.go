package postgresql

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"holdfast/backend/failover/driver"
)

// A standby cannot tell an idle owner from one that it no longer hears, and the two hosts' clocks may differ.
// So each look at a standby also asks the owner how far its log reaches, and notes when, on this node's clock.
// The lag is the time since the latest such sample that the standby holds in full.

type sample struct {
	at       time.Time
	position uint64
}

// memory is what a node keeps of a server between calls.
type memory struct {
	// lock is held by the action that works on the data directory.
	lock chan struct{}

	mu       sync.Mutex
	owner    string
	samples  []sample
	sampling bool
}

var memories sync.Map

func memoryOf(s *server) *memory {
	m, _ := memories.LoadOrStore(s.own, &memory{lock: make(chan struct{}, 1)})
	return m.(*memory)
}

func (m *memory) lockDataDir(ctx context.Context) (release func(), err error) {
	select {
	case m.lock <- struct{}{}:
		return func() { <-m.lock }, nil
	case <-ctx.Done():
		return nil, errors.New("another action on this server has not ended")
	}
}

const (
	// samplePatience is how long a look waits for the owner, which may be dead. A later answer counts at the next look.
	samplePatience = 50 * time.Millisecond
	sampleTimeout  = 3 * time.Second
	mostSamples    = 1000
)

// sample runs take, unless an earlier one still runs, and waits for it a moment.
func (m *memory) sample(ctx context.Context, owner string, take func(context.Context) (uint64, bool)) {
	m.mu.Lock()
	busy := m.sampling
	m.sampling = true
	m.mu.Unlock()
	if busy {
		return
	}
	taken := make(chan struct{})
	go func() {
		defer close(taken)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sampleTimeout)
		defer cancel()
		at := time.Now()
		position, ok := take(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sampling = false
		if !ok {
			return
		}
		if m.owner != owner {
			m.owner, m.samples = owner, nil
		}
		m.samples = append(m.samples[:min(len(m.samples), mostSamples)], sample{at, position})
	}()
	select {
	case <-taken:
	case <-time.After(samplePatience):
	}
}

// forget is for a server whose history is about to change.
func (m *memory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples = nil
}

// caughtUp returns the latest time up to which a standby at a position holds all of the owner's writes.
func (m *memory) caughtUp(owner string, position uint64) (at time.Time, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, s := range slices.Backward(m.samples) {
		if s.position <= position && m.owner == owner {
			m.samples = m.samples[i:]
			return s.at, true
		}
	}
	return at, false
}

const standing = `select pg_is_in_recovery() as standby,
	greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0' as position,
	(select received_tli from pg_stat_wal_receiver where status = 'streaming') as timeline,
	system_identifier as system from pg_control_system()`

// leading fails on a server that is in recovery.
const leading = `select pg_current_wal_flush_lsn() - '0/0' as position, system_identifier as system,
	('x' || left(pg_walfile_name(pg_current_wal_flush_lsn()), 8))::bit(32)::bigint as timeline from pg_control_system()`

func (s *server) replication(ctx context.Context, call driver.Call) (driver.Answer, error) {
	session, err := s.connect(ctx, s.own)
	if err != nil {
		return driver.Answer{}, err
	}
	defer session.close(ctx)
	own, err := session.run(ctx, standing)
	switch {
	case err != nil:
		return driver.Answer{}, err
	case own["standby"] != "t" && call.Site == call.Owner:
		return session.atOwner(ctx, call)
	case call.Action != driver.Observe:
		return driver.Answer{}, driver.Unsupported(call)
	case own["standby"] != "t":
		return driver.Answer{State: driver.NotReady, Detail: "the server is a primary"}, nil
	}
	began, m, detail := time.Now(), memoryOf(s), "it receives from no server"
	source := call.Owner + "/" + own["system"]
	if owner, known := s.peers[call.Owner]; known && own["timeline"] != "" {
		// Positions compare only within one history.
		history := own["system"] + "/" + own["timeline"]
		m.sample(ctx, source, func(ctx context.Context) (uint64, bool) {
			theirs, err := s.ask(ctx, owner, leading)
			return theirs.number("position"), err == nil && theirs["system"]+"/"+theirs["timeline"] == history
		})
		own, err = session.run(ctx, standing)
		if err != nil {
			return driver.Answer{}, err
		}
	}
	if own["timeline"] != "" {
		detail = "it is streaming"
	}
	answer := driver.Answer{State: driver.Ready, Detail: detail, Position: new(own.number("position")), LagUntilNow: true}
	at, known := m.caughtUp(source, *answer.Position)
	switch {
	case known && at.After(began):
		answer.LagSeconds = new(0.0)
	case known:
		answer.LagSeconds = new(time.Since(at).Seconds())
	}
	return answer, nil
}
