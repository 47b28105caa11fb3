//go:build lab

package databases

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
	"holdfast/e2e/lab/pair"
)

// exact accepts no loss of data.
func exact(document string) string {
	return strings.Replace(pair.Impatient(document), "max_lag_seconds: 10", "max_lag_seconds: 0", 1)
}

// assertNothingLost checks that a server holds every write that was acknowledged.
func assertNothingLost(t *testing.T, writer *pair.Writer, at *pair.Host) {
	writer.Stop()
	held := map[string]bool{}
	for _, id := range strings.Fields(at.SQL("table writes")) {
		held[id] = true
	}
	for _, write := range writer.Writes() {
		require.True(t, held[strconv.FormatInt(write.ID, 10)], "%+v is lost", write)
	}
}

func TestLabRoutineWorkCausesNoOutage(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Edit: pair.Impatient})
	east, west, node := s.East, s.West, s.Witness.Node

	t.Log("A limit is raised on the primary alone")
	east.Set("max_prepared_transactions", "10")
	node.Fails(7, "max_prepared_transactions would be 0 at site west", "postgresql", "restart", "orders")
	s.Plan("pause", "--for", "1h")
	east.Control("restart")
	s.Plan("resume")
	shows(t, s, "Block: site west is not ready: replication-west is not_ready (its max_prepared_transactions is 0",
		"plan", "drill", "orders")
	started := east.SQL("select pg_postmaster_start_time()")
	node.Fails(7, "max_prepared_transactions", "plan", "switchover", "orders", "--site", "west")
	assert.Equal(t, started, east.SQL("select pg_postmaster_start_time()"))
	assert.Contains(t, node.Run("postgresql", "status"),
		`max_prepared_transactions differs: "10" at site east, "0" at site west`)
	west.Set("max_prepared_transactions", "10")
	node.Run("postgresql", "restart", "orders")
	s.AwaitReady(east, false)

	t.Log("A limit is lowered, and a file has a mistake")
	for _, h := range s.Servers() {
		h.Set("max_connections", "80")
	}
	configuration := west.Read(pair.Debian.Config + "/postgresql.conf")
	if configuration != "" {
		west.Append("postgresql.conf", "work_mem = lots")
		node.Fails(7, "would not start again", "postgresql", "restart", "orders")
		require.NoError(t, os.WriteFile(west.File(pair.Debian.Config+"/postgresql.conf"), []byte(configuration), 0o600))
	}
	restart := node.Try("", "postgresql", "restart", "orders")
	restart.Expect(t, 0, "the restart that begins at site east")
	s.AwaitReady(east, false)

	t.Log("The password changes")
	s.Plan("standby", "--site", "west")
	east.SQL("alter role holdfast password 'new-MARKER'")
	for _, h := range s.Servers() {
		harness.WriteFile(t, h.Dir, "secrets/postgres", "new-MARKER")
	}
	east.SQL("select pg_terminate_backend(pid) from pg_stat_replication")
	s.AwaitReady(east, false)

	t.Log("The postmaster freezes")
	frozen := east.Postmaster()
	require.NoError(t, syscall.Kill(frozen, syscall.SIGSTOP))
	harness.Eventually(t, "it is replaced", func() bool { return syscall.Kill(frozen, 0) != nil })
	s.AwaitReady(east, false)
	assert.EqualValues(t, 1, s.Status().Epoch)
}

func TestLabAStandbyWhoseLogIsGoneIsRebuilt(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Edit: pair.Impatient})
	east, west, node := s.East, s.West, s.Witness.Node
	east.SQL("select pg_create_physical_replication_slot('old')")
	east.Set("work_mem", "7MB")
	s.Plan("failover", "--site", "west")
	west.Set("wal_keep_size", "0")
	for i := range 3 {
		west.SQL(fmt.Sprintf("insert into writes values (%d); select pg_switch_wal()", i))
		west.SQL("checkpoint")
	}
	node.Fails(7, "plan standby --rebuild", "plan", "standby", "orders", "--site", "east")
	s.Await("east is no standby", func(status wire.PlanStatus) bool { return status.Sites[0].State != "STANDBY" })

	own := east.DataDir() + ".holdfast/"
	old := own + "diverged-" + time.Now().AddDate(0, 0, -31).UTC().Format("20060102T150405Z")
	labenv.Output(t, east.AsPostgres("mkdir", old))
	labenv.Output(t, east.AsPostgres("truncate", "--size", "17M", own+"postgresql.log"))
	node.Try("", "plan", "standby", "orders", "--site", "east", "--rebuild").Expect(t, 0, "the old data is kept in "+own)
	s.AwaitReady(west, false)
	assert.Equal(t, "3", east.SQL("select count(*) from writes"))
	assert.Equal(t, "7MB", east.SQL("show work_mem"), "it keeps its own settings")
	harness.Eventually(t, "what is old is dropped", func() bool {
		kept := labenv.Output(t, east.Command("ls", own))
		return !strings.Contains(own+kept, strings.TrimPrefix(old, own)) && strings.Contains(kept, "postgresql.log.1")
	})
	assert.Contains(t, labenv.Output(t, east.Command("ls", own)), "replaced-")
}

func TestLabAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Edit: exact, Layout: pair.Newest})
	east, west := s.East, s.West
	s.Plan("pause", "--for", "1h")
	east.Control("stop")
	labenv.Output(t, east.Command("sh", "-ec", `mkdir /run/wal; mount -t tmpfs -o size=96m tmpfs /run/wal
		mv "$0/pg_wal" /run/wal; ln -s /run/wal/pg_wal "$0"`, east.DataDir()))
	east.Control("start")
	s.Plan("resume")
	s.AwaitReady(east, false)
	writer := pair.StartWriter(t, s.Witness, "127.0.0.1", time.Second)
	writer.AwaitWrites(east)
	_ = east.Command("sh", "-c", "cat /dev/zero >/run/wal/filler").Run() // it ends when the disk is full
	harness.Eventually(t, "the plan moves", func() bool {
		east.SQL("select pg_switch_wal()")
		return s.Status().Owner == "west"
	})
	writer.AwaitWrites(west)
	assertNothingLost(t, writer, west)
	assert.Regexp(t, `Data lag +at most 0 s`, s.Plan("report"))
}

func TestLabTheFurthestOfThreeIsPromoted(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"", "ANY 1 (east, west, north)", "FIRST 1 (north, west, east)"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			edit := exact
			if setting == "" {
				edit = pair.Impatient
			}
			s := pair.Start(t, pair.Options{Third: true, Synchronous: setting, Edit: edit})
			east, west, north := s.East, s.West, s.North
			writer := pair.StartWriter(t, s.Witness, "127.0.0.1", time.Second)
			receiver, err := strconv.Atoi(west.SQL("select pid from pg_stat_wal_receiver"))
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(receiver, syscall.SIGSTOP))
			writer.AwaitWrites(east)
			east.Chassis.Set(false)
			require.NoError(t, syscall.Kill(receiver, syscall.SIGKILL)) // with all that its socket held
			s.AwaitOwner(north)
			writer.AwaitWrites(north)
			says(t, west, "select sender_host from pg_stat_wal_receiver where status = 'streaming'", north.Address)
			if setting != "" {
				assertNothingLost(t, writer, north)
			}
		})
	}
}

func TestLabWritesGoOnAfterAFailoverWithAnyStandby(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Synchronous: "*", Edit: pair.Impatient})
	writer := pair.StartWriter(t, s.Witness, "127.0.0.1", harness.Patience)
	s.Plan("failover", "--site", "west")
	writer.AwaitWrites(s.West)
	s.Plan("standby", "--site", "east")
	says(t, s.West, "show synchronous_standby_names", "*")
}

func TestLabLogicalSlotsSurviveWhereTheVersionAllows(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Layout: pair.Newest})
	east, west := s.East, s.West
	for _, h := range s.Servers() {
		h.Set("wal_level", "logical")
	}
	s.Witness.Node.Run("postgresql", "restart", "orders")
	east.SQL("select pg_create_logical_replication_slot('kept', 'pgoutput', failover => true)")
	east.SQL("select pg_create_logical_replication_slot('plain', 'pgoutput')")
	shows(t, s, "these logical replication slots would be lost: kept, plain;", "plan", "drill", "orders")
	s.Plan("standby", "--site", "west")
	harness.Eventually(t, "the slot is copied", func() bool {
		// A copy counts once the slot's subscriber has passed the point from which the standby keeps what it needs.
		east.SQL("select pg_log_standby_snapshot(); select pg_replication_slot_advance('kept', pg_current_wal_lsn())")
		return strings.Contains(s.Plan("drill"), "would be lost: plain;")
	})
	s.Plan("switchover", "--site", "west")
	says(t, west, slots, "east true, kept false")
	assert.NotContains(t, east.SQL(slots), "plain")
}
