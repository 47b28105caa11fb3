package store

import (
	"context"
	"crypto/rand"
	"errors"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/admission"
)

// ErrStale rejects an entry that was built on rows that have changed since.
var ErrStale = errors.New("the entry is stale")

const (
	mostAttempts = 32
	// largeEntry is the number of rows from which applying an entry takes longer than a failover may wait.
	largeEntry = 2000
)

// Update calls change, and commits its puts and deletes as one entry. It returns once
// that entry is durable and applied on this node.
//
// If a row that change read has been written since, change is called again, so it must
// have no side effects, and must reset whatever it collects. If it writes nothing, or
// returns an error, nothing is committed.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	return s.update(ctx, s.retries, change)
}

// UpdateUrgently is Update for a failover's writes. They skip admission control, and have their own retry queue.
func (s *Store) UpdateUrgently(ctx context.Context, change func(*Tx) error) error {
	return s.update(admission.Exempt(ctx), s.urgentRetries, change)
}

func (s *Store) update(ctx context.Context, retries admission.RetryQueue, change func(*Tx) error) error {
	if err := s.attempt(ctx, change); !errors.Is(err, ErrStale) {
		return err
	}
	return retries.Do(ctx, func() error {
		for range mostAttempts - 1 {
			if err := s.attempt(ctx, change); !errors.Is(err, ErrStale) {
				return err
			}
		}
		return fault.New(fault.Conflict, "other changes kept getting in first, and nothing was stored; try again")
	})
}

// DryRun calls change as Update would, and throws its writes away.
func (s *Store) DryRun(ctx context.Context, change func(*Tx) error) error {
	_, err := s.collect(ctx, change)
	return err
}

func (s *Store) attempt(ctx context.Context, change func(*Tx) error) error {
	// Otherwise a node that lags could answer "unchanged" or "not found" from an old state.
	if err := s.log.CatchUp(ctx); err != nil {
		return err
	}
	e, err := s.collect(ctx, change)
	if err != nil || e.isEmpty() {
		return err
	}
	if len(e.Writes) > largeEntry {
		if err := admission.GiveWay(ctx); err != nil {
			return err
		}
	}
	return s.commit(ctx, e)
}

func (s *Store) collect(ctx context.Context, change func(*Tx) error) (e *entry, err error) {
	format := s.Format()
	err = s.View(ctx, func(r Reader) error {
		tx := newTx(r.view())
		if err := change(tx); err != nil {
			return err
		}
		err := tx.finish()
		e = tx.entry(format, nil)
		return err
	})
	return e, err
}

func (s *Store) commit(ctx context.Context, e *entry) error {
	if err := s.Err(); err != nil {
		return errors.Join(fault.New(fault.Unavailable, "this node is stopping, and nothing was stored; ask another"), err)
	}
	e.Request = rand.Text()
	data, err := e.encode()
	if err != nil {
		return err
	}
	return s.log.Commit(ctx, data)
}
