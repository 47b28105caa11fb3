package pair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// Schema is what writers write to, and as whom.
const Schema = "create table writes (id bigint primary key); create role app login password '" + Password + "'; " +
	"grant all on writes to app"

// Write is one that was acknowledged.
type Write struct {
	ID                 int64
	Sent, Acknowledged time.Time
	// Server is the address of the host that acknowledged it.
	Server string
}

// Writer is a client that writes every 20 ms, and connects again whenever that fails.
type Writer struct {
	t      testing.TB
	mu     sync.Mutex
	writes []Write
	doubts atomic.Int64
	// Stop ends it, once the write in hand has.
	Stop func()
}

var lastID atomic.Int64

// StartWriter writes from a host to an address, and gives each attempt some time.
func StartWriter(t testing.TB, from *Host, to string, patience time.Duration) *Writer {
	config := configFor(t, from, to)
	w, ended := &Writer{t: t}, make(chan struct{})
	running, stop := context.WithCancel(context.Background())
	w.Stop = func() { stop(); <-ended }
	t.Cleanup(w.Stop)
	go func() {
		defer close(ended)
		var conn *pgconn.PgConn
		for tick := time.Tick(20 * time.Millisecond); running.Err() == nil; <-tick {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			if conn == nil {
				conn, _ = pgconn.ConnectConfig(ctx, config)
			}
			if conn != nil && !w.write(ctx, conn, from) {
				_ = conn.Conn().Close()
				conn = nil
			}
			cancel()
		}
	}()
	return w
}

// Connect opens a session with the host's server, as the writers' user.
func (h *Host) Connect() *pgconn.PgConn {
	conn, err := pgconn.ConnectConfig(h.t.Context(), configFor(h.t, h, "127.0.0.1"))
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

func configFor(t testing.TB, from *Host, to string) *pgconn.Config {
	config, err := pgconn.ParseConfig("sslmode=disable user=app dbname=postgres password=" + Password + " host=" + to)
	require.NoError(t, err)
	config.DialFunc = from.NS.DialContext
	return config
}

func (w *Writer) write(ctx context.Context, conn *pgconn.PgConn, from *Host) bool {
	write := Write{ID: lastID.Add(1), Sent: time.Now()}
	insert := fmt.Sprintf("insert into writes values (%d) returning host(inet_server_addr())", write.ID)
	results, err := conn.Exec(ctx, insert).ReadAll()
	if err != nil {
		if refusal, is := errors.AsType[*pgconn.PgError](err); !is || refusal.Severity == "FATAL" {
			w.doubts.Add(1)
		}
		return false
	}
	write.Acknowledged, write.Server = time.Now(), string(results[0].Rows[0][0])
	if write.Server == "127.0.0.1" {
		write.Server = from.Address
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = append(w.writes, write)
	return true
}

// Writes returns those so far, in order.
func (w *Writer) Writes() []Write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes)
}

// Doubts counts the writes that got no answer, and so may have been committed.
func (w *Writer) Doubts() int { return int(w.doubts.Load()) }

// AwaitWrites waits until a host has acknowledged ten more.
func (w *Writer) AwaitWrites(at *Host) {
	w.t.Helper()
	since := len(w.Writes())
	harness.Eventually(w.t, at.Site+" takes writes", func() bool {
		return len(slices.DeleteFunc(w.Writes()[since:], func(write Write) bool { return write.Server != at.Address })) >= 10
	})
}

// LongestGap is the longest time between two acknowledgements.
func (w *Writer) LongestGap() (longest time.Duration) {
	writes := w.Writes()
	for i := 1; i < len(writes); i++ {
		longest = max(longest, writes[i].Acknowledged.Sub(writes[i-1].Acknowledged))
	}
	return longest
}
