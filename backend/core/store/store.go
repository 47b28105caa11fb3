// Package store holds a node's copy of the cluster's state, in SQLite.
//
// Reads are local. The only way to write is Update, which turns a function's puts and
// deletes into one entry of the replicated log; every node then applies that entry alike.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"

	"holdfast/backend/base/secret"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/events"
)

// The store's files in the data folder.
const (
	stateFile      = "state.db"
	localFile      = "local.db"
	clusterKeyFile = "cluster.key"
)

// Log commits entries in one order for all nodes.
type Log interface {
	// Commit returns what Apply returned for the entry on this node.
	Commit(ctx context.Context, entry []byte) error
	// CatchUp returns once this node has applied every entry that was acknowledged before the call.
	CatchUp(ctx context.Context) error
}

// Store is the replicated state and the node's own.
type Store struct {
	dir    string
	writer *sql.DB // one connection, for Apply and Restore alone
	reader *gorm.DB
	local  *gorm.DB
	pools  []*sql.DB
	log    Log

	applied atomic.Uint64
	format  atomic.Uint64
	keyring atomic.Pointer[secret.Keyring]
	// keyringVersion is that of the keys' guard when the keyring was loaded.
	keyringVersion atomic.Uint64
	clusterKeys    clusterKeys

	// applying is held while an entry or a snapshot changes the state. It guards the next two.
	applying   sync.Mutex
	pins       []*pinRequest
	statements statements

	changes  events.Topic[Change]
	progress progress
	// A failover's writes have their own retry queue, so that they never wait behind users' writes.
	retries, urgentRetries admission.RetryQueue

	failOnce sync.Once
	failed   chan struct{}
	failure  error
}

// Open opens the store in a data folder. A damaged state file is set aside, and an
// empty one takes its place for the caller to fill from a snapshot and the log.
func Open(ctx context.Context, dir string, logger *slog.Logger) (*Store, error) {
	s := &Store{
		dir:           dir,
		retries:       admission.NewRetryQueue(),
		urgentRetries: admission.NewRetryQueue(),
		failed:        make(chan struct{}),
	}
	if err := s.open(ctx, logger); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, logger *slog.Logger) (err error) {
	path := filepath.Join(s.dir, stateFile)
	if err := s.setAsideIfDamaged(ctx, logger); err != nil {
		return err
	}
	// The log is what makes a write durable, and it can replay what a power cut takes from this file.
	s.writer, err = s.openPool(path, forWriting+"&_pragma=synchronous(NORMAL)")
	if err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	s.statements = statements{pool: s.writer, compiled: map[string]*sql.Stmt{}}
	if err := s.migrateTo(ctx, 0); err != nil {
		return err
	}
	readers, err := s.openPool(path, forReading)
	if err != nil {
		return err
	}
	s.reader, err = withGORM(readers)
	if err != nil {
		return err
	}
	if err := errors.Join(s.watchForDamage(), s.load(ctx)); err != nil {
		return err
	}
	if err := os.RemoveAll(s.scratchDir()); err != nil {
		return err
	}
	s.progress.reach(s.Applied())
	return s.openLocal(ctx)
}

// load reads what the store keeps in memory from the state file.
func (s *Store) load(ctx context.Context) error {
	var applied, format uint64
	if err := s.writer.QueryRowContext(ctx, "SELECT applied, format FROM position").Scan(&applied, &format); err != nil {
		return fmt.Errorf("read %s: %w", stateFile, err)
	}
	if err := Supports("the data folder", format); err != nil {
		return err
	}
	s.applied.Store(applied)
	s.format.Store(format)
	if format == 0 {
		return nil
	}
	return s.loadKeyring(ctx)
}

// Attach gives the store the log that Update writes to.
func (s *Store) Attach(log Log) { s.log = log }

// CatchUp returns once this node has every write that was acknowledged before the call. It needs quorum.
func (s *Store) CatchUp(ctx context.Context) error { return s.log.CatchUp(ctx) }

// Applied returns the index of the last entry that this node applied.
func (s *Store) Applied() uint64 { return s.applied.Load() }

// Failed is closed when an entry could not be logged or applied, or the file is damaged. The node
// must then stop: it would otherwise go on with a state that differs from its peers'. Err says why.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err returns the failure that closed Failed, or nil.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

// Fail closes Failed, and returns the first failure.
func (s *Store) Fail(err error) error {
	s.failOnce.Do(func() {
		s.failure = err
		if isDamage(err) {
			s.failure = s.condemn(err)
		}
		close(s.failed)
	})
	return s.failure
}

// Close closes both files.
func (s *Store) Close() (err error) {
	// In reverse, so that the writer closes last and folds the write-ahead log into the file.
	for i := len(s.pools) - 1; i >= 0; i-- {
		err = errors.Join(err, s.pools[i].Close())
	}
	return err
}
