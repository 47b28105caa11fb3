//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// sites is three nodes, each in a namespace of its own.
type sites struct {
	*harness.Cluster
	network *labenv.Network
	spaces  map[*harness.Node]*labenv.Namespace
}

func startSites(t *testing.T, flags ...string) *sites {
	s := &sites{network: labenv.NewNetwork(t), spaces: map[*harness.Node]*labenv.Namespace{}}
	s.Cluster = harness.StartClusterWith(t, func(number int, n *harness.Node) {
		ns := s.network.Join(t, fmt.Sprintf("10.7.0.%d/24", number))
		s.spaces[n] = ns
		n.Prefix = ns.PrefixAs(0)
		n.HTTP = ns.HTTPClient()
		n.Flags = slices.Concat(n.Flags,
			[]string{"--listen", "127.0.0.1:7470", "--cluster-listen", fmt.Sprintf("10.7.0.%d:7471", number)}, flags)
	})
	return s
}

func (s *sites) other(than *harness.Node) *harness.Node {
	if than == s.W {
		return s.B
	}
	return s.W
}

// TestLabAFailoverOutlivesTheLeaderAtEveryStep kills the leader as each call of a failover in turn has taken effect,
// and is not answered yet.
func TestLabAFailoverOutlivesTheLeaderAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, step := range []string{
		"observe replica", "fence power", "observe power", "raise shield", "observe shield", "observe replica again",
		"unfence power", "promote role", "observe role", "point proxy", "observe proxy",
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			s := startSites(t, "--cluster-timing", "500ms")
			controller := harness.StartControllerOn(t, s.network.Join(t, "10.7.0.9/24").Listen(t, "10.7.0.9:80"))
			entry := harness.PlanEntry("db",
				"fencing: {fence_timeout_seconds: 1, verify_timeout_seconds: 1, unfence_on_promote: true}", "replica", "shield")
			s.W.Apply(controller.Registration() + strings.ReplaceAll(entry, "role: shield,", "role: shield, mode: always,"))
			s.W.Run("plan", "adopt", "db", "--site", "a")
			s.W.Run("plan", "fence", "db", "--site", "b")

			leader := s.Node(s.W.Leader())
			after := map[string]driver.Action{
				"observe power":         driver.Fence,
				"observe shield":        driver.Raise,
				"observe replica again": driver.Fence,
				"observe role":          driver.Promote,
				"observe proxy":         driver.Point,
			}[step]
			var ready, killed atomic.Bool
			asked := make(chan struct{})
			controller.AfterEachCall(func(call driver.Call) {
				if call.Action == after {
					ready.Store(true)
				}
				if strings.HasPrefix(step, fmt.Sprint(call.Action, " ", call.Capability)) && (after == "" ||
					ready.Load()) && killed.CompareAndSwap(false, true) {
					<-asked
					leader.Kill()
				}
			})
			s.other(leader).Run("plan", "failover", "db", "--site", "b", "--no-wait")
			close(asked)
			s.other(leader).AwaitStanding("ACTIVE at b, epoch 2")
			assert.True(t, killed.Load())
			assert.True(t, controller.Look("a").Off && controller.Look("b").Active)
		})
	}
}

func TestLabOneCutLinkMovesTheLeaderAndNotThePlan(t *testing.T) {
	t.Parallel()
	s := startSites(t, "--automatic-failover")
	controller := harness.StartControllerOn(t, s.network.Join(t, "10.7.0.9/24").Listen(t, "10.7.0.9:80"))
	s.W.Apply(controller.Registration() + harness.PlanEntry("db",
		"failover: {automatic_failover: true, primary_unhealthy_for_seconds: 2}"))
	s.W.Run("plan", "adopt", "db", "--site", "a")
	s.spaces[s.A].IP(t, "route add blackhole 10.7.0.1")
	harness.Eventually(t, "the node that reaches both leads", func() bool { return s.A.Leader() == "b" })
	s.A.Run("plan", "drill", "db")
	assert.Equal(t, "ACTIVE at a, epoch 1", s.A.Standing())

	s.network.Cut(t, s.spaces[s.A])
	s.B.AwaitStanding("ACTIVE at b, epoch 2")
}

// swap is a write of a label, which answers with the value that it replaced. Its outcome may not be known.
type swap struct {
	old             string
	known, refusing bool
}

var register = porcupine.Model{
	Init: func() any { return "0" },
	Step: func(state, input, output any) (bool, any) {
		result := output.(swap)
		return !result.known || result.old == state, input
	},
}

// withoutUnseen drops each write of unknown outcome whose value no answer names.
// Such a write can always be placed last, so the verdict stays the same, and each would double the checker's search.
func withoutUnseen(history []porcupine.Operation) []porcupine.Operation {
	seen := map[any]bool{}
	for _, operation := range history {
		seen[operation.Output.(swap).old] = true
	}
	return slices.DeleteFunc(history, func(operation porcupine.Operation) bool {
		return !operation.Output.(swap).known && !seen[operation.Input]
	})
}

var replaced = regexp.MustCompile(`\\n- +value: v(\d+)`)

func write(client *http.Client, token, value string) swap {
	body := "{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: register, labels: {value: v" + value +
		"}}, spec: {cidr: 10.9.0.0/24}}"
	request, _ := http.NewRequest(http.MethodPost, "http://127.0.0.1:7470/api/v1/apply", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return swap{refusing: strings.Contains(err.Error(), "connection refused")}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	found := replaced.FindSubmatch(answer)
	if found != nil && json.Valid(answer) {
		return swap{old: string(found[1]), known: true}
	}
	return swap{
		refusing: response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusConflict,
	}
}

// TestLabWritesAreLinearizable would also fail on a lost write: the next would name the value from before it.
func TestLabWritesAreLinearizable(t *testing.T) {
	t.Parallel()
	s := startSites(t, "--cluster-timing", "500ms")
	nodes := []*harness.Node{s.A, s.B, s.W}
	token := s.W.Token
	write(s.W.HTTP, token, "0")

	var mu sync.Mutex
	var history []porcupine.Operation
	var values, acknowledged atomic.Int64
	var stop atomic.Bool
	began := time.Now()
	try := func(client int) {
		value := fmt.Sprint(values.Add(1))
		called := time.Since(began).Nanoseconds()
		result := write(nodes[client].HTTP, token, value)
		returned := int64(math.MaxInt64)
		if result.known {
			returned = time.Since(began).Nanoseconds()
			acknowledged.Add(1)
		}
		mu.Lock()
		defer mu.Unlock()
		if !result.refusing {
			history = append(history, porcupine.Operation{
				ClientId: client,
				Input:    value,
				Call:     called,
				Output:   result,
				Return:   returned,
			})
		}
	}
	var writers sync.WaitGroup
	for client := range nodes {
		writers.Go(func() {
			for ; !stop.Load(); time.Sleep(10 * time.Millisecond) {
				try(client)
			}
		})
	}
	defer func() { stop.Store(true); writers.Wait() }()
	progress := func() {
		goal := acknowledged.Load() + 30
		harness.Eventually(t, "writes go on", func() bool { return acknowledged.Load() >= goal })
	}
	for round, r := 0, rand.New(rand.NewPCG(1, 1)); round < 8; round++ {
		victim := []*harness.Node{s.Node(s.W.Leader()), nodes[r.IntN(3)]}[round/2%2]
		if round%2 == 0 {
			s.network.Cut(t, s.spaces[victim])
			progress()
			s.network.Mend(t, s.spaces[victim])
		} else {
			victim.Kill()
			progress()
			victim.Start()
		}
		progress()
	}
	for _, node := range nodes {
		node.Kill()
	}
	for _, node := range nodes {
		node.Start()
	}
	progress()
	stop.Store(true)
	writers.Wait()
	t.Logf("%d writes, of which %d were acknowledged", len(history), acknowledged.Load())
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(register, withoutUnseen(history), time.Minute))
}
