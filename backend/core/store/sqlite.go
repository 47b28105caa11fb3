package store

import (
	"database/sql"
	"errors"
	"io/fs"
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
// that upgrades from reading fails at once where this one waits. Its journal shrinks back to 64 MB.
const (
	forWriting = "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=journal_size_limit(67108864)"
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
