package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// Steps describes work that takes many entries, each of which builds on the one before.
type Steps struct {
	// Step is an Update's function, and says whether another is to follow. All get the same Tx.
	// So whatever they share must be ready for more once its finish has run.
	Step func(tx *Tx, step *Step) (more bool, err error)
	// Passing names the tables whose rows a step does not keep for later ones. Only its own entry depends on those.
	Passing []string
}

// Step is one of them, while its function runs.
type Step struct {
	// Turn is closed once the entry before is out of the way. Until then, a step loses no time by taking on more.
	Turn <-chan struct{}
	// Committed, if the step sets it, is called from another goroutine once the step's entry is durable and applied.
	// A step that writes nothing has no entry.
	Committed func()
}

// UpdateInSteps commits each step as an entry of its own, while the next step runs. Their outcome is that of one
// Update which did them all. It stops at the first error, which may be ErrStale, and keeps the entries before that.
func (s *Store) UpdateInSteps(ctx context.Context, steps Steps) error {
	if err := s.log.CatchUp(ctx); err != nil {
		return err
	}
	format := s.Format()
	sender := &stepSender{store: s, written: map[rowKey]uint64{}, done: make(chan struct{})}
	close(sender.done)
	err := s.View(ctx, func(r Reader) error {
		tx := newTx(r.view())
		for {
			step := &Step{Turn: sender.done}
			more, err := steps.Step(tx, step)
			if err != nil {
				return err
			}
			if err := cmp.Or(tx.finish(), sender.await()); err != nil {
				return err
			}
			sender.send(ctx, tx.entry(format, sender.written), step.Committed)
			if !more {
				return nil
			}
			tx.endStep(steps.Passing)
		}
	})
	return cmp.Or(sender.await(), err)
}

// endStep leaves the writes so far for later steps to see, and out of their entries.
func (tx *Tx) endStep(passing []string) {
	for _, rows := range tx.pending {
		for _, change := range rows {
			change.sent = true
		}
	}
	maps.DeleteFunc(tx.read, func(key rowKey, _ uint64) bool { return slices.Contains(passing, key.table) })
	clear(tx.bumps)
	tx.appends = nil
	tx.trims = nil
}

// stepSender has one entry under way at most.
type stepSender struct {
	store *Store
	// written holds the versions that the entries so far have given to rows. Read it only after await.
	written map[rowKey]uint64
	// done is closed while no entry is under way, and err is then what became of the last.
	done chan struct{}
	err  error
}

func (s *stepSender) send(ctx context.Context, e *entry, committed func()) {
	if e.isEmpty() {
		return
	}
	done := make(chan struct{})
	s.done = done
	go func() {
		defer close(done)
		s.err = s.store.commit(ctx, e)
		if s.err != nil {
			return
		}
		s.err = s.noteVersions(ctx, e)
		if committed != nil {
			committed()
		}
	}()
}

func (s *stepSender) await() error {
	<-s.done
	return s.err
}

func (s *stepSender) noteVersions(ctx context.Context, e *entry) error {
	var index uint64
	err := s.store.reader.WithContext(ctx).Raw("SELECT applied FROM requests WHERE id = ?", e.Request).Row().Scan(&index)
	for _, change := range e.Writes {
		key := rowKey{change.Row.Table, change.Row.ID}
		s.written[key] = index
		if change.Delete {
			s.written[key] = 0
		}
	}
	// A guard that the entry did not check may also have been bumped by another, which later steps have not seen.
	for _, row := range e.Reads {
		if row.Table == guardsTable && slices.Contains(e.Bumps, row.ID) {
			s.written[rowKey{guardsTable, row.ID}] = index
		}
	}
	return err
}
