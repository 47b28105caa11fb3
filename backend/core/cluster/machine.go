package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"holdfast/backend/core/store"
)

// stateMachine is the store as Raft sees it.
type stateMachine struct {
	store   *store.Store
	backlog *backlog
}

func (c *Cluster) machine() stateMachine { return stateMachine{c.store, &c.backlog} }

func (m stateMachine) Apply(entry *raft.Log) any {
	m.backlog.reached.Store(entry.Index)
	m.backlog.entries.Add(1)
	m.backlog.bytes.Add(uint64(len(entry.Data)))
	return m.store.Apply(entry.Index, entry.Data)
}

func (m stateMachine) Snapshot() (raft.FSMSnapshot, error) {
	pinned, err := m.store.Snapshot(context.Background())
	return snapshot{pinned}, err
}

func (m stateMachine) Restore(r io.ReadCloser) error { return m.store.Restore(context.Background(), r) }

type snapshot struct{ *store.Snapshot }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// logFile is the log on disk. A write that fails, as on a full disk, stops the
// node: Raft would only step down, win the next election, and fail again.
type logFile struct {
	*raftboltdb.BoltStore
	c *Cluster
}

func (c *Cluster) openLog(path string) (logFile, error) {
	file, err := raftboltdb.NewBoltStore(path)
	return logFile{file, c}, err
}

func (l logFile) StoreLogs(entries []*raft.Log) error {
	err := l.BoltStore.StoreLogs(entries)
	if err != nil {
		_ = l.c.store.Fail(fmt.Errorf("write the log: %w", err)) // it returns the first failure, not a new one
		<-l.c.started
		l.c.stopRaft()
	} else if len(entries) > 0 {
		l.c.loggedTerm.Store(entries[len(entries)-1].Term)
	}
	return err
}
