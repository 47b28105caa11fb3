package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"holdfast/migrations"
)

// Format returns the cluster's format number, which says what tables exist. It is 0 until first raised.
func (s *Store) Format() uint64 { return s.format.Load() }

// RaiseFormat commits the entry that migrates every node to a format. The leader
// calls it once every member supports that format. It never lowers the format.
func (s *Store) RaiseFormat(ctx context.Context, format uint64) error {
	if format <= s.Format() {
		return nil
	}
	return s.commit(ctx, &entry{format: s.Format(), RaiseTo: format})
}

// Supports refuses what a newer version wrote, before anything can be damaged.
func Supports(what string, format uint64) error {
	if format > migrations.Format() {
		return fmt.Errorf("%s has format %d, and this Holdfast reads up to format %d; run a newer version",
			what, format, migrations.Format())
	}
	return nil
}

// migrateTo is safe to repeat after a crash: goose records each file in that file's own transaction.
func (s *Store) migrateTo(ctx context.Context, format uint64) error {
	if err := Supports("the cluster", format); err != nil {
		return err
	}
	migrator, err := newMigrator(s.writer, "replicated")
	if err != nil {
		return err
	}
	if _, err := migrator.UpTo(ctx, migrations.LastOf(format)); err != nil {
		return fmt.Errorf("migrate %s to format %d: %w", stateFile, format, err)
	}
	return nil
}

func newMigrator(pool *sql.DB, folder string) (*goose.Provider, error) {
	files, err := fs.Sub(migrations.Files, folder)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectSQLite3, pool, files, goose.WithDisableGlobalRegistry(true))
}

// FormatOf returns the format of the cluster that a reader reads.
func FormatOf(r Reader) uint64 { return r.view().store.Format() }
