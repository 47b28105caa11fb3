//go:build bench

package bench

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	_ "modernc.org/sqlite"

	"holdfast/e2e/harness"
)

// layout is the example's template, which has four NICs, a bond, three VLANs, a bridge and four addresses, and
// Subnets for any fleet.
func layout(t *testing.T) string {
	documents, err := os.ReadFile(harness.Root("examples", "rack", "template.yaml"))
	require.NoError(t, err)
	for i, name := range []string{"pxe", "lcm", "storage", "tenant"} {
		documents = fmt.Appendf(documents, "---\n{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, "+
			"metadata: {name: %s}, "+
			"spec: {cidr: 10.%d.0.0/15, gateway: 10.%[2]d.0.1, nameservers: [192.0.2.53]}}\n", name, 2*i)
	}
	return string(documents)
}

func mac(host, nic int) string {
	return fmt.Sprintf("02:00:%02x:%02x:%02x:%02x", host>>16, host>>8&255, host&255, nic)
}

var nicNames = []string{"eno1", "eno2", "ens1f0", "ens1f1"}

func host(number int) string {
	document := fmt.Sprintf(
		"---\napiVersion: ipam.mirantis.com/v1alpha1\nkind: IpamHost\nmetadata:\n  name: host-%05d\n"+
			"  labels: {rack: r%d}\nspec:\n  nicMACmap:\n",
		number, number/40)
	for n, name := range nicNames {
		document += fmt.Sprintf("    - {name: %s, mac: %q, primary: %t}\n", name, mac(number, n), n == 0)
	}
	return document
}

func hosts(count int) string { return hostsBetween(0, count) }

func hostsBetween(first, end int) string {
	var documents strings.Builder
	for i := first; i < end; i++ {
		documents.WriteString(host(i))
	}
	return documents.String()
}

// floor is the least that any such system must do, on one core: fill the template in, parse and emit the YAML, and
// commit files and addresses in batches.
func floor(t *testing.T, count int) time.Duration {
	var document struct {
		Spec struct {
			Text string `yaml:"npTemplate"`
		}
	}
	require.NoError(t, yaml.NewDecoder(strings.NewReader(layout(t))).Decode(&document))
	host, given := 0, []string{}
	text := template.Must(template.New("").Funcs(template.FuncMap{
		"nic": func(n int) string { return nicNames[n] }, "mac": func(n int) string { return mac(host, n) },
		"gateway_from_subnet":     func(string) string { return "10.1.0.1" },
		"nameservers_from_subnet": func(string) string { return "[192.0.2.53]" },
		"ip": func(string) string {
			given = append(given, fmt.Sprintf("10.%d.%d.%d/16", len(given), host>>8, host&255))
			return given[len(given)-1]
		},
	}).Parse(document.Spec.Text))
	db, err := sql.Open("sqlite",
		filepath.Join(t.TempDir(), "floor.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	require.NoError(t, err)
	defer db.Close()
	must := func(_ any, err error) { require.NoError(t, err) }
	must(
		db.Exec("CREATE TABLE files (host PRIMARY KEY, hash, content); CREATE TABLE addresses (address PRIMARY KEY, host)"))
	return timed(func() {
		for host < count {
			tx, err := db.Begin()
			require.NoError(t, err)
			addFile, err := tx.Prepare("INSERT INTO files VALUES (?, ?, ?)")
			require.NoError(t, err)
			addAddress, err := tx.Prepare("INSERT INTO addresses VALUES (?, ?)")
			require.NoError(t, err)
			for end := min(host+100, count); host < end; host, given = host+1, nil {
				var filled bytes.Buffer
				var parsed yaml.Node
				must(nil, text.Execute(&filled, nil))
				must(nil, yaml.Unmarshal(filled.Bytes(), &parsed))
				file, err := yaml.Marshal(&parsed)
				require.NoError(t, err)
				must(addFile.Exec(host, fmt.Sprintf("%x", sha256.Sum256(file)), file))
				for _, address := range given {
					must(addAddress.Exec(address, host))
				}
			}
			must(nil, tx.Commit())
		}
	})
}

// hostsPerApply keeps an apply within the limit on keys and list items.
const hostsPerApply = 50_000

func startFleet(t *testing.T, count int) (node *harness.Node, took time.Duration) {
	node = harness.StartNode(t)
	node.Apply(layout(t))
	for first := 0; first < count; first += hostsPerApply {
		documents := hostsBetween(first, min(first+hostsPerApply, count))
		took += timed(func() { node.Apply(documents) })
	}
	require.JSONEq(t, fmt.Sprintf(`{"hostCounts": [{"phase": "READY", "count": %d}]}`, count),
		node.GraphQL("{hostCounts {phase count}}", nil))
	return node, took
}

// TestBenchTenThousandHosts takes turns with the floor, as a machine's speed drifts.
func TestBenchTenThousandHosts(t *testing.T) {
	memory := 0.0
	times := median(3, func() float64 {
		before := cpuTime(t, os.Getpid())
		least := floor(t, 10_000)
		leastCPU := cpuTime(t, os.Getpid()) - before
		node, took := startFleet(t, 10_000)
		memory = max(memory, megabytes(t, node.Process, "VmHWM"))
		report("10,000 hosts: %.2f s, with %.2f s of the processors; the floor: %.2f s, with %.2f s",
			took.Seconds(), cpuTime(t, node.PID()).Seconds(), least.Seconds(), leastCPU.Seconds())
		node.Stop()
		return ratio(took, least)
	})
	report("that is %.2f times the floor, in at most %.0f MB", times, memory)
	assert.LessOrEqual(t, times, 1.0)
	assert.Less(t, memory, 300.0)
}

func TestBenchRendersOfAnEdit(t *testing.T) {
	node, _ := startFleet(t, 10_000)
	renders := func(what, documents string) int {
		before := node.Metric("holdfast_host_renders_total")
		took := timed(func() { node.Apply(documents) })
		count := int(node.Metric("holdfast_host_renders_total") - before)
		report("%s, among 10,000 hosts: %d rendered, in %d ms with the command", what, count, took.Milliseconds())
		return count
	}
	assert.Equal(t, 1, renders("editing one host", strings.Replace(host(0), mac(0, 1), mac(0, 9), 1)))
	assert.Zero(t, renders("adding a Subnet that no template uses", harness.Subnet(200<<8)))
}
