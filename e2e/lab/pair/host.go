package pair

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// Host is one site's machine. It has a network, a /run and PostgreSQL's folders of its own.
type Host struct {
	Site, Address string
	// Dir is for the files that need no particular path.
	Dir     string
	NS      *labenv.Namespace
	Node    *harness.Node
	Chassis *labenv.Chassis
	BMC     *harness.Process

	t      testing.TB
	layout Layout
	bmcNS  *labenv.Namespace
	// mounts is a process that keeps the host's mount namespace, and that no power cut ends.
	mounts *harness.Process
}

// ownFolders has a stand-in for systemctl, which says that the host is stopping once a file is there.
const ownFolders = `set -e; mount -t tmpfs tmpfs /run; install -d -o postgres /run/postgresql; mkdir /run/haproxy
for folder in /etc/postgresql /var/lib/postgresql /var/log/postgresql; do
	install -d -o postgres "$0$folder"; mount --bind "$0$folder" $folder
done
mkdir "$0/bin"; printf '#!/bin/sh\n[ -e /run/stopping ] && echo stopping\n' >"$0/bin/systemctl"
chmod +x "$0/bin/systemctl"
echo ready; exec sleep infinity`

func newHost(t testing.TB, network *labenv.Network, site string, number int, layout Layout) *Host {
	h := &Host{Site: site, Address: fmt.Sprint("10.0.0.", number), Dir: labenv.Dir(t), t: t, layout: layout}
	keeper := exec.Command("unshare", "--mount", "sh", "-c", ownFolders, h.Dir)
	keeper.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	h.mounts = harness.Background(t, keeper)
	h.mounts.AwaitOutput("ready")
	h.NS = network.Join(t, h.Address+"/16")
	t.Cleanup(h.NS.KillAll)
	return h
}

func (h *Host) enter() []string {
	return []string{"nsenter", fmt.Sprintf("--mount=/proc/%d/ns/mnt", h.mounts.PID()), "--"}
}

// File returns the path at which the test finds one of the host's files.
func (h *Host) File(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.mounts.PID(), path) }

// Read returns one of the host's files, or "".
func (h *Host) Read(path string) string {
	content, _ := os.ReadFile(h.File(path))
	return string(content)
}

// Command returns a command of root's on the host.
func (h *Host) Command(args ...string) *exec.Cmd {
	words := slices.Concat(h.enter(), args)
	cmd := h.NS.Command(words[0], words[1:]...)
	cmd.Env = []string{
		"PGPASSWORD=" + Password, "PGHOST=/var/run/postgresql", "LC_ALL=C",
		"PATH=" + h.layout.Bin + ":/usr/sbin:/usr/bin:/bin:" + filepath.Dir(harness.Binary()),
	}
	return cmd
}

// AsPostgres returns a command of that user's.
func (h *Host) AsPostgres(args ...string) *exec.Cmd {
	return h.Command(append([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"}, args...)...)
}

// DataDir is the database's, as the host sees it.
func (h *Host) DataDir() string { return h.layout.Data }

// SQL runs a statement over the host's socket, and returns what psql says.
func (h *Host) SQL(statement string) string {
	said, _ := h.AsPostgres("psql", "-XAtq", "postgres", "-c", statement).CombinedOutput()
	return strings.TrimSpace(string(said))
}

// Set changes a setting, and has the server read its files again.
func (h *Host) Set(name, value string) {
	require.Empty(h.t, h.SQL("alter system set "+name+" = '"+value+"'"))
	h.SQL("select pg_reload_conf()")
}

// AskOverTCP runs a statement on a server as an application on this host would, and returns what psql says.
func (h *Host) AskOverTCP(server *Host, statement string) string {
	target := "user=app dbname=postgres connect_timeout=2 tcp_user_timeout=2000 host=" + server.Address
	said, _ := h.Command("psql", "-XAtq", target, "-c", statement).CombinedOutput()
	return strings.TrimSpace(string(said))
}

// Control runs pg_ctl on the host's server.
func (h *Host) Control(args ...string) {
	h.t.Helper()
	args = append([]string{"pg_ctl", "--pgdata", h.DataDir(), "--log", "/var/log/postgresql/by-hand.log"}, args...)
	if h.layout.Config != h.layout.Data {
		args = append(args, "-o", "-c config_file="+h.layout.Config+"/postgresql.conf")
	}
	labenv.Output(h.t, h.AsPostgres(args...))
}

// Postmaster returns the id of the server's first process.
func (h *Host) Postmaster() int {
	pid, err := strconv.Atoi(strings.SplitN(h.Read(h.DataDir()+"/postmaster.pid"), "\n", 2)[0])
	require.NoError(h.t, err)
	return pid
}

// KillDatabase ends the postmaster and its children as kill -9 does.
func (h *Host) KillDatabase() {
	postmaster := strconv.Itoa(h.Postmaster())
	children, _ := exec.Command("pgrep", "-P", postmaster).Output()
	for _, text := range append([]string{postmaster}, strings.Fields(string(children))...) {
		pid, _ := strconv.Atoi(text)
		_ = syscall.Kill(pid, syscall.SIGKILL) // a child may just have ended
	}
}

// ShutDown does what systemd would: it stops the node, and then the power goes.
func (h *Host) ShutDown() {
	require.NoError(h.t, os.WriteFile(h.File("/run/stopping"), nil, 0o600))
	require.Zero(h.t, h.Node.Stop())
	h.Chassis.Set(false)
}

func (h *Host) startNode(witness *Host) {
	harness.WriteFile(h.t, h.Dir, "secrets/bmc", labenv.BMCPassword)
	harness.WriteFile(h.t, h.Dir, "secrets/postgres", Password)
	h.Node = harness.NewNode(h.t, "--node", h.Site, "--site", h.Site,
		"--listen", "127.0.0.1:7470", "--cluster-listen", net.JoinHostPort(h.Address, "7471"),
		"--automatic-failover", "--secrets-dir", h.Dir+"/secrets")
	path := "PATH=" + h.Dir + "/bin:" + os.Getenv("PATH")
	h.Node.Prefix = slices.Concat(h.NS.PrefixAs(0), h.enter(), []string{"env", path})
	h.Node.HTTP = h.NS.HTTPClient()
	if h != witness {
		invite := harness.WriteFile(h.t, h.Dir, "invite", witness.Node.Run("cluster", "invite"))
		h.Node.Flags = append(h.Node.Flags, "--join-file", invite)
	}
	h.Node.Start()
}

func (h *Host) bmcAddress() string { return strings.Replace(h.Address, ".0.0.", ".0.9.", 1) }

// Fence is the host's BMC, as protect takes it.
func (h *Host) Fence() string {
	return "--fence=" + h.Site + "=ipmi://" + labenv.BMCUser + "@" + h.bmcAddress()
}

// StartBMC starts the host's BMC, or starts it again.
func (h *Host) StartBMC() { h.BMC = labenv.StartBMC(h.t, h.bmcNS, h.bmcAddress(), h.Chassis) }

// power is called by the chassis. Off is silence and the end of every process. On is a boot, with an empty firewall.
func (h *Host) power(on bool) {
	if !on {
		h.NS.IP(h.t, "link set eth0 down")
		h.NS.KillAll()
		return
	}
	_ = os.Remove(h.File("/run/stopping")) // it was not shut down
	labenv.Output(h.t, h.NS.Command("nft", "flush ruleset"))
	h.NS.IP(h.t, "link set eth0 up")
	h.reuseProcessID()
	// The node tells a boot by the kernel's id of it, which this host shares with all.
	journal, _ := filepath.Glob(h.Node.DataDir + "/firewall/dead-man-*.json")
	for _, file := range journal {
		labenv.Output(h.t, exec.Command("sed", "-i", `s/"boot":"/&earlier-/`, file))
	}
	h.Node.Start()
}

// reuseProcessID gives the id in the last boot's lock files to another process of the server's user.
func (h *Host) reuseProcessID() {
	other := h.AsPostgres("sleep", "infinity")
	require.NoError(h.t, other.Start())
	go func() { _ = other.Wait() }() // the next power cut ends it
	for _, lock := range []string{h.DataDir() + "/postmaster.pid", "/run/postgresql/.s.PGSQL.5432.lock"} {
		if _, rest, found := strings.Cut(h.Read(lock), "\n"); found {
			require.NoError(h.t, os.WriteFile(h.File(lock), fmt.Appendf(nil, "%d\n%s", other.Process.Pid, rest), 0o600))
		}
	}
}
