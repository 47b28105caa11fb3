//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/pair"
)

// patroni is Debian's, on the same hosts as the example, with an etcd member at each site and no watchdog.
type patroni struct {
	*pair.Sites
	t         *testing.T
	processes map[*pair.Host]*harness.Process
}

// patroniProxy is the example's, with the check that Patroni needs.
// It asks thirty times as often as Patroni's own sample does.
const patroniProxy = `global
	stats socket /run/haproxy/admin.sock mode 600 level admin
listen orders
	bind :5432
	retries 0
	timeout connect 300ms
	timeout check 1s
	timeout client 1h
	timeout server 1h
	timeout server-fin 1s
	option httpchk GET /primary
	default-server check port 8008 inter 100ms fall 1 rise 1 on-marked-down shutdown-sessions
	server east 10.0.0.1:5432
	server west 10.0.0.2:5432
`

func startPatroni(t *testing.T, settings string) *patroni {
	p := &patroni{pair.NewSites(t, pair.Plain(pair.Debian.Bin)), t, map[*pair.Host]*harness.Process{}}
	for _, h := range []*pair.Host{p.East, p.West, p.Witness} {
		peer, client := "http://"+h.Address+":2380", "http://"+h.Address+":2379"
		etcd := harness.Background(t, h.NS.Command("etcd", "--name", h.Site, "--data-dir", h.Dir+"/etcd",
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--initial-cluster", "east=http://10.0.0.1:2380,west=http://10.0.0.2:2380,witness=http://10.0.0.3:2380"))
		t.Cleanup(etcd.Kill)
	}
	harness.Eventually(t, "etcd has a leader", func() bool {
		return strings.Contains(p.ask(http.MethodGet, "10.0.0.3:2379/health", ""), "true")
	})
	for _, h := range []*pair.Host{p.East, p.West} {
		config := harness.WriteFile(t, h.Dir, "patroni.yaml", fmt.Sprintf(`
scope: orders
name: %s
restapi: {listen: "%s:8008", connect_address: "%[2]s:8008"}
etcd3: {hosts: ["10.0.0.1:2379", "10.0.0.2:2379", "10.0.0.3:2379"]}
watchdog: {mode: "off"}
bootstrap:
  dcs: {postgresql: {use_pg_rewind: true, parameters: {wal_log_hints: "on", wal_keep_size: 1GB}}, %s}
postgresql:
  listen: 0.0.0.0:5432
  connect_address: %[2]s:5432
  data_dir: %[4]s
  bin_dir: /usr/lib/postgresql/15/bin
  pgpass: /run/postgresql/pgpass
  basebackup: {checkpoint: fast}
  parameters: {unix_socket_directories: /var/run/postgresql}
  pg_hba: ["local all all trust", "host all,replication all all scram-sha-256"]
  authentication:
    superuser: {username: postgres, password: %[5]s}
    replication: {username: replicator, password: %[5]s}
`, h.Site, h.Address, settings, h.DataDir(), pair.Password))
		p.processes[h] = harness.Background(t, h.AsPostgres("patroni", config))
		t.Cleanup(p.processes[h].Kill)
		harness.Eventually(t, "east is the primary", func() bool {
			return strings.Contains(p.ask(http.MethodGet, "10.0.0.1:8008/cluster", ""), `"role": "leader", "state": "running"`)
		})
	}
	p.awaitStandby(p.East, strings.Contains(settings, "synchronous_mode"))
	require.Empty(t, p.East.SQL(pair.Schema))
	p.StartProxy(patroniProxy)
	return p
}

func (p *patroni) ask(method, place, body string) string {
	request, err := http.NewRequestWithContext(p.t.Context(), method, "http://"+place, strings.NewReader(body))
	require.NoError(p.t, err)
	response, err := p.Witness.NS.HTTPClient().Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

func (p *patroni) awaitStandby(owner *pair.Host, synchronous bool) {
	role := "replica"
	if synchronous {
		role = "sync_standby"
	}
	harness.Eventually(p.t, "there is a standby", func() bool {
		members := p.ask(http.MethodGet, owner.Address+":8008/cluster", "")
		return strings.Contains(members, `"role": "`+role+`", "state": "running"`) &&
			p.Other(owner).SQL("select status from pg_stat_wal_receiver") == "streaming"
	})
}
