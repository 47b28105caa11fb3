package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"

	"holdfast/backend/base/secret"
)

// Files are those that hold a store, in the order in which Export gives them.
var Files = []string{clusterKeyFile, localFile, stateFile}

// Export passes on a copy of each of Files, while the store is in use.
func (s *Store) Export(ctx context.Context, take func(name string, content *os.File) error) error {
	keys := s.settledKeyring()
	key, err := os.Open(filepath.Join(s.dir, clusterKeyFile))
	if err != nil {
		return err
	}
	defer key.Close()
	export := func(name string, open func() (*sql.DB, error)) error {
		pool, err := open()
		if err != nil {
			return err
		}
		return s.WithScratchFile(func(scratch *os.File) error {
			if err := copyDatabase(ctx, pool, scratch.Name()); err != nil {
				return fmt.Errorf("copy %s: %w", name, err)
			}
			return take(name, scratch)
		})
	}
	if err := take(clusterKeyFile, key); err != nil {
		return err
	}
	if err := export(localFile, s.local.DB); err != nil {
		return err
	}
	if err := export(stateFile, s.reader.DB); err != nil {
		return err
	}
	if s.settledKeyring() != keys {
		return ErrKeysChanged // the three copies might not open each other
	}
	return nil
}

// settledKeyring waits for an entry that may be changing it.
func (s *Store) settledKeyring() *secret.Keyring {
	s.applying.Lock()
	defer s.applying.Unlock()
	return s.Keyring()
}

// copiesFolder holds each file as it was before each of its migrations, for copiesLast.
const (
	copiesFolder = "before-migration"
	copiesLast   = 90 * 24 * time.Hour
)

// TrimMigrationCopies deletes those that have had their time.
func (s *Store) TrimMigrationCopies(now time.Time) error {
	folder := filepath.Join(s.dir, copiesFolder)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		info, errInfo := entry.Info()
		if errInfo == nil && now.Sub(info.ModTime()) > copiesLast {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

// keepStateBefore copies the state file, if it is about to pass to a newer format.
func (s *Store) keepStateBefore(ctx context.Context, format uint64) error {
	err := Supports("the cluster", format)
	if err != nil || s.Format() == 0 || format <= s.Format() {
		return err
	}
	if err := s.keepCopy(ctx, s.writer, fmt.Sprintf("state-%d.db", s.Format())); err != nil {
		return err
	}
	// The copy needs this key, which a rotation would erase. A state that has no keys yet needs none.
	key, err := os.ReadFile(filepath.Join(s.dir, clusterKeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return secret.WriteFile(filepath.Join(s.dir, copiesFolder, fmt.Sprintf("cluster-%d.key", s.Format())), key)
}

// keepCopy leaves an earlier copy alone: after a crash, the file may be half migrated.
func (s *Store) keepCopy(ctx context.Context, pool *sql.DB, name string) error {
	path := filepath.Join(s.dir, copiesFolder, name)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	err := s.WithScratchFile(func(scratch *os.File) error {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), copyDatabase(ctx, pool, scratch.Name())); err != nil {
			return err
		}
		return os.Rename(scratch.Name(), path)
	})
	if err != nil {
		return fmt.Errorf("keep %s before a migration: %w", path, err)
	}
	return nil
}

func copyDatabase(ctx context.Context, pool *sql.DB, to string) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	return errors.Join(copyPages(conn, copier.NewBackup, to), conn.Close())
}

// copier is the driver's connection, which can copy a live database page by page.
type copier interface {
	NewBackup(to string) (*sqlite.Backup, error)
	NewRestore(from string) (*sqlite.Backup, error)
}

// copyPages copies between a connection and a file, in one transaction.
func copyPages(conn *sql.Conn, begin func(copier, string) (*sqlite.Backup, error), path string) error {
	return conn.Raw(func(driverConn any) error {
		backup, err := begin(driverConn.(copier), fileURI(path, ""))
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
}

// scratchDir is emptied at each start, in case a crash left a copy behind.
func (s *Store) scratchDir() string { return filepath.Join(s.dir, "scratch") }

// WithScratchFile lends an empty file in the data folder.
func (s *Store) WithScratchFile(use func(*os.File) error) error {
	if err := os.MkdirAll(s.scratchDir(), 0o700); err != nil {
		return err
	}
	scratch, err := os.CreateTemp(s.scratchDir(), "")
	if err != nil {
		return err
	}
	return errors.Join(use(scratch), scratch.Close(), os.RemoveAll(scratch.Name()))
}

// WithScratchFolder lends an empty folder in the data folder.
func (s *Store) WithScratchFolder(use func(dir string) error) error {
	if err := os.MkdirAll(s.scratchDir(), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.scratchDir(), "")
	if err != nil {
		return err
	}
	return errors.Join(use(dir), os.RemoveAll(dir))
}
