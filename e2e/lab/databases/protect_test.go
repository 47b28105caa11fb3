//go:build lab

// Package databases runs PostgreSQL under Holdfast through its first day and the ones after.
package databases

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
	"holdfast/e2e/lab/pair"
)

func TestMain(m *testing.M) { harness.Main(m) }

// says waits until a server gives an answer.
func says(t *testing.T, h *pair.Host, statement, want string) {
	t.Helper()
	harness.Eventually(t, h.Site+" answers "+statement+" with "+want, func() bool { return h.SQL(statement) == want })
}

func shows(t *testing.T, s *pair.Sites, want string, command ...string) {
	t.Helper()
	harness.Eventually(t, strings.Join(command, " ")+" shows "+want, func() bool {
		return strings.Contains(s.Witness.Node.Run(command...), want)
	})
}

const slots = "select string_agg(slot_name || ' ' || active, ', ' order by slot_name) from pg_replication_slots"

func protect(s *pair.Sites, more ...string) harness.Result {
	args := []string{"postgresql", "protect", "orders", s.East.Fence(), s.West.Fence(), "--fence-credentials", "local:bmc"}
	return s.Witness.Node.Try("", append(args, more...)...)
}

func TestLabProtectTakesOverADebianPair(t *testing.T) {
	t.Parallel()
	s := pair.NewSites(t, pair.Debian)
	s.StartServers("", "node2", "--create-slot", "--slot", "node2")
	s.StartNodes()
	east, west, node := s.East, s.West, s.Witness.Node
	east.Set("synchronous_standby_names", "node2")
	east.SQL("select pg_create_physical_replication_slot('forgotten', true)")

	node.Fails(7, "Name the fence of site west", "postgresql", "protect", "orders", "--site", "east,west")
	node.Fails(7, "has no such node", "postgresql", "protect", "orders", "--site", "east,south")
	protect(s).Expect(t, 7, "No node has the secret local:bmc")
	node.Feed("wrong-MARKER", "secret", "set", "wrong")
	protect(s, "--fence-credentials", "local:wrong", "--apply").Expect(t, 7, "A fence does not work")
	node.Feed(labenv.BMCPassword, "secret", "set", "bmc")

	const startConf = "/etc/postgresql/15/main/start.conf"
	preview := protect(s)
	preview.Expect(t, 0, "a standby of PostgreSQL 15 in /var/lib/postgresql/15/main")
	assert.Contains(t, preview.Stderr, "set "+startConf+" to manual")
	assert.Contains(t, preview.Stderr, "after a failover writes will wait")
	assert.Contains(t, east.Read(startConf), "\nauto")
	assert.Equal(t, "0", east.SQL("select count(*) from pg_roles where rolname = 'holdfast'"))

	writer := pair.StartWriter(t, s.Witness, east.Address, harness.Patience)
	writer.AwaitWrites(east)
	for range 2 {
		protect(s, "--apply").Expect(t, 0, "")
	}
	s.AwaitReady(east, true)
	writer.AwaitWrites(east)
	writer.Stop()
	assert.Zero(t, writer.Doubts(), "no client loses its connection")
	says(t, east, "show synchronous_standby_names", `FIRST 1 ("west")`)
	says(t, west, "show synchronous_standby_names", `FIRST 1 ("east")`)
	for _, h := range s.Servers() {
		harness.Eventually(t, "systemd leaves it alone", func() bool {
			return strings.HasSuffix(h.Read(startConf), "\nmanual\n")
		})
		assert.NotContains(t, h.Node.Stderr(), "MARKER")
	}
	assertHasTheExamplesTimes(t, s)
	shows(t, s, "After a failover to site west, writes would wait", "get", "attention")

	assert.Regexp(t, `orders +west +standby +1 +0/\w+ +\d+ +[\d.]+ +sync +wal_log_hints`, node.Run("postgresql", "status"))
	assert.Equal(t, 1.0, node.Metric(`holdfast_postgresql_pending_restart{plan="orders",site="east"}`))
	node.Run("postgresql", "restart", "orders")
	assert.NotContains(t, node.Run("postgresql", "status"), "wal_log_hints")
	assert.EqualValues(t, 1, s.Status().Epoch)

	s.AwaitReady(east, true)
	s.Plan("switchover", "--site", "west")
	says(t, west, slots, "east true")
	says(t, east, slots, "")
	s.AwaitReady(west, true)
	s.Plan("switchover", "--site", "east")
	says(t, east, slots, "node2 true")
	says(t, west, slots, "")
	assert.Regexp(t, `orders\.\d+ +restart +west +done`, node.Run("get", "operations"))
}

// assertHasTheExamplesTimes holds protect to the settings that the benchmarks measure.
func assertHasTheExamplesTimes(t *testing.T, s *pair.Sites) {
	var made wire.PlanView
	s.Witness.Node.JSON(&made, "get", "plan", "orders")
	documents, problems := manifest.Read(manifest.File{Content: []byte(pair.Example(t, "holdfast.yaml"))})
	require.Empty(t, problems)
	example := spec.Read(documents).Plans[0].Config
	assert.Equal(t, example.Fencing, made.Config.Fencing)
	assert.Equal(t, example.Failover, made.Config.Failover)
}

// The guide's first command, on a primary alone: one host has the package's empty server, and the other none.
func TestLabProtectMakesStandbys(t *testing.T) {
	t.Parallel()
	s := pair.NewSites(t, pair.Debian)
	east, west := s.East, s.West
	east.Install("max_connections = 150\nwal_log_hints = on")
	west.Install("")
	for _, h := range s.Servers() {
		h.Control("start")
	}
	s.StartNodes()
	s.Witness.Node.Feed(labenv.BMCPassword, "secret", "set", "bmc")
	protect(s).Expect(t, 7, "The sites east and west each run a primary")
	protect(s, "--replace", "west").Expect(t, 7, "does not listen at 10.0.0.1")
	east.Append("postgresql.conf", "listen_addresses = '*'")
	east.Append("pg_hba.conf", "host all app all scram-sha-256")
	east.Control("restart")
	require.Empty(t, east.SQL(pair.Schema))
	west.SQL("create table only_at_west ()")

	protect(s, "--replace", "west", "--rejoin", "--apply").Expect(t, 0, "base backup")
	s.AwaitReady(east, false)
	assert.Equal(t, "150", west.SQL("show max_connections"))
	assert.Regexp(t, `replaced-\w+/data/PG_VERSION`, labenv.Output(t, west.Command("find", west.DataDir()+".holdfast")))

	s.AddNorth()
	s.Witness.Node.Run("postgresql", "protect", "orders", s.North.Fence(), "--fence-credentials", "local:bmc", "--apply")
	s.AwaitReady(east, false)
	s.Plan("failover", "--site", "north")
	s.AwaitReady(s.North, false) // west follows, and east comes back by itself
	assert.Empty(t, s.Witness.AskOverTCP(s.North, "insert into writes values (1)"))
	for _, h := range []*pair.Host{east, west} {
		harness.Eventually(t, "it serves readers", func() bool { return s.Witness.AskOverTCP(h, "table writes") == "1" })
	}
}

func healthOf(t *testing.T, s *pair.Sites, route string) int {
	url := s.Witness.Node.URL + "/health/plans/" + route
	request, err := http.NewRequestWithContext(t.Context(), http.MethodOptions, url, nil)
	require.NoError(t, err)
	response, err := s.Witness.Node.HTTP.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func TestLabAStandbyServesReadersAndNeverWriters(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{})
	west := s.West
	readable := func() bool { return s.Witness.AskOverTCP(west, "select pg_is_in_recovery()") == "t" }
	harness.Eventually(t, "west serves readers", readable)
	for route, want := range map[string]int{
		"orders/primary?site=east": 200, "orders/primary?site=west": 503, "orders/primary": 503, "other/primary": 503,
		"orders/replica?site=west": 200, "orders/replica?site=east": 503,
	} {
		assert.Equal(t, want, healthOf(t, s, route), route)
	}

	west.KillDatabase()
	shows(t, s, "is restarting the standby, which had died", "get", "events")
	harness.Eventually(t, "it serves readers again", readable)

	// Its node cannot close the port now, and a client is connected already.
	writer := pair.StartWriter(t, s.Witness, west.Address, time.Second)
	west.Node.Signal(syscall.SIGSTOP)
	require.Equal(t, "t", west.SQL("select pg_promote()"))
	assert.Regexp(t, "timeout|timed out", s.Witness.AskOverTCP(west, "select 1"))
	west.Node.Signal(syscall.SIGCONT)
	shows(t, s, "Site west does not own the plan, and it is active", "get", "attention")
	assert.Regexp(t, "timeout|timed out", s.Witness.AskOverTCP(west, "select 1"))
	writer.Stop()
	assert.Empty(t, writer.Writes())
	assert.Equal(t, 503, healthOf(t, s, "orders/replica?site=west"))
}

func TestLabTheConsoleProtectsADatabase(t *testing.T) {
	t.Parallel()
	s := pair.NewSites(t, pair.Debian)
	s.East.Install("listen_addresses = '*'")
	s.East.Control("start")
	s.StartNodes()
	node := s.Witness.Node
	node.Feed(labenv.BMCPassword, "secret", "set", "bmc")
	s.Witness.NS.Browse(t, node, "databases.spec.ts")
	assert.Equal(t, "on", s.West.SQL("show wal_log_hints"))
}

func TestLabTheRunbook(t *testing.T) {
	t.Parallel()
	s := pair.Start(t, pair.Options{Layout: pair.Newest})
	s.AddNorth()
	runbook, err := os.ReadFile(harness.Root("docs", "postgresql-runbook.md"))
	require.NoError(t, err)
	node := s.Witness.Node
	node.Feed(labenv.BMCPassword, "secret", "set", "bmc")
	shell := s.Witness.Command("bash")
	shell.Env = append(shell.Env, "HOLDFAST_URL="+node.URL, "HOLDFAST_TOKEN="+node.Token,
		"PGUSER=holdfast", "PGDATABASE=postgres")
	labenv.Follow(t, shell, string(runbook))
}
