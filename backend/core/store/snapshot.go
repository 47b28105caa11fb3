package store

import (
	"compress/gzip"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// snapshotHeader starts a snapshot, in big-endian order. The state file follows, gzipped.
type snapshotHeader struct {
	Magic   [8]byte
	Format  uint64
	Applied uint64
}

var snapshotMagic = [8]byte{'h', 'o', 'l', 'd', 'f', 'a', 's', 't'}

// Snapshot is the state at one index. Entries go on being applied while it is saved.
type Snapshot struct {
	store  *Store
	conn   *sql.Conn
	pin    *sql.Tx
	header snapshotHeader
}

// Snapshot pins the present state. The caller must Release it.
func (s *Store) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := s.Err(); err != nil {
		return nil, err // the log must keep the entry that this node failed to apply
	}
	readers, err := s.reader.DB()
	if err != nil {
		return nil, err
	}
	conn, err := readers.Conn(ctx)
	if err != nil {
		return nil, err
	}
	pin, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	snapshot := &Snapshot{store: s, conn: conn, pin: pin, header: snapshotHeader{Magic: snapshotMagic}}
	// SQLite fixes what a transaction sees at its first read.
	err = pin.QueryRowContext(ctx, "SELECT format, applied FROM position").Scan(&snapshot.header.Format,
		&snapshot.header.Applied)
	if err != nil {
		snapshot.Release()
		return nil, err
	}
	return snapshot, nil
}

// Save writes the snapshot.
func (s *Snapshot) Save(w io.Writer) error {
	return s.store.WithScratchFile(func(scratch *os.File) error {
		if err := copyPages(s.conn, copier.NewBackup, scratch.Name()); err != nil {
			return err
		}
		if err := binary.Write(w, binary.BigEndian, s.header); err != nil {
			return err
		}
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // a valid level
		_, err := io.Copy(compressor, scratch)
		return errors.Join(err, compressor.Close())
	})
}

// Release lets go of the pinned state.
func (s *Snapshot) Release() {
	_ = s.pin.Rollback() // it only read
	_ = s.conn.Close()   // likewise
}

// Restore replaces the state with a snapshot's, unless the state is as new already:
// a restart must not rewind it. Only the log calls it.
func (s *Store) Restore(ctx context.Context, r io.Reader) error { return s.restore(ctx, r, false) }

// Replace is Restore for a state that is wrong, however new it is.
func (s *Store) Replace(ctx context.Context, r io.Reader) error { return s.restore(ctx, r, true) }

func (s *Store) restore(ctx context.Context, r io.Reader, rewind bool) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	var header snapshotHeader
	if err := binary.Read(r, binary.BigEndian, &header); err != nil || header.Magic != snapshotMagic {
		return errors.New("this is not a Holdfast snapshot")
	}
	if err := Supports("the snapshot", header.Format); err != nil {
		return s.Fail(err)
	} else if header.Applied <= s.Applied() && !rewind {
		return nil
	}
	if err := s.keepStateBefore(ctx, header.Format); err != nil {
		return err
	}
	if err := s.WithScratchFile(func(scratch *os.File) error { return s.replaceState(ctx, r, scratch) }); err != nil {
		return fmt.Errorf("restore the snapshot at entry %d: %w", header.Applied, err)
	}
	if err := s.load(ctx); err != nil {
		return s.Fail(err)
	}
	s.Notify(everything)
	s.progress.reach(s.Applied())
	return nil
}

func (s *Store) replaceState(ctx context.Context, compressed io.Reader, scratch *os.File) error {
	state, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	if _, err := io.Copy(scratch, state); err != nil {
		return err
	}
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	return errors.Join(copyPages(conn, copier.NewRestore, scratch.Name()), conn.Close())
}
