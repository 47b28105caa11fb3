//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

// tally has the time of every request, by what it did.
type tally struct {
	mu   sync.Mutex
	took map[string][]time.Duration
}

func sortedKeys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }

func (all *tally) report(over time.Duration) {
	total := 0
	for _, what := range sortedKeys(all.took) {
		times := slices.Sorted(slices.Values(all.took[what]))
		total += len(times)
		report("%-20s %6d times, median %4d ms, 99th percentile %4d ms",
			what, len(times), times[len(times)/2].Milliseconds(), times[len(times)*99/100].Milliseconds())
	}
	report("%d requests, %.0f a second", total, float64(total)/over.Seconds())
}

// soakClient has a token and a connection of its own.
// It writes only to its share of the hosts and plans, so no request may fail.
type soakClient struct {
	t          *testing.T
	url, token string
	number     int
	http       *http.Client
	random     *rand.Rand
	all        *tally
}

func newSoakClient(t *testing.T, node *harness.Node, number int, all *tally) *soakClient {
	token := strings.TrimSpace(node.Run("token", "create", "--role", "operator", fmt.Sprint("client-", number)))
	return &soakClient{
		t: t, url: node.URL, token: token, number: number, all: all,
		http: &http.Client{Transport: &http.Transport{}}, random: rand.New(rand.NewPCG(1, uint64(number))),
	}
}

func (c *soakClient) run(ctx context.Context) {
	jobs := []func(){
		c.listHosts, c.listHosts, c.readHost, c.readHost, c.search, c.listPlans,
		c.changeHost, c.borrowAddress, c.pausePlan,
	}
	for ctx.Err() == nil {
		jobs[c.random.IntN(len(jobs))]()
	}
}

func (c *soakClient) send(what, method, path, body string) []byte {
	time.Sleep(time.Duration(2 * c.random.Float64() * float64(*soakPause)))
	request, _ := http.NewRequest(method, c.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	start := time.Now()
	response, err := c.http.Do(request)
	if !assert.NoError(c.t, err, what) {
		return nil
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	took := time.Since(start)
	if err != nil || response.StatusCode != http.StatusOK || strings.HasPrefix(string(answer), `{"errors"`) {
		c.t.Errorf("%s: %d %.300s %v", what, response.StatusCode, answer, err)
	}
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.all.took[what] = append(c.all.took[what], took)
	return answer
}

func (c *soakClient) query(what, text string) {
	c.send(what, http.MethodPost, "/graphql", fmt.Sprintf(`{"query": %q}`, text))
}

func (c *soakClient) own(among int) int {
	return c.number + soakClients*c.random.IntN(among/soakClients)
}

func (c *soakClient) listHosts() {
	c.query("list hosts", fmt.Sprintf(`{hostCounts {phase count} hosts(filter: {selector: "rack=r%d"}) {
		nodes {id phase template addresses {address} effective {effectiveAt}} totalCount}}`, c.random.IntN(soakHosts/40)))
}

func (c *soakClient) readHost() {
	c.send("read a host", http.MethodGet, fmt.Sprintf("/api/v1/ipamhosts/host-%05d/details", c.random.IntN(soakHosts)), "")
}

func (c *soakClient) search() {
	c.send("search", http.MethodGet, "/api/v1/search?text="+mac(c.random.IntN(soakHosts), 0), "")
}

func (c *soakClient) listPlans() { c.query("list plans", "{plans {id state owner epoch attention}}") }

// changeHost gives a host another NIC, waits for its new file, and approves that.
func (c *soakClient) changeHost() {
	number := c.own(soakHosts)
	replacement := fmt.Sprintf("06:%02x:%02x%s", c.random.IntN(256), c.random.IntN(256), mac(number, 3)[8:])
	c.send("apply a host", http.MethodPost, "/api/v1/apply", strings.Replace(host(number), mac(number, 3), replacement, 1))
	route := fmt.Sprintf("/api/v1/ipamhosts/host-%05d", number)
	deadline := time.Now().Add(time.Minute)
	for assert.True(c.t, time.Now().Before(deadline), "%s got no candidate", route) {
		var details struct{ Candidate struct{ Hash string } }
		err := json.Unmarshal(c.send("read a host", http.MethodGet, route+"/details", ""), &details)
		if err == nil && details.Candidate.Hash != "" {
			consent := `{"acceptRisk": true, "hash": "` + details.Candidate.Hash + `"}`
			c.send("approve a host", http.MethodPost, route+"/approve", consent)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *soakClient) borrowAddress() {
	var given struct{ IPaddr string }
	_ = json.Unmarshal(c.send("allocate", http.MethodPost, "/api/v1/subnets/tenant/allocate", ""), &given)
	c.send("release", http.MethodDelete, "/api/v1/ipaddrs/"+path.Base(given.IPaddr), "")
}

func (c *soakClient) pausePlan() {
	if number := c.own(soakPlans); number > 0 {
		c.send("pause a plan", http.MethodPost, fmt.Sprintf("/api/v1/plans/p%d/pause", number), `{"seconds": 60}`)
		c.send("resume a plan", http.MethodPost, fmt.Sprintf("/api/v1/plans/p%d/resume", number), "")
	}
}
