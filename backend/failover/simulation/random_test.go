package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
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
	goOn  = flag.Bool("go-on", false, "go on after a seed has failed")
	about = flag.String("incident", "", "skip the seeds that do not open with the incident of this name")
)

// TestSimulation throws random commands and faults at random plans.
// Nothing may break a rule, and a healed world must recover.
func TestSimulation(t *testing.T) {
	var next, passed, moves atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1); n <= *seeds && (*goOn || !t.Failed()); n = next.Add(1) {
				seed := *first + n - 1
				if _, opening := begin(seed); *about != "" && opening.name != *about {
					continue
				}
				s := simulate(seed)
				moves.Add(uint64(s.moves))
				if s.violation == "" {
					passed.Add(1)
					continue
				}
				history := strings.Join(s.history, "\n")
				t.Errorf("%s\n%s\nTo replay it: make simulate SEED=%d SEEDS=1", s.violation, history, seed)
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds passed, with %d changes of owner", passed.Load(), moves.Load())
	if *seeds >= 100 && *about == "" && !t.Failed() {
		require.Greater(t, moves.Load(), *seeds/4, "too few of the histories change the owner to prove much")
	}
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

// begin opens one history in four with an incident, in an estate that is random in all that this does not need.
func begin(seed uint64) (s *simulation, opening incident) {
	s = &simulation{r: rand.New(rand.NewPCG(seed, 1))}
	if s.r.IntN(4) == 0 {
		opening = pick(s.r, incidents...)
	}
	return s, opening
}

func simulate(seed uint64) (s *simulation) {
	s, opening := begin(seed)
	defer func() {
		if cause := recover(); cause != nil {
			s.violate("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	s.build(opening)
	if opening.play != nil {
		s.tell("incident: %s", opening.name)
		opening.play(s, s.plans[0])
	}
	s.chance = s.r
	for i := 0; i < 14 && s.violation == ""; i++ {
		owner := s.plans[0].status.Owner
		s.disturb(pick(s.r, s.plans...), pick(s.r, s.sites...))
		s.run(pick[time.Duration](s.r, 0, 15, 45, 1000, 3000, 7000, 25000) * time.Millisecond)
		if s.plans[0].status.Owner != owner {
			s.moves++
		}
	}
	if s.violation == "" {
		s.heal()
	}
	return s
}

func (s *simulation) build(opening incident) {
	s.sites = []string{"a", "b"}
	if s.r.IntN(3) == 0 || opening.threeSites {
		s.sites = append(s.sites, "c")
	}
	s.world = newWorld(s.sites)
	s.automatic = true
	fences := strings.Fields(pick(s.r, "power", "power", "port", "port power", "power pdu uplink"))
	cold, ids := s.r.IntN(5) == 0, []string{"db", "web"}[:1+s.r.IntN(5)/4]
	if opening.play != nil {
		fences, cold, ids = []string{"power"}, opening.cold, []string{"db"}
	}
	if opening.twoPlans {
		ids = []string{"db", "web"}
	}
	for _, id := range ids {
		kinds := slices.Concat(fences, s.pickKinds(cold, opening))
		if at := slices.Index(kinds, "restart"); at >= 0 && id == "web" && slices.Contains(fences, "power") {
			kinds[at] = "reset"
		}
		s.buildPlan(id, kinds, opening)
	}
	s.buildHosts(fences, cold, opening)
	s.runUntil(0)
	for _, p := range s.plans {
		s.command(p, engine.Adopt, "a")
		for _, site := range s.sites {
			s.askForLease(p, site)
		}
	}
	s.runUntil(2 * time.Second)
}

func (s *simulation) pickKinds(cold bool, opening incident) []string {
	kinds := strings.Fields(opening.kinds)
	optional := []string{pick(s.r, "shield", "shield", "wall")}
	if !strings.Contains(opening.kinds, "deadman") && !strings.Contains(opening.kinds, "gate") {
		optional = append(optional, pick(s.r, "deadman", "deadman", "gate"))
	}
	if !cold {
		kinds = append(kinds, "role")
		optional = append(optional, "replica", "health restart")
	}
	if !cold && opening.play == nil {
		optional = append(optional, "app", pick(s.r, "", "", "queue"))
	}
	for _, more := range optional {
		if s.r.IntN(5) < 2 && !strings.Contains(opening.kinds, more) {
			kinds = append(kinds, strings.Fields(more)...)
		}
	}
	return kinds
}

func (s *simulation) buildPlan(id string, kinds []string, opening incident) {
	p := s.addPlan(id, kinds)
	site, f := p.Sites[0], &p.Fencing
	f.Any, f.Parallel, f.Escalate = s.often(), s.often(), s.often()
	f.FenceOnDrift, f.BootsFenced, f.ReturnToStandby = s.often(), s.often(), s.often()
	f.UnfenceOnPromote = p.isCold() || s.r.IntN(4) == 0 && opening.play == nil
	f.NetworkOnly = site.Has(driver.RoleShield) && s.often()
	f.Recheck, f.Attesting.MinFailing = 20*time.Second, pick(s.r, 0, 3*time.Second)
	f.FenceTimeout = pick(s.r, 5*time.Second, 5*time.Second, 10*time.Second)
	f.SelfFence = engine.SelfFence{
		Enabled: site.Has(driver.RoleDeadMan) || s.r.IntN(4) == 0, BacksFailover: site.Has(driver.RoleDeadMan),
		After: 10 * time.Second, AutoRecover: s.often(),
	}
	p.Automatic = engine.Automation{
		Failover: s.often(), Silence: 3 * time.Second, Most: 3, Window: time.Hour, Cooldown: 5 * time.Second,
	}
	p.Automatic.WhenDead = p.Automatic.Failover && opening.play == nil && s.often()
	if site.Has(driver.RoleHealth) {
		p.Automatic.Health = &engine.Health{UnhealthyFor: 4 * time.Second, Interval: 4 * time.Second}
		p.Automatic.Health.FailOver = p.Automatic.Failover
	}
	if p != s.plans[0] && s.often() && opening.play == nil {
		p.DependsOn = []engine.Dependency{{ID: "db", State: engine.Active, SameSite: true, Follow: s.often()}}
	}
	s.buildWorkload(p, opening)
	if opening.needs != nil {
		opening.needs(s, p)
	}
	s.tell("plan %s at %v has %v, %+v %+v %+v", id, s.sites, kinds, p.Fencing, p.Automatic, p.DependsOn)
}

func (s *simulation) buildWorkload(p *protected, opening incident) {
	p.apps["a"].primary, p.apps["a"].leased, p.positions = true, true, s.often()
	if p.Sites[0].Has(driver.RoleReadiness) && s.r.IntN(3) == 0 && opening.play == nil {
		p.quorumCommit = len(s.sites) > 2 && s.often()
		s.tell("plan %s replicates synchronously, with quorum commit %t", p.ID, p.quorumCommit)
		s.makeSynchronous(p, pick(s.r, 0, 4*time.Second))
	}
	remembers, local := s.r.IntN(3) == 0, s.r.IntN(3) == 0
	for _, b := range p.Bindings() {
		if remembers && b.Role == driver.RoleSwitchover {
			p.epochs[b.Controller] = 0
		}
		if local && b.Role == driver.RoleDeadMan {
			s.reach[b.Controller] = []string{b.Site}
		}
	}
}

func (s *simulation) buildHosts(fences []string, cold bool, opening incident) {
	for _, n := range s.nodes {
		n.rate = 0.955 + 0.09*s.r.Float64()
	}
	for _, site := range s.sites {
		h := s.hosts[site]
		h.rate, h.bootTime = 0.955+0.09*s.r.Float64(), pick(s.r, 0, 0, 8*time.Second)
		for _, fence := range fences {
			s.switchHost(site, func() { s.engaged[fence+"-"+site] = cold && site != "a" })
		}
	}
	if !cold && s.often() && opening.play == nil {
		s.tell("the nodes run on the hosts")
		s.colocate()
	}
}

var commands = []engine.Kind{
	engine.Failover, engine.Failover, engine.Failover, engine.Switchover, engine.Switchover,
	engine.Abort, engine.Fence, engine.Return, engine.Return, engine.Rebuild, engine.Restart,
}

func (s *simulation) disturb(p *protected, site string) {
	roll := s.r.IntN(30)
	switch {
	case roll < 10:
		kind := pick(s.r, commands...)
		for _, p := range pick(s.r, s.plans, s.plans, []*protected{p}) {
			s.order(p, kind, site)
		}
		return
	case roll < 14:
		controller := pick(s.r, p.Bindings()...).Controller
		s.setFault(controller, pick(s.r, append(allFaults, works, lies, late)...))
	case roll < 16:
		s.vouch(p, site)
	case roll < 19:
		s.disturbNetwork(p)
	case roll < 22:
		s.disturbNode(pick(s.r, s.nodes...))
	case roll < 25:
		s.disturbSite(p, site)
	case roll < 26 && len(s.activeSites(p)) > 0 && p.status.Operation == nil:
		s.tell("the lag of %s at %s changes", p.ID, site)
		p.apps[site].stuck = s.often()
		s.setLag(p, site, pick(s.r, nil, new(0.0), new(3.0), new(60.0)))
	default:
		s.administer(p)
	}
	s.disturbedAt = max(s.disturbedAt, s.now)
}

// order gives a command. A plan that has no owner is given back to the one that it had.
func (s *simulation) order(p *protected, kind engine.Kind, site string) {
	if p.status.Owner == "" && kind != engine.Fence && kind != engine.Abort {
		kind, site = engine.Adopt, p.lastOwner
	}
	s.command(p, kind, site)
	s.tell("%s: %s %s %s", p.ID, kind, site, s.refusal)
}

func (s *simulation) setFault(controller, fault string) {
	s.faults[controller], s.disturbedAt = fault, max(s.disturbedAt, s.now)
	s.tell("%s %s", controller, fault)
}

func (s *simulation) disturbNetwork(p *protected) {
	if len(s.cut) > 0 && s.often() {
		s.tell("the network heals")
		clear(s.cut)
		return
	}
	what := pick(s.r, pick(s.r, s.nodes...).name, p.lastOwner, p.lastOwner, "a-b")
	s.tell("%s is cut off", what)
	s.cut[what] = true
}

func (s *simulation) disturbNode(n *node) {
	switch s.r.IntN(5) {
	case 0:
		s.tell("node %s is killed", n.name)
		n.up = false
	case 1:
		s.tell("node %s freezes", n.name)
		n.frozenUntil = s.now + 30*time.Second
		s.disturbedAt = n.frozenUntil
	case 2:
		s.tell("node %s restarts", n.name)
		s.stopCleanly(n, pick(s.r, 11*time.Second, 40*time.Second))
	default:
		s.tell("node %s starts, if it is down", n.name)
		s.start(n)
	}
}

func (s *simulation) disturbSite(p *protected, name string) {
	site, _ := p.Site(name)
	switch s.r.IntN(6) {
	case 5:
		if !p.isCold() && s.runs(name) {
			s.tell("the server of %s stops at %s", p.ID, name)
			s.stopServer(p, name, s.often())
			p.apps[name].incurable = s.often()
		}
	case 0, 1:
		s.tell("host %s hangs, or comes to", name)
		s.switchHost(name, func() { s.hosts[name].hung = !s.hosts[name].hung })
	case 2:
		s.tell("%s falls ill at %s, and the wall clock steps", p.ID, name)
		p.apps[name].sick, p.apps[name].incurable = true, s.often()
		s.wallShift -= 2 * time.Hour
	case 3:
		fence := pick(s.r, site.With(driver.RoleFence)...)
		s.tell("somebody else uses %s", fence.Controller)
		s.switchHost(name, func() { s.engaged[fence.Controller] = true })
	default:
		for _, b := range site.With(driver.RoleDeadMan) {
			s.tell("%s is emptied", b.Controller)
			s.deadMen[b.Controller].state = driver.Tripped
		}
	}
}

// administer changes the configuration, pauses the plan, or restores the cluster.
func (s *simulation) administer(p *protected) {
	switch s.r.IntN(7) {
	case 0, 1:
		length := pick(s.r, 0, 20*time.Second, 5*time.Minute)
		s.tell("%s is paused for %s", p.ID, length)
		s.pause(p, length)
	case 2:
		controller := pick(s.r, p.Bindings()...).Controller
		if s.devices["twin"] == "" { // Holdfast knows two controllers for one device by their address
			s.tell("%s gets another address", controller)
			s.readdress(controller, controller+s.now.String())
		}
	case 3:
		if !slices.ContainsFunc(s.plans, func(p *protected) bool { return p.status.Handover.From != "" }) {
			s.tell("the cluster is restored")
			s.restore()
		}
	default:
		s.edit(p, s.reconfigure)
		s.tell("%s is edited: %+v", p.ID, p.Fencing)
	}
}

func (s *simulation) reconfigure(plan *engine.Plan) {
	f := &plan.Fencing
	f.Any, f.Parallel, f.FenceOnDrift = s.often(), s.often(), s.often()
	f.SelfFence.After = pick[time.Duration](s.r, 4, 10, 20) * time.Second
	f.SelfFence.Enabled = s.r.IntN(4) > 0
	f.SelfFence.BacksFailover = f.SelfFence.Enabled && plan.Sites[0].Has(driver.RoleDeadMan)
}

// vouch is an honest operator, who accepts a loss of data, and pulls the plug when attesting.
func (s *simulation) vouch(p *protected, site string) {
	s.accept(p, engine.Override{MaxLagSeconds: 90})
	for _, b := range p.Bindings() {
		if b.Site != site {
			continue
		}
		s.attest(p, b.ID)
		if s.refusal == "" {
			s.switchHost(site, func() { s.hosts[site].unplugged = true })
			s.tell("%s: %s is unplugged and attested", p.ID, b.ID)
		}
	}
}
