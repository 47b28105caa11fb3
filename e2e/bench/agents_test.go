//go:build bench

package bench

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

// inParallel calls do for each number below count, from some callers at once.
func inParallel(count, callers int, do func(int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				do(n)
			}
		})
	}
	running.Wait()
}

// enrol returns the way to send the report of a host that runs its file. It stands in for the host's agent, with a
// client of its own that it uses as the agent does.
func enrol(t *testing.T, node *harness.Node, authority string, number int) (send func() wire.AgentReply) {
	path := fmt.Sprintf("/api/v1/ipamhosts/host-%05d", number)
	decode := func(method, path, body string, into any) {
		status, answer := node.Request(method, path, body)
		require.Equal(t, http.StatusOK, status, answer)
		require.NoError(t, json.Unmarshal([]byte(answer), into))
	}
	var h wire.Host
	var issued struct{ Token string }
	decode(http.MethodGet, path+"/details", "", &h)
	decode(http.MethodPost, path+"/tokens", "{}", &issued)
	said := wire.AgentReport{
		NICs: h.NICs, Digest: h.Effective.Hash, Applied: h.Effective.Hash, Files: []string{h.Effective.Content},
	}
	for _, address := range h.Addresses {
		said.Addresses = append(said.Addresses, address.Bare())
		said.Links = append(said.Links, wire.AgentLink{Interface: address.Interface, Address: address.Address})
	}
	agent, err := client.Target{URL: node.URL, Token: issued.Token, CAFile: authority}.Client()
	require.NoError(t, err)
	agent.ExpectHangups()
	return func() wire.AgentReply {
		defer agent.Hangup()
		reply, err := agent.AgentReport(t.Context(), said)
		require.NoError(t, err)
		return reply
	}
}

// TestBenchTenThousandAgents sends every report to the leader, each on a TLS connection of its own, as agents do.
func TestBenchTenThousandAgents(t *testing.T) {
	const agents, interval = 10_000, 15 * time.Second
	certificate := harness.NewCertificate(t, t.TempDir(), "node")
	t.Setenv("SSL_CERT_FILE", certificate.CertFile)
	sites, nodes := harness.StartController(t), harness.StartCluster(t, "--tls-cert", certificate.CertFile,
		"--tls-key", certificate.KeyFile)
	node := nodes.W
	node.HTTP = &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: certificate.Pool()}, MaxIdleConnsPerHost: 16,
	}}
	require.True(t, strings.HasPrefix(node.URL, "https://"))
	node.Apply(layout(t) + hosts(agents))
	next := startFailovers(t, node, sites)
	idle := median(11, next)
	senders := make([]func() wire.AgentReply, agents)
	inParallel(agents, 8, func(n int) {
		senders[n] = enrol(t, node, certificate.CertFile, n)
		assert.Equal(t, wire.HostReady, senders[n]().Phase)
	})

	round := func() {
		start := time.Now()
		inParallel(agents, 64, func(n int) {
			time.Sleep(time.Until(start.Add(interval / agents * time.Duration(n))))
			assert.Nil(t, senders[n]().Order)
		})
	}
	require.Equal(t, "w", node.Leader())
	before := cpuTime(t, node.PID())
	took := timed(round)
	cores := ratio(cpuTime(t, node.PID())-before, interval)
	var reporting sync.WaitGroup
	reporting.Go(round)
	busy := median(11, next)
	reporting.Wait()
	report("10,000 reports, sent over %.1f s: %.2f cores of the leader for 15 s; "+
		"a failover takes %d ms, and %d ms without them",
		took.Seconds(), cores, busy.Milliseconds(), idle.Milliseconds())
	assert.Less(t, cores, 0.5)
	assert.Less(t, busy, 100*time.Millisecond)
}
