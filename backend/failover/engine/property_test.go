package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/engine"
)

// TestNeverTwoActiveSites throws random commands, faults, freezes and restarts at random plans.
// At no moment may two sites be active, and once everything works again a failover must succeed.
func TestNeverTwoActiveSites(t *testing.T) {
	moved := 0
	for seed := range uint64(300) {
		w, history := randomWorld(rand.New(rand.NewPCG(seed, 1)))
		require.Empty(t, w.violation, "seed %d:\n%s", seed, history)
		if w.status.Owner != "a" {
			moved++
		}

		clear(w.faults)
		for _, h := range w.hosts {
			h.lag = new(0.0)
		}
		w.runUntil(max(w.now, w.frozenUntil) + 2*time.Minute)
		if w.status.State == engine.Blocked || len(w.activeSites()) == 0 {
			w.command(engine.Failover, w.status.Owner)
			w.runUntil(w.now + time.Minute)
		}
		require.Empty(t, w.violation, "seed %d:\n%s", seed, history)
		require.Equal(t, engine.Active, w.status.State, "seed %d: %s\n%s", seed, w.status.Blocked, history)
		require.Equal(t, []string{w.status.Owner}, w.activeSites(), "seed %d:\n%s", seed, history)
		require.Equal(t, w.status.Owner, w.pointsAt, "seed %d:\n%s", seed, history)
		require.Empty(t, w.status.Debts, "seed %d:\n%s", seed, history)
	}
	require.Greater(t, moved, 100, "too few of the histories change the owner to prove much")
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomWorld(r *rand.Rand) (w *world, history string) {
	sites := pick(r, []string{"a", "b"}, []string{"a", "b", "c"})
	kinds := pick(r, []string{"power", "role"}, []string{"port", "role"}, []string{"power"},
		[]string{"app", "port", "power", "role", "replica"}, []string{"power", "pdu", "uplink", "role"})
	w = newWorld(sites, kinds)
	cold := len(kinds) == 1
	f := &w.plan.Fencing
	f.Any, f.Parallel, f.Escalate, f.FenceOnDrift = r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(2) == 0
	f.UnfenceOnPromote = cold || r.IntN(2) == 0
	for name, h := range w.hosts {
		h.active, h.off = name == "a", cold && name != "a"
	}
	w.command(engine.Adopt, "a")
	w.runUntil(10 * time.Second)
	history = fmt.Sprintf("sites %v with %v, %+v\n", sites, kinds, *f)

	for range 30 {
		w.runUntil(w.now + pick(r, 0, 15*time.Millisecond, 35*time.Millisecond, time.Second, 3*time.Second, 7*time.Second, 20*time.Second))
		site := pick(r, sites...)
		var happened any
		switch r.IntN(12) {
		case 0, 1, 2, 3, 4:
			kind := pick(r, engine.Failover, engine.Failover, engine.Failover, engine.Abort, engine.Fence)
			w.command(kind, site)
			happened = []any{kind, site, w.refusal}
		case 5, 6, 7, 8:
			binding, fault := pick(r, w.plan.Bindings()...).ID, pick(r, append(allFaults, works, works, works)...)
			w.faults[binding] = fault
			happened = []any{binding, fault}
		case 9:
			w.restart("node-1")
			happened = "restart"
		case 10:
			w.frozenUntil = w.now + pick(r, time.Second, 20*time.Second)
			happened = []any{"frozen until", w.frozenUntil}
		case 11:
			w.hosts[site].lag = pick(r, nil, new(0.0), new(0.0), new(60.0))
			happened = []any{"lag", site}
		}
		history += fmt.Sprintf("at %s %v\n", w.now, happened)
	}
	return w, history
}
