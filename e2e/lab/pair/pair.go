// Package pair runs examples/postgresql as its guide says: two database hosts and a witness, each in a namespace.
// Only the paths are changed, so that the hosts can share one file system.
package pair

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// Password is that of the database's user.
const Password = "pg-MARKER-83"

// Host is one site's machine.
type Host struct {
	Site, Address, Dir string
	NS                 *labenv.Namespace
	Node               *harness.Node
	Chassis            *labenv.Chassis
	// Starter is start-server, since the last boot.
	BMC, Starter *harness.Process

	t     testing.TB
	bmcNS *labenv.Namespace
}

// Sites is the three hosts on their network, with nothing running.
type Sites struct {
	East, West, Witness *Host
	Network             *labenv.Network
	t                   testing.TB
}

// NewSites makes the hosts.
func NewSites(t testing.TB) *Sites {
	s := &Sites{Network: labenv.NewNetwork(t), t: t}
	for i, host := range []**Host{&s.East, &s.West, &s.Witness} {
		site := []string{"east", "west", "witness"}[i]
		h := &Host{Site: site, Address: fmt.Sprint("10.0.0.", i+1), Dir: labenv.Dir(t), t: t}
		h.NS, *host = s.Network.Join(t, h.Address+"/16"), h
		for _, folder := range []string{"lib", "run"} {
			labenv.Output(t, exec.Command("install", "-d", "-o", "postgres", filepath.Join(h.Dir, folder)))
		}
		t.Cleanup(h.NS.KillAll)
	}
	return s
}

// Other returns the other database host.
func (s *Sites) Other(h *Host) *Host {
	if h == s.East {
		return s.West
	}
	return s.East
}

func (h *Host) local(text string) string {
	return strings.NewReplacer(
		"/var/lib/postgresql", h.Dir+"/lib",
		"/var/run/postgresql", h.Dir+"/run",
		"/run/haproxy", h.Dir+"/run",
		"/etc/holdfast", h.Dir,
	).Replace(text)
}

func example(t testing.TB, name string) string {
	content, err := os.ReadFile(harness.Root("examples", "postgresql", name))
	require.NoError(t, err)
	return string(content)
}

func (h *Host) install(name string) string {
	return harness.WriteFile(h.t, h.Dir, name, h.local(example(h.t, name)))
}

// AsPostgres returns a command on the host.
func (h *Host) AsPostgres(args ...string) *exec.Cmd {
	cmd := h.NS.Command("setpriv", append([]string{"--reuid=postgres", "--regid=postgres", "--init-groups"}, args...)...)
	cmd.Dir = "/"
	cmd.Env = []string{
		"PGPASSWORD=" + Password, "PATH=/usr/bin:/bin:/usr/lib/postgresql/15/bin:" + filepath.Dir(harness.Binary()),
	}
	return cmd
}

// DataDir is the database's.
func (h *Host) DataDir() string { return h.Dir + "/lib/orders" }

// SQL runs a statement over the host's socket, and returns what psql says.
func (h *Host) SQL(statement string) string {
	psql := h.AsPostgres("psql", "-XAtq", "-h", h.Dir+"/run", "-U", "holdfast", "postgres", "-c", statement)
	said, _ := psql.CombinedOutput()
	return strings.TrimSpace(string(said))
}

// StartProxy runs HAProxy at the witness.
func (s *Sites) StartProxy(config string) {
	w := s.Witness
	file := harness.WriteFile(s.t, w.Dir, "haproxy.cfg", w.local(config))
	harness.Background(s.t, w.NS.Command("haproxy", "-db", "-f", file))
	harness.Eventually(s.t, "HAProxy listens", func() bool {
		_, err := os.Stat(w.Dir + "/run/admin.sock")
		return err == nil
	})
}

// Options change the example.
type Options struct {
	Synchronous bool
	// Edit changes holdfast.yaml.
	Edit func(string) string
}

// Start follows the guide, and returns once east owns the plan and could fail over.
func Start(t testing.TB, options Options) *Sites {
	s := NewSites(t)
	east, west := s.East, s.West
	labenv.Output(t, east.AsPostgres("sh", east.install("create-server"), "east"))
	labenv.Output(t, east.AsPostgres("pg_ctl", "start", "--pgdata", east.DataDir(), "--log", east.DataDir()+".log"))
	require.Empty(t, east.SQL(Schema))
	labenv.Output(t, west.AsPostgres("sh", west.install("create-server"), "west", east.Address))
	// The copy has brought east's path along.
	labenv.Output(t, exec.Command("sed", "-i", "s#"+east.Dir+"#"+west.Dir+"#", west.DataDir()+"/postgresql.conf"))
	labenv.Output(t, west.AsPostgres("sh", west.install("start-server")))
	s.StartProxy(example(t, "haproxy.cfg"))
	for _, h := range []*Host{s.Witness, east, west} {
		s.startNode(h)
	}
	for i, h := range []*Host{east, west} {
		h.install("start-server")
		labenv.Output(t, h.NS.Command("nft", "-f", h.install("dead-man.nft")))
		h.Chassis, h.bmcNS = &labenv.Chassis{Switch: h.power}, s.Network.Join(t, fmt.Sprintf("10.0.9.%d/16", i+1))
		h.StartBMC()
		if options.Synchronous {
			require.Empty(t, h.SQL("alter system set synchronous_standby_names = '"+s.Other(h).Site+"'"))
			h.SQL("select pg_reload_conf()")
		}
	}
	before, after, _ := strings.Cut(example(t, "holdfast.yaml"), "id: postgres-west\n")
	before = strings.ReplaceAll(before, "/run/haproxy", s.Witness.Dir+"/run")
	document := east.local(before) + "id: postgres-west\n" + west.local(after)
	if options.Edit != nil {
		document = options.Edit(document)
	}
	s.Witness.Node.Apply(document)
	s.Witness.Node.Run("plan", "adopt", "orders", "--site", "east")
	for _, h := range []*Host{east, west} {
		token := s.Witness.Node.Run("token", "create", "--plan", "orders", "--site", h.Site)
		harness.WriteFile(t, h.Dir, "lease.token", token)
	}
	t.Cleanup(s.explainFailure)
	s.AwaitReady(east, options.Synchronous)
	return s
}

func (s *Sites) startNode(h *Host) {
	harness.WriteFile(s.t, h.Dir, "secrets/bmc", labenv.BMCPassword)
	harness.WriteFile(s.t, h.Dir, "secrets/postgres", Password)
	h.Node = harness.NewNode(s.t, "--node", h.Site, "--site", h.Site,
		"--listen", "127.0.0.1:7470", "--cluster-listen", net.JoinHostPort(h.Address, "7471"),
		"--automatic-failover", "--secrets-dir", h.Dir+"/secrets")
	h.Node.Prefix, h.Node.HTTP = h.NS.PrefixAs(0), h.NS.HTTPClient()
	if h != s.Witness {
		invite := harness.WriteFile(s.t, h.Dir, "invite", s.Witness.Node.Run("cluster", "invite"))
		h.Node.Flags = append(h.Node.Flags, "--join-file", invite)
	}
	h.Node.Start()
}

// StartBMC starts the host's BMC, or starts it again.
func (h *Host) StartBMC() {
	h.BMC = labenv.StartBMC(h.t, h.bmcNS, strings.Replace(h.Address, ".0.0.", ".0.9.", 1), h.Chassis)
}

// power is called by the chassis. Off is silence and the end of every process; on is a boot.
func (h *Host) power(on bool) {
	if !on {
		h.NS.IP(h.t, "link set eth0 down")
		h.NS.KillAll()
		return
	}
	labenv.Output(h.t, h.NS.Command("nft", "flush ruleset; include \""+h.Dir+"/dead-man.nft\""))
	h.NS.IP(h.t, "link set eth0 up")
	// A real boot gives the last one's process ids to nobody that it could mistake for a server.
	_ = os.Remove(h.DataDir() + "/postmaster.pid")
	_ = os.Remove(h.Dir + "/run/.s.PGSQL.5432.lock")
	h.Node.Start()
	server := h.AsPostgres("sh", h.Dir+"/start-server")
	server.Env = append(server.Env, "HOLDFAST_URL=http://127.0.0.1:7470")
	h.Starter = harness.Background(h.t, server)
}

// Status reads the plan at the witness.
func (s *Sites) Status() wire.PlanStatus { return s.Witness.Node.PlanStatus("orders") }

// Await waits for the plan.
func (s *Sites) Await(what string, holds func(wire.PlanStatus) bool) {
	s.t.Helper()
	harness.Eventually(s.t, what, func() bool { time.Sleep(30 * time.Millisecond); return holds(s.Status()) })
}

// AwaitReady waits until a site owns the plan, and the leader's drill says that it could fail over.
func (s *Sites) AwaitReady(owner *Host, synchronous bool) {
	s.t.Helper()
	s.Await(owner.Site+" owns the plan, with a standby", func(status wire.PlanStatus) bool {
		return status.State == "ACTIVE" && status.Owner == owner.Site && len(status.Debts) == 0 &&
			(!synchronous || len(status.Synchronous) == 1) &&
			s.Other(owner).SQL("select status from pg_stat_wal_receiver") == "streaming" &&
			strings.Contains(s.Witness.Node.GraphQL(`{drill(id: "orders") {sites {blocked}}}`, nil), `"blocked":""`)
	})
}

func (s *Sites) explainFailure() {
	if !s.t.Failed() {
		return
	}
	for _, command := range [][]string{{"plan", "report", "orders"}, {"plan", "drill", "orders"}, {"get", "attention"}} {
		s.t.Log(s.Witness.Node.Try("", command...).Stdout)
	}
	for _, h := range []*Host{s.East, s.West} {
		said, _ := exec.Command("tail", "-n", "15", h.DataDir()+".log", h.DataDir()+".holdfast/postgresql.log").Output()
		s.t.Logf("%s", said)
	}
}
