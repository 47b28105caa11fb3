// Package pair runs PostgreSQL as people do: database hosts and a witness, each in namespaces of its own,
// so that the servers and examples/postgresql have their usual paths.
package pair

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// Password is that of each of the database's users.
const Password = "pg-MARKER-83"

// Layout is where a version of PostgreSQL has its programs, its data and its configuration.
type Layout struct{ Bin, Data, Config string }

// Debian is that of Debian's package.
var Debian = Layout{"/usr/lib/postgresql/15/bin", "/var/lib/postgresql/15/main", "/etc/postgresql/15/main"}

// Plain is that of initdb, with the programs in a folder.
func Plain(bin string) Layout {
	return Layout{bin, "/var/lib/postgresql/data", "/var/lib/postgresql/data"}
}

// Newest is the latest version that is tested.
var Newest = Plain("/opt/postgresql-18/bin")

// Sites is the hosts on their network. North is nil unless there is a third server.
type Sites struct {
	East, West, North, Witness *Host
	Network                    *labenv.Network
	t                          testing.TB
	layout                     Layout
}

// NewSites makes two database hosts and a witness, with nothing running. With the zero layout they have Debian's,
// unless LAB_POSTGRESQL names the programs of another version.
func NewSites(t testing.TB, layout Layout) *Sites {
	if bin := os.Getenv("LAB_POSTGRESQL"); bin != "" {
		layout = cmp.Or(layout, Plain(bin))
	}
	s := &Sites{Network: labenv.NewNetwork(t), t: t, layout: cmp.Or(layout, Debian)}
	s.East = newHost(t, s.Network, "east", 1, s.layout)
	s.West = newHost(t, s.Network, "west", 2, s.layout)
	s.Witness = newHost(t, s.Network, "witness", 3, s.layout)
	return s
}

// Other returns the other of east and west.
func (s *Sites) Other(h *Host) *Host {
	if h == s.East {
		return s.West
	}
	return s.East
}

// Example reads a file of examples/postgresql.
func Example(t testing.TB, name string) string {
	content, err := os.ReadFile(harness.Root("examples", "postgresql", name))
	require.NoError(t, err)
	return string(content)
}

// StartProxy runs HAProxy at the witness.
func (s *Sites) StartProxy(config string) {
	w := s.Witness
	harness.Background(s.t, w.Command("haproxy", "-db", "-f", harness.WriteFile(s.t, w.Dir, "haproxy.cfg", config)))
	harness.Eventually(s.t, "HAProxy listens", func() bool {
		_, err := os.Stat(w.File("/run/haproxy/admin.sock"))
		return err == nil
	})
}

// Install makes an empty server, as the package does, that takes clients with a password from anywhere.
func (h *Host) Install(settings string) {
	if h.layout == Debian {
		labenv.Output(h.t, h.Command("pg_createcluster", "15", "main", "--", "--no-sync"))
	} else {
		labenv.Output(h.t, h.AsPostgres("initdb", "--no-sync", "--auth-local=peer", "--auth-host=scram-sha-256", h.DataDir()))
	}
	h.Append("postgresql.conf", "unix_socket_directories = '/var/run/postgresql'\nshared_buffers = 16MB\n"+settings)
}

// Append adds to one of the server's configuration files.
func (h *Host) Append(name, text string) {
	path := h.layout.Config + "/" + name
	require.NoError(h.t, os.WriteFile(h.File(path), []byte(h.Read(path)+text+"\n"), 0o600))
}

const (
	listening = "listen_addresses = '*'\n"
	anyClient = "host all,replication all all scram-sha-256"
)

// StartServers makes east a primary and west its standby by hand, as their owner did long before Holdfast came.
// The options are for pg_basebackup.
func (s *Sites) StartServers(settings, standbyName string, options ...string) {
	east, west := s.East, s.West
	east.Install(listening + settings)
	east.Append("pg_hba.conf", anyClient)
	east.Control("start")
	require.Empty(s.t, east.SQL(Schema+"; create role replicator login replication password '"+Password+"'"))
	if s.layout == Debian {
		labenv.Output(s.t, west.Command("cp", "-a", east.Dir+"/etc/postgresql/15", "/etc/postgresql"))
	}
	source := "user=replicator host=" + east.Address + " application_name=" + standbyName
	backup := []string{"pg_basebackup", "--no-sync", "-c", "fast", "-R", "-D", west.DataDir(), "-d", source}
	labenv.Output(s.t, west.AsPostgres(append(backup, options...)...))
	west.Control("start")
}

// StartNodes runs a node at each site, and a BMC for each database host.
func (s *Sites) StartNodes() {
	s.Witness.startNode(s.Witness)
	s.equip(s.East)
	s.equip(s.West)
	s.t.Cleanup(s.explainFailure)
}

func (s *Sites) equip(h *Host) {
	h.startNode(s.Witness)
	h.Chassis, h.bmcNS = &labenv.Chassis{Switch: h.power}, s.Network.Join(s.t, h.bmcAddress()+"/16")
	h.StartBMC()
}

// AddNorth makes a third database host, with a node and a BMC and no server.
func (s *Sites) AddNorth() {
	s.North = newHost(s.t, s.Network, "north", 4, s.layout)
	s.equip(s.North)
}

// Options change the example.
type Options struct {
	Layout Layout
	// Third adds a standby at north.
	Third bool
	// Synchronous is each server's synchronous_standby_names.
	Synchronous string
	// Edit changes holdfast.yaml.
	Edit func(string) string
}

// AnyOther has each write wait for one standby, whichever servers there are.
func AnyOther(third bool) string {
	if third {
		return "ANY 1 (east, west, north)"
	}
	return "east, west"
}

// Impatient shortens the example's waits, which a test need not sit out.
var Impatient = strings.NewReplacer(
	"primary_unhealthy_for_seconds: 15", "primary_unhealthy_for_seconds: 3", "after_seconds: 20", "after_seconds: 10",
	"max_lag_seconds: 25", "max_lag_seconds: 10", "unhealthy_for_seconds: 5", "unhealthy_for_seconds: 2",
).Replace

// Start applies the example to two running servers, and returns once east owns the plan and could fail over.
func Start(t testing.TB, options Options) *Sites {
	s := NewSites(t, options.Layout)
	s.StartServers("wal_log_hints = on\nwal_keep_size = 1GB\n"+
		"wal_retrieve_retry_interval = 1s\nwal_receiver_timeout = 10s", "west")
	require.Empty(t, s.East.SQL("create role holdfast superuser login password '"+Password+"'"))
	for _, h := range []*Host{s.East, s.West} {
		rules := s.layout.Config + "/pg_hba.conf"
		require.NoError(t, os.WriteFile(h.File(rules), []byte("local all holdfast scram-sha-256\n"+h.Read(rules)), 0o600))
		h.SQL("select pg_reload_conf()")
	}
	s.StartProxy(Example(t, "haproxy.cfg") + "\tserver north 10.0.0.4:5432 disabled\n")
	s.StartNodes()
	s.Witness.Node.Apply(s.example(options.Edit))
	s.Plan("adopt", "--site", "east")
	if options.Third {
		s.AddNorth()
		s.Witness.Node.Run("postgresql", "protect", "orders", s.North.Fence(), "--fence-credentials", "file:bmc", "--apply")
	}
	if options.Synchronous != "" {
		for _, h := range s.Servers() {
			h.Set("synchronous_standby_names", options.Synchronous)
		}
	}
	s.AwaitReady(s.East, options.Synchronous != "" && options.Synchronous != "*")
	return s
}

func (s *Sites) example(edit func(string) string) string {
	document := Example(s.t, "holdfast.yaml")
	if s.layout != Debian {
		document = regexp.MustCompile(`config_file: .*`).ReplaceAllString(document, "bin_dir: "+s.layout.Bin)
		document = strings.ReplaceAll(document, Debian.Data, s.layout.Data)
	}
	if edit == nil {
		return document
	}
	return edit(document)
}

// Servers lists the database hosts.
func (s *Sites) Servers() []*Host {
	if s.North == nil {
		return []*Host{s.East, s.West}
	}
	return []*Host{s.East, s.West, s.North}
}

// Plan runs one of the plan's commands at the witness, which must succeed.
func (s *Sites) Plan(command string, args ...string) string {
	s.t.Helper()
	return s.Witness.Node.Run(append([]string{"plan", command, "orders"}, args...)...)
}

// Status reads the plan at the witness.
func (s *Sites) Status() wire.PlanStatus { return s.Witness.Node.PlanStatus("orders") }

// Await waits for the plan.
func (s *Sites) Await(what string, holds func(wire.PlanStatus) bool) {
	s.t.Helper()
	harness.Eventually(s.t, what, func() bool { time.Sleep(30 * time.Millisecond); return holds(s.Status()) })
}

// AwaitOwner waits until a site is active.
func (s *Sites) AwaitOwner(owner *Host) {
	s.t.Helper()
	s.Await(owner.Site+" is active", func(status wire.PlanStatus) bool {
		return status.State == "ACTIVE" && status.Owner == owner.Site
	})
}

// AwaitReady waits until a site owns the plan, every other server streams from it, and a failover to each would finish.
func (s *Sites) AwaitReady(owner *Host, synchronous bool) {
	s.t.Helper()
	standbys := fmt.Sprint(len(s.Servers()) - 1)
	s.Await(owner.Site+" owns the plan, with its standbys", func(status wire.PlanStatus) bool {
		settled := status.State == "ACTIVE" && status.Owner == owner.Site && len(status.Debts) == 0
		if !settled || synchronous && len(status.Synchronous) == 0 && status.Quorum == nil {
			return false
		}
		if owner.SQL("select count(*) from pg_stat_replication where state = 'streaming'") != standbys {
			return false
		}
		drill := s.Witness.Node.GraphQL(`{drill(id: "orders") {sites {blocked}}}`, nil)
		return fmt.Sprint(strings.Count(drill, `"blocked":""`)) == standbys
	})
}

func (s *Sites) explainFailure() {
	if !s.t.Failed() {
		return
	}
	for _, command := range [][]string{
		{"plan", "report", "orders"}, {"plan", "drill", "orders"}, {"get", "attention"}, {"postgresql", "status"},
	} {
		s.t.Log(s.Witness.Node.Try("", command...).Stdout)
	}
	for _, h := range s.Servers() {
		logs := []string{"/var/log/postgresql/by-hand.log", h.DataDir() + ".holdfast/postgresql.log"}
		for _, log := range logs {
			lines := strings.Split(h.Read(log), "\n")
			s.t.Logf("%s at %s ends:\n%s", log, h.Site, strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	}
}
