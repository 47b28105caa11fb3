package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"gorm.io/gorm"
	sqlite3 "modernc.org/sqlite/lib"
)

// condemnedFile tells the next start to rebuild the state,
// which may well pass the quick check that a start has time for.
const condemnedFile = stateFile + ".condemned"

func isDamage(err error) bool {
	code := resultCode(err) & 0xff
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
}

// Inspect reads the whole state file, and returns what is wrong with it, or "".
func (s *Store) Inspect(ctx context.Context) (damage string, err error) {
	readers, err := s.reader.DB()
	if err != nil {
		return "", err
	}
	return runCheck(ctx, readers, "integrity_check")
}

// damageIn returns what a quick check finds wrong with a file, or "". One that is missing is not damaged.
func damageIn(ctx context.Context, path string) (damage string, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	pool, err := sql.Open("sqlite", fileURI(path, forReading))
	if err != nil {
		return "", err
	}
	damage, err = runCheck(ctx, pool, "quick_check")
	if err != nil {
		err = fmt.Errorf("check %s: %w", path, err)
	}
	return damage, errors.Join(err, pool.Close())
}

func runCheck(ctx context.Context, pool *sql.DB, pragma string) (verdict string, _ error) {
	err := pool.QueryRowContext(ctx, "PRAGMA "+pragma+"(1)").Scan(&verdict)
	switch {
	case isDamage(err):
		return err.Error(), nil
	case err != nil || verdict == "ok":
		return "", err
	}
	return verdict, nil
}

// setAsideIfDamaged renames a damaged state file, keeping the latest for inspection.
func (s *Store) setAsideIfDamaged(ctx context.Context, logger *slog.Logger) error {
	path := filepath.Join(s.dir, stateFile)
	marker := filepath.Join(s.dir, condemnedFile)
	damage, err := damageIn(ctx, path)
	if _, errMarker := os.Stat(marker); errMarker == nil {
		damage = "found while the node last ran"
	}
	if err != nil || damage == "" {
		return err
	}
	logger.Warn("the state file is damaged; rebuilding it", "kept", path+".damaged", "cause", damage)
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(path+suffix, path+".damaged"+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(marker)
}

// watchForDamage fails the store at the first read that meets any.
func (s *Store) watchForDamage() error {
	return s.reader.Callback().Query().After("*").Register("holdfast:damage", func(db *gorm.DB) {
		if isDamage(db.Error) {
			_ = s.Fail(db.Error) // the query returns that error itself
		}
	})
}

func (s *Store) condemn(cause error) error {
	return errors.Join(fmt.Errorf("%s is damaged, and the next start rebuilds it: %w", stateFile, cause),
		os.WriteFile(filepath.Join(s.dir, condemnedFile), nil, 0o600))
}
