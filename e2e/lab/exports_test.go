//go:build lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const oddHost = `{apiVersion: ipam.mirantis.com/v1alpha1, kind: IpamHost,
  metadata: {name: 1h, labels: {note: "{{ 6 * 7 }}", rack: r-2}},
  spec: {nicMACmap: [{name: eno1, mac: "02:00:00:09:00:01"}],
    npTemplateOverride: 'ethernets: {eno1: {addresses: [{{ip "0:pxe"}}]}}'}}
---
{apiVersion: ipam.mirantis.com/v1alpha1, kind: IPaddr, metadata: {name: bmc},
  spec: {subnetRef: pxe, wantedAddress: 10.0.0.200, host: host-01, outOfBand: true}}`

func TestLabEachExportIsReadByItsProgram(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	node.Apply(oddHost)
	dir, ns := labenv.Dir(t), labenv.NewNamespace(t)
	export := func(name string, flags ...string) string {
		harness.WriteFile(t, dir, name, node.Run(append([]string{"host", "export", "--format"}, flags...)...))
		return filepath.Join(dir, name)
	}
	run := func(program, debianPackage string, args ...string) string {
		cmd := ns.Command(labenv.Need(t, program, debianPackage), args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "KEA_LOCKFILE_DIR=" + dir}
		return labenv.Output(t, cmd)
	}

	inventory := export("inventory.yaml", "ansible")
	assert.Contains(t, run("ansible-inventory", "ansible-core", "-i", inventory, "--host", "host-01"),
		`"ansible_host": "10.0.1.11"`)
	assert.Contains(t, run("ansible", "ansible-core", "-i", inventory, "label_rack_r_2", "-m", "debug", "-a",
		"msg={{holdfast_labels.note}}"), `"msg": "{{ 6 * 7 }}"`, "a label is text, and is not evaluated")

	hosts := export("dnsmasq.conf", "dnsmasq")
	run("dnsmasq", "dnsmasq-base", "--test", "--conf-file="+hosts)
	written := node.Run("host", "export", "--format", "dnsmasq")
	assert.Contains(t, written, "dhcp-host=02:00:00:01:01:03,10.0.1.11,host-01\n")
	assert.Contains(t, written, "dhcp-host=02:00:00:09:00:01,10.0.0.35\n", "1h would be a lease time")

	run("kea-dhcp4", "kea-dhcp4-server", "-t", export("kea4.conf", "kea"))
	run("kea-dhcp6", "kea-dhcp6-server", "-t", export("kea6.conf", "kea6"))
	assert.Regexp(t, `"02:00:00:01:01:01",\s+"ip-address": "10.0.0.11"`, node.Run("host", "export", "--format", "kea"))

	export("example.org.zone", "zone", "--domain", "example.org", "--name-server", "host-02.example.org")
	export("0.10.in-addr.arpa.zone", "reverse-zone", "--domain", "example.org")
	export("d.f.ip6.arpa.zone", "reverse-zone", "--domain", "example.org", "--network", "fd00::/8")
	harness.WriteFile(t, dir, "knot.conf", fmt.Sprintf(`server:
  listen: 127.0.0.1@53
  rundir: %s
database:
  storage: %[1]s
template:
  - id: default
    storage: %[1]s
zone:
  - domain: example.org
  - domain: 0.10.in-addr.arpa
  - domain: d.f.ip6.arpa
`, dir))
	harness.Background(t, ns.Command(labenv.Need(t, "knotd", "knot"), "-c", filepath.Join(dir, "knot.conf")))
	for question, answer := range map[string]string{
		"host-01.example.org": "10.0.1.11", "bmc.host-01.example.org": "10.0.0.200",
		"tenant.host-01.example.org AAAA": "fd00:0:0:3::11",
		"-x 10.0.2.11":                    "storage.host-01.example.org.", "-x fd00:0:0:3::11": "tenant.host-01.example.org.",
	} {
		harness.Eventually(t, question+" is "+answer, func() bool {
			said, _ := ns.Command("kdig", strings.Fields("@127.0.0.1 +short +tcp "+question)...).Output()
			return strings.TrimSpace(string(said)) == answer
		})
	}
}
