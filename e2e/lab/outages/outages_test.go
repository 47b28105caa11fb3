//go:build lab

// Package outages puts examples/postgresql through what can go wrong, with writers on every side.
package outages

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/pair"
)

func TestMain(m *testing.M) { harness.Main(m) }

// outage strikes the owner, old, and leaves both sites well again.
type outage struct {
	name string
	// synchronous is how CI runs it. The campaign runs both ways.
	synchronous bool
	strike      func(r *run, old, next *pair.Host)
}

var outages = []outage{
	{"the site dies", true, func(r *run, old, next *pair.Host) {
		old.Chassis.Set(false)
		r.movedTo(next)
		r.rejoin()
	}},
	{"only the node is killed", false, func(r *run, old, next *pair.Host) {
		old.Node.Kill()
		r.movedTo(next)
		assert.Regexp(r.t, `power-\w+ +FENCED`, r.Plan("report"))
		r.rejoin()
	}},
	{"only the node is frozen", true, func(r *run, old, next *pair.Host) {
		old.Node.Signal(syscall.SIGSTOP)
		r.movedTo(next)
		r.rejoin()
	}},
	{"only PostgreSQL is killed", false, func(r *run, old, _ *pair.Host) {
		r.staysPut(func() {
			old.KillDatabase()
			harness.Eventually(r.t, "it is restarted", func() bool { return old.SQL("select pg_is_in_recovery()") == "f" })
		})
	}},
	{"the owner is cut off", false, func(r *run, old, next *pair.Host) {
		r.Network.Cut(r.t, old.NS)
		r.movedTo(next)
		r.Network.Mend(r.t, old.NS)
		r.rejoin()
	}},
	{"its BMC is dead too, and the dead-man trips", false, func(r *run, old, next *pair.Host) {
		old.BMC.Kill()
		old.Node.Signal(syscall.SIGSTOP)
		r.Network.Cut(r.t, old.NS)
		r.acceptLoss()
		r.movedTo(next)
		assert.Contains(r.t, r.Plan("report"), "SELF_FENCED")
		assert.True(r.t, old.Chassis.IsOn())
		assert.Equal(r.t, "f", old.SQL("select pg_is_in_recovery()"), "the old primary still runs, behind its closed port")
		r.Network.Mend(r.t, old.NS)
		old.StartBMC()
		r.rejoin()
	}},
	{"its BMC is dead too, and an operator pulls the plug", true, func(r *run, old, next *pair.Host) {
		old.BMC.Kill()
		r.Network.Cut(r.t, old.NS)
		tooLong := time.After(12 * time.Second) // for the lag that the example accepts
		r.blocked("not verified")
		if !r.synchronous {
			<-tooLong
		}
		old.Chassis.Set(false)
		harness.Eventually(r.t, "it can be attested", func() bool {
			attest := []string{"plan", "attest", "orders", "--binding", "power-" + old.Site, "--reason", "unplugged"}
			return r.Witness.Node.Try("", attest...).Code == 0
		})
		r.acceptLoss()
		r.movedTo(next)
		assert.Contains(r.t, r.Plan("report"), "ATTESTED")
		assert.Len(r.t, r.Status().Debts, 1)
		r.Network.Mend(r.t, old.NS)
		old.StartBMC()
		r.rejoin()
	}},
	{"the old primary boots again", false, func(r *run, old, next *pair.Host) {
		token := old.Node.Run("token", "create", "--plan", "orders", "--site", old.Site)
		old.Chassis.Set(false)
		r.movedTo(next)
		old.Chassis.Set(true)
		// This is how a workload that no node starts waits for its turn.
		waiting := old.Command("holdfast", "lease", "exec", "orders", "--wait", "--", "true")
		waiting.Env = append(waiting.Env, "HOLDFAST_URL="+old.Node.URL, "HOLDFAST_TOKEN="+strings.TrimSpace(token))
		waiter := harness.Background(r.t, waiting)
		harness.Eventually(r.t, "it is refused", func() bool { return strings.Contains(waiter.Stderr(), "gets no lease") })
		harness.Eventually(r.t, "that is noticed", func() bool {
			return strings.Contains(r.Witness.Node.Run("get", "attention"), "does not own the plan")
		})
		assert.Contains(r.t, old.SQL("select 1"), "failed", "its node does not start it")
		r.rejoin()
		waiter.Wait().Expect(r.t, 7, "has rejoined")
		assert.Equal(r.t, 1, strings.Count(r.Witness.Node.Run("get", "events"), "gets no lease"))
	}},
	{"its host shuts down", false, func(r *run, old, next *pair.Host) {
		old.ShutDown()
		r.movedTo(next)
		assert.Regexp(r.t, `Data lag +at most 0 s`, r.Plan("report"))
		r.rejoin()
	}},
	{"its node and PostgreSQL are killed", true, func(r *run, old, next *pair.Host) {
		old.Node.Kill()
		old.KillDatabase()
		r.movedTo(next)
		assert.Contains(r.t, r.Plan("report"), "has lost both its node and its server")
		r.rejoin()
	}},
	{"the nodes restart one by one", true, func(r *run, old, next *pair.Host) {
		r.staysPut(func() {
			for _, h := range []*pair.Host{old, next, r.Witness} {
				require.Zero(r.t, h.Node.Stop())
				h.Node.Start()
				harness.Eventually(r.t, "it is back", func() bool {
					answer := h.Node.GraphQL("{cluster {spare nodes {stopped}}}", nil)
					return strings.Contains(answer, `"spare":1`) && !strings.Contains(answer, "true")
				})
				r.AwaitReady(old, r.synchronous)
			}
			for range 55 { // for longer than a dead-man stays open
				r.client.AwaitWrites(old)
			}
		})
	}},
	{"a switchover and a failback", false, func(r *run, old, next *pair.Host) {
		r.switchOver(next)
		r.switchOver(old)
	}},
}

func (r *run) staysPut(while func()) {
	before := r.Status().Epoch
	while()
	r.client.AwaitWrites(r.owner)
	assert.Equal(r.t, before, r.Status().Epoch)
}

func (r *run) switchOver(to *pair.Host) {
	r.Plan("switchover", "--site", to.Site)
	r.movedTo(to)
	r.AwaitReady(to, r.synchronous)
}

// acceptLoss is for an outage that lasts longer than the example accepts without asking.
// With synchronous replication nothing asks.
func (r *run) acceptLoss() {
	if !r.synchronous {
		r.Await("it asks", func(status wire.PlanStatus) bool { return strings.Contains(status.Blocked, "lags by more than") })
		r.Plan("override", "--max-lag-seconds", "60", "--reason", "the site is gone")
	}
}

func TestLabOutages(t *testing.T) {
	for _, o := range outages {
		t.Run(o.name, func(t *testing.T) {
			t.Parallel()
			r := start(t, o.synchronous)
			o.strike(r, r.East, r.West)
			r.judge()
		})
	}
}

var (
	rounds = flag.Uint64("rounds", 100, "how many rounds the campaign has")
	seed   = flag.Uint64("seed", 0, "the first round's seed")
)

// TestCampaign picks the outage, the replication, the owner and the moment at random.
func TestCampaign(t *testing.T) {
	for round := *seed; round < *seed+*rounds; round++ {
		dice := rand.New(rand.NewPCG(round, 1))
		o := outages[dice.IntN(len(outages))]
		synchronous, switched := dice.IntN(2) == 0, dice.IntN(2) == 0
		delay := time.Duration(dice.Int64N(int64(2 * time.Second)))
		t.Run(fmt.Sprintf("%d %s, synchronous %t", round, o.name, synchronous), func(t *testing.T) {
			r := start(t, synchronous)
			if switched {
				r.switchOver(r.West)
			}
			time.Sleep(delay)
			o.strike(r, r.owner, r.Other(r.owner))
			r.judge()
		})
	}
}
