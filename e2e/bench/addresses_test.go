//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// allocate returns how many addresses a second 64 callers get through the REST API, each durable before it is answered.
func allocate(t *testing.T, node *harness.Node, subnet string, count int) float64 {
	const callers = 64
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	var running sync.WaitGroup
	return float64(count/callers*callers) / timed(func() {
		for range callers {
			running.Go(func() {
				for range count / callers {
					request, err := http.NewRequest(http.MethodPost, node.URL+"/api/v1/subnets/"+subnet+"/allocate", nil)
					if !assert.NoError(t, err) {
						return
					}
					request.Header.Set("Authorization", "Bearer "+node.Token)
					response, err := client.Do(request)
					if !assert.NoError(t, err) {
						return
					}
					_, err = io.Copy(io.Discard, response.Body)
					assert.NoError(t, err)
					assert.NoError(t, response.Body.Close())
					assert.Equal(t, http.StatusOK, response.StatusCode)
				}
			})
		}
		running.Wait()
	}).Seconds()
}

// kea returns the most leases a second that perfdhcp gets from Kea with its lease file, over a range of offered rates.
func kea(t *testing.T) (best float64) {
	network := labenv.NewNetwork(t)
	server := network.Join(t, "10.0.0.1/8")
	clients := network.Join(t, "10.0.0.2/8")
	for _, offered := range []string{"2000", "4000", "6000", "9000", "14000"} {
		dir := t.TempDir()
		config := harness.WriteFile(t, dir, "kea.json", fmt.Sprintf(`{"Dhcp4": {
			"interfaces-config": {"interfaces": ["eth0"], "dhcp-socket-type": "udp"},
			"lease-database": {"type": "memfile", "persist": true, "name": "%s/leases.csv"},
			"subnet4": [{"id": 1, "subnet": "10.0.0.0/8", "pools": [{"pool": "10.1.0.0 - 10.255.0.0"}]}],
			"loggers": [{"name": "kea-dhcp4", "severity": "WARN"},
			{"name": "kea-dhcp4.dhcp4", "severity": "INFO", "output_options": [{"output": "stdout"}]}]}}`, dir))
		cmd := server.Command(labenv.Need(t, "kea-dhcp4", "kea-dhcp4-server"), "-c", config)
		cmd.Env = []string{"KEA_PIDFILE_DIR=" + dir, "KEA_LOCKFILE_DIR=" + dir}
		running := harness.Background(t, cmd)
		running.AwaitOutput("DHCP4_STARTED")
		output := harness.Run(t,
			clients.Command(labenv.Need(t, "perfdhcp", "kea-admin"), "-l", "eth0", "-r", offered, "-R", "10000000", "-p", "4",
				"10.0.0.1")).Stdout
		running.Stop()
		found := regexp.MustCompile(`Rate: ([\d.]+) 4-way`).FindStringSubmatch(output)
		require.NotNil(t, found, output)
		rate, err := strconv.ParseFloat(found[1], 64)
		require.NoError(t, err)
		best = max(best, rate)
	}
	return best
}

func TestBenchAddresses(t *testing.T) {
	node := harness.StartNode(t)
	var documents []string
	for name, cidr := range map[string]string{
		"small": "10.1.0.0/19", "large": "11.0.0.0/8", "huge": "fd00::/32", "full": "10.2.0.0/16",
	} {
		documents = append(documents,
			fmt.Sprintf("{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: %s}, spec: {cidr: %q}}", name,
				cidr))
	}
	node.Apply(strings.Join(documents, "\n---\n"))
	allocate(t, node, "full", 57_600)
	rates := map[string]float64{}
	for _, subnet := range []string{"small", "large", "huge", "full"} {
		rates[subnet] = median(3, func() float64 { return allocate(t, node, subnet, 2560) })
	}
	node.Stop()
	baseline := kea(t)
	report("addresses a second: %.0f from a /19, %.0f from a /8, %.0f from an IPv6 /32, "+
		"%.0f from a /16 that is 88 to 99.6%% full; Kea %.0f",
		rates["small"], rates["large"], rates["huge"], rates["full"], baseline)
	for subnet, rate := range rates {
		assert.Greater(t, rate, 1.5*baseline, subnet)
		assert.InEpsilon(t, rates["small"], rate, 0.3, subnet)
	}
}
