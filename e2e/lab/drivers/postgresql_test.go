//go:build lab

package drivers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const databasePassword = `pg'MARK:ER\9`

// database is a server on loopback, with TLS. Its settings are outside its data directory, as Debian has them.
type database struct {
	controller
	site, dir, port string
}

func asPostgres(program string, args ...string) *exec.Cmd {
	asPostgres := []string{"--reuid=postgres", "--regid=postgres", "--init-groups"}
	asPostgres = append(asPostgres, "/usr/lib/postgresql/15/bin/"+program)
	cmd := exec.Command("setpriv", append(asPostgres, args...)...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "HOME=/nowhere", "PGPASSWORD="+databasePassword)
	return cmd
}

func startPair(t *testing.T) (a, b database) {
	link(t)
	dir := labenv.Dir(t)
	certificate := harness.NewCertificate(t, dir, "server")
	require.NoError(t, os.Chmod(certificate.KeyFile, 0o600))
	rules := harness.WriteFile(t, dir, "hba", "local all all trust\nhostssl all,replication all all scram-sha-256\n")
	password := harness.WriteFile(t, dir, "password", databasePassword)
	pair := []database{{site: "a", port: "5001"}, {site: "b", port: "5002"}}
	for i := range pair {
		d, other := &pair[i], pair[1-i]
		d.dir = filepath.Join(dir, d.site)
		config := harness.WriteFile(t, dir, d.site+".conf", fmt.Sprintf(
			"port = %s\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '%s'\n"+
				"hba_file = '%s'\nident_file = '/dev/null'\nssl = on\nssl_cert_file = '%s'\nssl_key_file = '%s'\n"+
				"wal_log_hints = on\nwal_keep_size = 1GB\n",
			d.port, dir, rules, certificate.CertFile, certificate.KeyFile))
		d.controller = controller{t: t, Type: postgresql.Type}
		d.auth, d.secrets = fields{"username": "postgres"}, fields{"password": databasePassword}
		d.connection = fields{
			"host": "127.0.0.1", "port": d.port, "node": d.site, "data_dir": d.dir, "config_file": config,
			"ca": certificate.Cert, "peers": other.site + "=127.0.0.1:" + other.port,
		}
	}
	a, b = pair[0], pair[1]
	labenv.Output(t, exec.Command("chown", "-R", "postgres:", dir))
	t.Cleanup(func() {
		a.do(a.call("stop", "a"), driver.Fence)
		b.do(b.call("stop", "a"), driver.Fence)
	})
	labenv.Output(t, asPostgres("initdb", "--no-sync", "--pwfile", password, a.dir))
	a.do(a.call("role", "a"), driver.Promote)
	a.sql("create table notes (text text)")
	labenv.Output(t, asPostgres("pg_basebackup", "--no-sync", "-c", "fast", "-h", "127.0.0.1", "-p", a.port, "-D", b.dir))
	b.do(b.call("role", "a"), driver.Rejoin)
	return a, b
}

func (d database) call(capability, owner string) driver.Call {
	offer, _ := d.Offer(capability)
	call := at(d.site, bind(capability, offer.Roles[0], "", ""))
	call.Owner = owner
	return call
}

func (d database) sql(statement string) string {
	said, _ := asPostgres("psql", "-XAtq", "-h", filepath.Dir(d.dir), "-p", d.port, "-c", statement).CombinedOutput()
	return strings.TrimSpace(string(said))
}

func (d database) truth() string {
	return d.sql("select pg_postmaster_start_time(), pg_is_in_recovery(), current_setting('synchronous_standby_names')")
}

func (d database) killPostmaster() {
	lock, err := os.ReadFile(filepath.Join(d.dir, "postmaster.pid"))
	require.NoError(d.t, err)
	pid, _ := strconv.Atoi(strings.Fields(string(lock))[0])
	require.NoError(d.t, syscall.Kill(pid, syscall.SIGKILL))
}

func (d database) awaitNotes(want string) {
	d.t.Helper()
	harness.Eventually(d.t, "site "+d.site+" has "+want, func() bool {
		return d.sql("select string_agg(text, ' ' order by text) from notes") == want
	})
}

func TestLabPostgreSQL(t *testing.T) {
	a, b := startPair(t)
	role, stop := a.call("role", "a"), a.call("stop", "a")
	a.conforms(suite{
		steps: append([]step{{role, driver.Demote, "stopped"}, {role, driver.Promote, "active"}}, fenceAndUnfence(stop)...),
		truth: a.truth,
	})
	b.conforms(suite{
		steps: []step{{b.call("role", "a"), driver.Rejoin, "standby"}},
		truth: b.truth, wrong: fields{"port": "1"}, wrongSecrets: wrongPassword,
	})
	b.with(fields{"data_dir": ""}).conforms(suite{
		steps: []step{
			{b.call("health", "a"), driver.Observe, "healthy"},
			{b.call("replication", "a"), driver.Observe, "ready"},
		},
		truth: b.truth, silent: fields{"host": blackHole},
	})
	_, err := a.with(fields{"ca": ""}).validate()
	assert.ErrorContains(t, err, "is not trusted")
	_, err = a.with(fields{"data_dir": b.dir}).validate()
	assert.ErrorContains(t, err, "is not one that this node sees running in")

	a.sql("alter system set default_transaction_read_only = on")
	a.sql("select pg_reload_conf()")
	assert.Equal(t, "active", a.sees(role), "read-only by a setting is no proof")

	// A backend that is busy does not notice that its postmaster is gone.
	conn, err := pgconn.Connect(t.Context(), "user=postgres port="+a.port+" host="+filepath.Dir(a.dir))
	require.NoError(t, err)
	busy := conn.Exec(context.Background(), "do $$ begin loop end loop; end $$")
	harness.Eventually(t, "it is busy", func() bool {
		return a.sql("select count(*) from pg_stat_activity where query like 'do %'") == "1"
	})
	a.killPostmaster()
	a.awaits(a.call("health", "a"), "unhealthy")
	assert.Equal(t, []string{"unknown", "unfenced"}, []string{a.sees(role), a.sees(stop)})
	a.do(a.call("restart", "a"), driver.Recover)
	assert.Error(t, busy.Close())
	assert.Equal(t, "active", a.sees(role))

	a.killPostmaster()
	a.awaits(role, "stopped")
	assert.Equal(t, "unknown", a.sees(stop), "it would start as a primary")
	a.do(a.call("stop", "b"), driver.Unfence)
	assert.Equal(t, "standby", a.sees(role), "a site that is not the owner is unfenced as a standby")
}

func TestLabPostgreSQLSwitchesOverAndRewinds(t *testing.T) {
	a, b := startPair(t)
	a.sql("insert into notes values ('1')")
	a.do(a.call("role", "a"), driver.Demote)
	written := a.do(a.call("role", "a"), driver.Observe).Position
	assert.GreaterOrEqual(t, *b.do(b.call("replication", "a"), driver.Observe).Position, *written)
	b.do(b.call("role", "b"), driver.Promote)
	assert.Empty(t, a.do(a.call("role", "b"), driver.Rejoin).Detail, "a clean switchover needs no rewind")
	b.sql("insert into notes values ('2')")
	a.awaitNotes("1 2")
	harness.Eventually(t, "an idle standby has no lag", func() bool {
		lag := a.do(a.call("replication", "b"), driver.Observe).LagSeconds
		return lag != nil && *lag == 0
	})

	a.do(a.call("stop", "b"), driver.Fence)
	for range 3 {
		b.sql("insert into notes values ('lost')")
	}
	b.sql("alter system set work_mem = '7MB'")
	b.killPostmaster()
	a.do(a.call("stop", "b"), driver.Unfence)
	behind := a.do(a.call("replication", "b"), driver.Observe)
	assert.True(t, behind.LagUntilNow && *behind.LagSeconds > 0)
	a.do(a.call("role", "a"), driver.Promote)
	a.sql("insert into notes values ('3')")

	b.do(b.call("stop", "a"), driver.Unfence)
	assert.Nil(t, b.do(b.call("replication", "a"), driver.Observe).LagSeconds,
		"a standby of another history is further on, and knows no lag")
	report := b.do(b.call("role", "a"), driver.Rejoin).Detail
	assert.Contains(t, report, "committed 3 transactions")
	b.awaitNotes("1 2 3")
	assert.Equal(t, "7MB", b.sql("show work_mem"), "it keeps its own settings")
	segments, _ := filepath.Glob(regexp.MustCompile(`saved in (\S+)`).FindStringSubmatch(report)[1] + "/00000002*03")
	require.NotEmpty(t, segments)
	log, err := os.ReadFile(segments[len(segments)-1])
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(log), "lost"))
	assert.NotContains(t, b.sql("show primary_conninfo"), "MARK")
}

func TestLabPostgreSQLSynchronousReplication(t *testing.T) {
	a, b := startPair(t)
	replication := a.call("replication", "a")
	becomes := func(want string) {
		t.Helper()
		harness.Eventually(t, want, func() bool {
			answer := a.do(replication, driver.Observe)
			return fmt.Sprint(answer.Replication, answer.Standbys) == want
		})
	}
	becomes("[]")
	a.sql("alter system set synchronous_standby_names = 'b'")
	a.sql("select pg_reload_conf()")
	becomes("synchronous[b]")
	b.do(b.call("stop", "a"), driver.Fence)
	becomes("stalled[]")
	for range 2 {
		a.do(replication, driver.Relax)
		becomes("relaxed[]")
	}
	a.sql("insert into notes values ('alone')")
	a.do(a.call("restart", "a"), driver.Recover)
	b.do(b.call("stop", "a"), driver.Unfence)
	becomes("relaxed[b]")
	for range 2 {
		a.do(replication, driver.Tighten)
		becomes("synchronous[b]")
	}
}
