package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

var (
	seeds = flag.Uint64("seeds", 2000, "how many seeds to simulate")
	first = flag.Uint64("seed", 0, "the first seed")
)

// TestSimulation throws random commands and faults at random plans. Nothing may break a rule, and a healed world must recover.
func TestSimulation(t *testing.T) {
	var next, moved atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= *seeds && !t.Failed(); n = next.Add(1) {
				s := simulate(*first + n - 1)
				if moved.Add(uint64(s.moves)); s.violation != "" {
					t.Errorf("%s\n%s\nTo replay it: make simulate SEED=%d SEEDS=1", s.violation, strings.Join(s.history, "\n"), *first+n-1)
				}
			}
		})
	}
	workers.Wait()
	if t.Logf("%d seeds, with %d changes of owner", *seeds, moved.Load()); *seeds >= 100 && !t.Failed() {
		require.Greater(t, moved.Load(), *seeds/4, "too few of the histories change the owner to prove much")
	}
}

// In this history a leader hands over between two fences that would cost quorum together.
func TestANewLeaderCountsTheFencesOfTheLast(t *testing.T) {
	require.Empty(t, simulate(29775).violation)
}

type simulation struct {
	*world
	r       *rand.Rand
	sites   []string
	history []string
	moves   int
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *simulation) often() bool { return s.r.IntN(2) == 0 }

func (s *simulation) tell(format string, args ...any) {
	s.trace(format, args...)
	s.history = append(s.history, fmt.Sprintf("at %s ", s.now)+fmt.Sprintf(format, args...))
}

func simulate(seed uint64) *simulation {
	r := rand.New(rand.NewPCG(seed, 1))
	s := &simulation{r: r, sites: pick(r, []string{"a", "b"}, []string{"a", "b"}, []string{"a", "b", "c"})}
	s.world = newWorld(s.sites)
	s.build()
	s.chance = r
	for i := 0; i < 14 && s.violation == ""; i++ {
		owner := s.plans[0].status.Owner
		s.disturb(pick(r, s.plans...), pick(r, s.sites...))
		s.runUntil(s.now + pick(r, 0, 15*time.Millisecond, 45*time.Millisecond, time.Second, 3*time.Second, 7*time.Second, 25*time.Second))
		if s.plans[0].status.Owner != owner {
			s.moves++
		}
	}
	if s.violation == "" {
		s.heal()
	}
	return s
}

func (s *simulation) build() {
	fences := pick(s.r, []string{"power"}, []string{"power"}, []string{"port"}, []string{"port", "power"}, []string{"power", "pdu", "uplink"})
	cold := s.r.IntN(5) == 0
	for _, id := range []string{"db", "web"}[:1+s.r.IntN(5)/4] {
		kinds := slices.Clone(fences)
		for _, more := range [][]string{{"role"}, {"replica"}, {pick(s.r, "shield", "shield", "wall")}, {"deadman"}, {"app"}, {"health", "restart"}} {
			if warmOnly := more[0] != "shield" && more[0] != "wall" && more[0] != "deadman"; (!cold || !warmOnly) && (more[0] == "role" || s.r.IntN(5) < 2) {
				kinds = append(kinds, more...)
			}
		}
		p := s.addPlan(id, kinds)
		s.configure(p, kinds)
		p.apps["a"].primary, p.apps["a"].leased = true, true
		s.tell("plan %s at %v has %v, %+v %+v %+v", id, s.sites, kinds, p.Fencing, p.Automatic, p.DependsOn)
	}
	for _, n := range s.nodes {
		n.rate = 0.955 + 0.09*s.r.Float64()
		if h := s.hosts[n.name]; h != nil {
			h.rate = 0.955 + 0.09*s.r.Float64()
			for _, fence := range fences {
				s.engaged[fence+"-"+n.name] = cold && n.name != "a"
			}
		}
	}
	if s.automatic = true; !cold && s.often() {
		s.tell("the nodes run on the hosts")
		s.colocate()
	}
	s.runUntil(0)
	for _, p := range s.plans {
		s.command(p, engine.Adopt, "a")
		for _, site := range s.sites {
			s.askForLease(p, site)
		}
	}
	s.runUntil(2 * time.Second)
}

func (s *simulation) configure(p *protected, kinds []string) {
	f := &p.Fencing
	f.Any, f.Parallel, f.Escalate, f.FenceOnDrift, f.BootsFenced, f.ReturnToStandby = s.often(), s.often(), s.often(), s.often(), s.often(), s.often()
	f.UnfenceOnPromote = p.isCold() || s.r.IntN(4) == 0
	f.NetworkOnly = p.Sites[0].Has(driver.RoleShield) && s.often()
	f.Recheck, f.Attesting.MinFailing = 20*time.Second, pick(s.r, 0, 3*time.Second)
	f.SelfFence = engine.SelfFence{Enabled: slices.Contains(kinds, "deadman") || s.r.IntN(4) == 0, After: 10 * time.Second, AutoRecover: s.often()}
	f.SelfFence.BacksFailover = slices.Contains(kinds, "deadman")
	p.Automatic = engine.Automation{Failover: s.often(), Silence: 3 * time.Second, Most: 3, Window: time.Hour, Cooldown: 5 * time.Second}
	if slices.Contains(kinds, "health") {
		p.Automatic.Health = &engine.Health{UnhealthyFor: 4 * time.Second, Interval: 4 * time.Second, FailOver: p.Automatic.Failover}
	}
	if p != s.plans[0] && s.often() {
		p.DependsOn = []engine.Dependency{{ID: "db", State: engine.Active, SameSite: true, Follow: s.often()}}
	}
}

func (s *simulation) disturb(p *protected, site string) {
	switch n, roll := pick(s.r, s.nodes...), s.r.IntN(24); {
	case roll < 9:
		kind := pick(s.r, engine.Failover, engine.Failover, engine.Failover, engine.Switchover, engine.Switchover, engine.Abort, engine.Fence, engine.Return, engine.Return)
		for _, p := range pick(s.r, s.plans, s.plans, []*protected{p}) {
			s.command(p, kind, site)
			s.tell("%s: %s %s %s", p.ID, kind, site, s.refusal)
		}
	case roll < 13:
		controller, fault := pick(s.r, p.Bindings()...).Controller, pick(s.r, append(allFaults, works, lies, late)...)
		s.faults[controller] = fault
		s.tell("%s %s", controller, fault)
	case roll < 15:
		s.giveWord(p, site)
	case roll < 18:
		what := pick(s.r, n.name, p.status.Owner, p.status.Owner, "a-b")
		if s.tell("%s is cut off, or all is mended", what); len(s.cut) > 0 && s.often() {
			clear(s.cut)
		} else {
			s.cut[what] = true
		}
	case roll < 20:
		s.tell("node %s, which is up: %t, is killed, frozen or started", n.name, n.up)
		pick(s.r, func() { n.up = false }, func() { n.frozenUntil = s.now + 30*time.Second }, func() { s.start(n) }, func() { s.start(n) })()
	case roll < 21:
		s.tell("host %s hangs, or comes to", site)
		s.switchHost(site, func() { s.hosts[site].hung = !s.hosts[site].hung })
	case roll < 22:
		s.tell("%s falls ill at %s, and the wall clock steps", p.ID, site)
		p.apps[site].sick, p.apps[site].incurable, s.wallShift = true, s.often(), s.wallShift-2*time.Hour
	case len(s.activeSites(p)) > 0 && p.status.Operation == nil:
		s.tell("the lag of %s at %s changes", p.ID, site)
		p.apps[site].lag, p.apps[site].stuck = pick(s.r, nil, new(0.0), new(3.0), new(60.0)), s.often()
	}
}

// giveWord is an honest operator, who pulls the plug before attesting.
func (s *simulation) giveWord(p *protected, site string) {
	s.change(p, func(status engine.Status) (engine.Status, error) {
		return engine.Accept(p.Plan, status, engine.Override{MaxLagSeconds: 90})
	})
	for _, b := range p.Bindings() {
		if b.Site == site && p.status.Owes(site) {
			s.change(p, func(status engine.Status) (engine.Status, error) {
				return engine.Attest(p.Plan, status, engine.Attestation{Binding: b.ID})
			})
			if s.refusal == "" {
				s.switchHost(site, func() { s.hosts[site].unplugged = true })
				s.tell("%s: %s is unplugged and attested", p.ID, b.ID)
			}
		}
	}
}

// heal mends everything, and then takes only the way out that an operator would: a failover to where the first plan is.
func (s *simulation) heal() {
	s.tell("all is mended")
	s.chance, s.automatic = nil, false
	clear(s.faults)
	clear(s.cut)
	for _, site := range s.sites {
		s.switchHost(site, func() { s.hosts[site].hung = false })
		for _, p := range s.plans {
			a := p.apps[site]
			a.sick, a.lag = false, new(0.0)
		}
	}
	for _, n := range s.nodes {
		s.start(n)
	}
	if s.runUntil(s.now + time.Minute); !slices.ContainsFunc(s.sites, func(site string) bool { return s.hosts[site].unplugged }) {
		s.recover()
	}
}

func (s *simulation) recover() {
	// Somebody has to switch on the hosts that carry a quorum, once they have fenced themselves. That is not the engine's to do.
	if !s.hasQuorum() {
		return
	}
	for round := range 16 {
		if s.violation != "" || !slices.ContainsFunc(s.plans, s.isUnwell) {
			return
		}
		for _, p := range s.plans {
			s.takeWayOut(p, round)
		}
		s.runUntil(s.now + 40*time.Second)
	}
	for _, p := range s.plans {
		if s.isUnwell(p) && len(s.plans) == 1 && !strings.Contains(p.status.Blocked, "its quorum") {
			s.violate("plan %s does not recover: active %v, service at %q, %+v %+v", p.ID, s.activeSites(p), p.pointsAt, p.status, p.status.Operation)
		}
	}
}

func (s *simulation) takeWayOut(p *protected, round int) {
	if op := p.status.Operation; op != nil && op.Kind == engine.Return && round > 0 {
		s.command(p, engine.Abort, "")
	} else if p.status.State == engine.Blocked || op == nil && s.isUnwell(p) {
		s.command(p, engine.Failover, s.plans[0].status.Owner)
		s.tell("%s: failover %s %s", p.ID, s.plans[0].status.Owner, s.refusal)
	}
}

func (s *simulation) isUnwell(p *protected) bool {
	// A debt cannot be paid with a fence that would cost quorum.
	owes := len(p.status.Debts) > 0 && !slices.ContainsFunc(s.nodes, func(n *node) bool { return !n.up })
	return p.status.State != engine.Active || !slices.Equal(s.activeSites(p), []string{p.status.Owner}) || p.pointsAt != p.status.Owner || owes
}
