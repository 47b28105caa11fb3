//go:build lab

package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// machine is systemd as process 1, on a throwaway copy of this machine's files that lacks the checkout.
type machine struct {
	t    *testing.T
	init string // its process id
}

func bootMachine(t *testing.T, ns *labenv.Namespace, shared ...string) *machine {
	labenv.Need(t, "systemd-nspawn", "systemd-container")
	args := []string{
		"--mount", harness.Root("e2e", "lab", "testdata", "machine"), labenv.Dir(t), "--tmpfs=" + harness.Root(),
	}
	for _, folder := range shared {
		args = append(args, "--bind="+folder)
	}
	m := &machine{t: t}
	booted := harness.Background(t, ns.Command("unshare", args...))
	harness.Eventually(t, "the machine has booted", func() bool {
		require.Empty(t, booted.Stderr())
		child, _ := exec.Command("pgrep", "--parent", fmt.Sprint(booted.PID()), "--exact", "systemd").Output()
		m.init = strings.TrimSpace(string(child))
		return m.init != "" && m.try("systemctl is-active lab.target").Code == 0
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.try("journalctl --no-pager | head -150").Stdout)
		}
	})
	return m
}

func (m *machine) try(script string) harness.Result {
	cmd := exec.Command("nsenter", "--target", m.init, "--all", "--root", "--wd", "sh", "-ec", script)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	return harness.Run(m.t, cmd)
}

func (m *machine) run(script string) string {
	m.t.Helper()
	result := m.try(script)
	require.Zero(m.t, result.Code, "%s\n%s%s", script, result.Stdout, result.Stderr)
	return result.Stdout
}

func (m *machine) await(script, text string) {
	m.t.Helper()
	harness.Eventually(m.t, script+" prints "+text, func() bool { return strings.Contains(m.try(script).Stdout, text) })
}

// checkOutlivesACrash sends SIGQUIT, at which a Go program ends as it does at a panic.
func (m *machine) checkOutlivesACrash(unit string) {
	m.t.Helper()
	before := m.run("systemctl show --value --property MainPID " + unit)
	m.run("kill -QUIT " + before)
	m.await("journalctl --no-pager", unit+".service: Main process exited, code=exited, status=2")
	harness.Eventually(m.t, unit+" runs again", func() bool {
		now := m.run("systemctl show --value --property MainPID " + unit)
		return now != before && m.try("systemctl is-active "+unit).Code == 0
	})
	// No process is killed for this: systemd hears of that through cgroup v2's memory controller, which few labs have.
	assert.Equal(m.t, "continue\n", m.run("systemctl show --value --property OOMPolicy "+unit))
}

func TestLabThePackageRunsTheMainJobUnderSystemd(t *testing.T) {
	t.Parallel()
	ns := labenv.NewNamespace(t)
	shared := labenv.Dir(t)
	docker := labenv.StartDocker(t, ns)
	sites := harness.StartControllerOn(t, ns.Listen(t, "127.0.0.1:0"))
	docker.Import(t, standinImage, labenv.Build(t, "holdfast/e2e/lab/standin"))
	labenv.Output(t,
		exec.Command(harness.Root("packaging", "deb"), harness.Binary(), runtime.GOARCH, "v1.0.0-rc1", shared))
	harness.WriteFile(t, shared, "plan.yaml", sites.Plan())
	harness.WriteFile(t, shared, "plane.yaml", planeManifest(standinImage))
	m := bootMachine(t, ns, shared, filepath.Dir(strings.TrimPrefix(docker.Host, "unix://")))
	install := "dpkg --install " + shared + "/holdfast_1.0.0~rc1_*.deb"

	m.run(install + "; systemd-analyze verify --recursive-errors=no holdfast.service holdfast-agent.service")
	assert.NotZero(t, m.try("systemctl is-active holdfast holdfast-agent").Code, "installing starts nothing")
	m.run(fmt.Sprintf(`printf 'HOLDFAST_SITE=a\nHOLDFAST_DOCKER_HOST=%s\n' >>/etc/holdfast/node.env
		groupadd --gid %d engine; usermod --append --groups engine holdfast
		systemctl enable --now holdfast; holdfast get nodes`, docker.Host, labenv.User))
	assert.Equal(t, "holdfast\n", m.run("stat --format %U /var/lib/holdfast/state.db"))

	m.run(
		`cd /usr/share/doc/holdfast/examples; holdfast apply -f rack; holdfast apply -f rack-change.yaml
		echo y | holdfast host approve host-07
		holdfast apply -f ` + shared + `/plan.yaml; holdfast plan adopt db --site a`)
	m.run("systemctl kill --signal KILL holdfast")
	m.await("holdfast host file host-07", "02:00:00:09:07:02")
	m.checkOutlivesACrash("holdfast")
	m.run("systemctl reload holdfast; holdfast plan failover db --site b; holdfast doctor")
	assert.Equal(t, []string{"promote a", "point a", "fence a", "promote b", "point b"}, sites.Actions())

	// The engine is outside the machine, so a ControlPlane needs a data folder that both see.
	// Restoring is how a node moves.
	m.run(
		fmt.Sprintf(`cd %s; echo 'a long passphrase' >passphrase; holdfast backup -f - --passphrase-file passphrase >backup
		systemctl stop holdfast; install -d -o holdfast data; echo HOLDFAST_DATA_DIR=$PWD/data >>/etc/holdfast/node.env
		runuser -u holdfast -- holdfast restore -f - --data-dir data --passphrase-file passphrase <backup
		systemctl start holdfast; export HOLDFAST_DATA_DIR=$PWD/data; holdfast apply -f plane.yaml`, shared))
	awaitPage(t, ns.HTTPClient(), statusURL, "online")
	checkPackagedAgent(t, m, ns, "export HOLDFAST_DATA_DIR="+shared+"/data; ")

	assert.NotContains(t, m.run("journalctl --no-pager"), "/auth/link")
	assert.Contains(t, m.run(install), "systemctl restart holdfast\n", "an upgrade leaves the restart to the operator")
	m.run("dpkg --purge holdfast; test -s /var/lib/holdfast/state.db; test ! -e /usr/bin/holdfast; ! pgrep holdfast")
}

// checkPackagedAgent has the machine's own netplan apply a file.
func checkPackagedAgent(t *testing.T, m *machine, ns *labenv.Namespace, asAdmin string) {
	labenv.NewNetwork(t).Plug(t, ns, "lan0", "")
	m.run(asAdmin + `holdfast apply -f - <<'END'
{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: lan, namespace: lab},
  spec: {cidr: 10.77.0.0/24}}
---
{apiVersion: ipam.mirantis.com/v1alpha1, kind: L2Template,
  metadata: {name: t, namespace: lab, labels: {ipam/DefaultForNamespace: x}},
  spec: {npTemplate: "version: 2\nethernets: {lan0: {addresses: [{{ip \"0:lan\"}}]}}"}}
END
		holdfast token create --host h -n lab >/etc/holdfast/agent.token
		printf 'HOLDFAST_URL=http://127.0.0.1:7470\nHOLDFAST_INTERVAL=200ms\n' >>/etc/holdfast/agent.env
		systemctl enable --now holdfast-agent`)
	m.await(asAdmin+"holdfast get hosts -n lab", "awaiting-approval")
	m.checkOutlivesACrash("holdfast-agent")
	m.run(asAdmin + "echo y | holdfast host approve h -n lab --accept-risk")
	m.await(asAdmin+"holdfast get hosts -n lab", "ready")
	assert.Contains(t, ns.IP(t, "address show lan0"), "10.77.0.1/24")
}
