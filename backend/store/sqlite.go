package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"

	gormsqlite "gorm.io/driver/sqlite"
	"gorm.io/gorm"
	gormlogger "gorm.io/gorm/logger"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Connection options. A writer takes its lock when it begins, because a transaction
// that upgrades from reading fails at once where this one waits.
const (
	forWriting = "_txlock=immediate&_pragma=journal_mode(WAL)"
	forReading = "_pragma=query_only(true)"
)

// timeLayout is what the driver writes for _time_format=sqlite. In UTC it sorts as text.
const timeLayout = "2006-01-02 15:04:05.999999999-07:00"

func fileURI(path, options string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	uri := url.URL{Scheme: "file", Path: path, RawQuery: "_time_format=sqlite&_pragma=busy_timeout(10000)&" + options}
	return uri.String()
}

func (s *Store) openPool(path, options string) (*sql.DB, error) {
	// SQLite would make the file readable by all. Its journals inherit the mode set here.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	pool, err := sql.Open("sqlite", fileURI(path, options))
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(8)
	s.pools = append(s.pools, pool)
	return pool, nil
}

func withGORM(pool *sql.DB) (*gorm.DB, error) {
	return gorm.Open(gormsqlite.New(gormsqlite.Config{Conn: pool}), &gorm.Config{
		Logger:                 gormlogger.Discard, // it would log the values of a query
		SkipDefaultTransaction: true,
	})
}

func resultCode(err error) int {
	if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteErr.Code()
	}
	return sqlite3.SQLITE_OK
}

func isUniqueViolation(err error) bool {
	code := resultCode(err)
	return code == sqlite3.SQLITE_CONSTRAINT_UNIQUE || code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY
}

// setAsideIfDamaged renames a file that fails SQLite's check, keeping it for inspection.
func setAsideIfDamaged(ctx context.Context, path string, logger *slog.Logger) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	pool, err := sql.Open("sqlite", fileURI(path, forReading))
	if err != nil {
		return err
	}
	var verdict string
	checkErr := pool.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	if err := pool.Close(); err != nil {
		return err
	}
	switch code := resultCode(checkErr) & 0xff; {
	case code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB:
		verdict = checkErr.Error()
	case checkErr != nil:
		return fmt.Errorf("check %s: %w", path, checkErr)
	case verdict == "ok":
		return nil
	}
	logger.Warn("the state file is damaged; rebuilding it from the log", "kept", path+".damaged", "cause", verdict)
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(path+suffix, path+".damaged"+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
