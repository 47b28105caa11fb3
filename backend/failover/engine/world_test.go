package engine_test

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// world is sites, their controllers and a cluster of nodes, on a simulated clock. Each site has one host and one node, both named after it.
type world struct {
	now       time.Duration
	wallShift time.Duration
	agenda    agenda
	// chance, if set, freezes and kills nodes between any two of their steps, and delays their messages.
	chance *rand.Rand

	plans []*protected
	hosts map[string]*host
	// engaged holds the fences and shields that are on, and faults how controllers misbehave. Both are by controller.
	engaged map[string]bool
	faults  map[string]string
	reach   map[string][]string

	nodes     []*node
	cut       map[string]bool // sites, and links such as "a-b"
	automatic bool
	term      *term
	terms     uint64

	actions   []string // since the last look at them
	writes    int
	refusal   string
	violation string
	// strict passes each status through JSON, as the store does.
	strict bool
}

// protected is one plan, and the truth about what it protects.
type protected struct {
	*engine.Plan
	status   engine.Status
	apps     map[string]*app
	pointsAt string
	dnsEpoch uint64
	// ownedIn is the epoch of the last change of owner.
	ownedIn uint64

	failure string
	notes   []string
	loss    *engine.Loss
}

var bindingKinds = map[string]engine.Binding{
	"power":   {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"pdu":     {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"port":    {Role: driver.RoleFence, Class: driver.Network, Required: true},
	"uplink":  {Role: driver.RoleFence, Class: driver.Network},
	"app":     {Role: driver.RoleFence, Class: driver.Application},
	"shield":  {Role: driver.RoleShield, Required: true},
	"wall":    {Role: driver.RoleShield, Required: true, Always: true},
	"role":    {Role: driver.RoleSwitchover},
	"replica": {Role: driver.RoleReadiness, MaxLagSeconds: 5},
	"health":  {Role: driver.RoleHealth},
	"restart": {Role: driver.RoleRecovery},
	"deadman": {Role: driver.RoleDeadMan},
}

// shareable lists the kinds that belong to a host, and so are the same target in every plan.
var shareable = []string{"power", "pdu", "port", "uplink", "shield", "wall"}

// newWorld has a witness w beside two sites, and the last node leads.
func newWorld(sites []string) *world {
	w := &world{hosts: map[string]*host{}, engaged: map[string]bool{}, faults: map[string]string{}, reach: map[string][]string{}, cut: map[string]bool{}}
	for _, name := range sites {
		w.hosts[name] = &host{rate: 1}
	}
	for _, name := range append(slices.Clone(sites), "w")[:3] {
		w.nodes = append(w.nodes, &node{name: name, rate: 1, bootedAt: -time.Hour, up: true})
	}
	w.after(0, func() { w.elect(w.nodes[2]); w.tick() })
	return w
}

// addPlan has the reference's defaults. The first plan's own controllers are named after their bindings.
func (w *world) addPlan(id string, kinds []string) *protected {
	prefix := map[bool]string{true: id + "."}[len(w.plans) > 0]
	p := &protected{status: engine.Status{}.Reset(), apps: map[string]*app{}, Plan: &engine.Plan{
		ID:       id,
		Services: []engine.Binding{{ID: "dns", Role: driver.RoleService, Controller: prefix + "dns", Capability: "dns"}},
		Fencing: engine.Fencing{
			Escalate: true, FenceTimeout: 5 * time.Second, VerifyTimeout: 5 * time.Second, SecondaryTimeout: 10 * time.Second,
			Recheck: time.Minute, DebtAlertAfter: time.Hour,
			Attesting: engine.Attesting{Allowed: true, MinFailing: time.Minute}, SelfFence: engine.SelfFence{After: time.Minute},
		},
		Automatic: engine.Automation{Silence: 30 * time.Second, Most: 3, Window: time.Hour, Cooldown: 10 * time.Minute},
		Override:  engine.Overriding{Allowed: true},
	}}
	for _, n := range w.nodes {
		if w.hosts[n.name] == nil {
			continue
		}
		site := engine.Site{Name: n.name}
		for _, kind := range kinds {
			b := bindingKinds[kind]
			b.ID, b.Site, b.Capability, b.Controller = kind+"-"+n.name, n.name, kind, prefix+kind+"-"+n.name
			if slices.Contains(shareable, kind) {
				b.Controller = b.ID
			}
			site.Bindings = append(site.Bindings, b)
		}
		p.Sites, p.apps[n.name] = append(p.Sites, site), &app{lag: new(0.0), deadMan: driver.Tripped}
	}
	for _, b := range p.Bindings() {
		w.reach[b.Controller] = []string{"a", "b", "c", "w"}
	}
	w.plans = append(w.plans, p)
	return p
}

// colocate puts each node on its site's host, and says so in the plans.
func (w *world) colocate() {
	for _, p := range w.plans {
		for _, site := range p.Sites {
			w.hosts[site.Name].carriesNode = true
			for i, b := range site.Bindings {
				if b.Class == driver.Compute {
					site.Bindings[i].StopsVoters = []string{site.Name}
				}
			}
		}
	}
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type agenda struct {
	events []event
	serial int
}

func (a *agenda) Len() int      { return len(a.events) }
func (a *agenda) Swap(i, j int) { a.events[i], a.events[j] = a.events[j], a.events[i] }
func (a *agenda) Push(e any)    { a.events = append(a.events, e.(event)) }
func (a *agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a.events[i].at, a.events[j].at), a.events[i].serial-a.events[j].serial) < 0
}

func (a *agenda) Pop() any {
	a.events = a.events[:len(a.events)-1]
	return nil
}

func (w *world) after(delay time.Duration, do func()) {
	w.agenda.serial++
	heap.Push(&w.agenda, event{w.now + max(delay, 0), w.agenda.serial, do})
}

func (w *world) runUntil(end time.Duration) {
	for count := 0; w.agenda.events[0].at <= end; count++ {
		if count > 2_000_000 {
			w.violate("the engine spins")
			return
		}
		next := w.agenda.events[0]
		heap.Pop(&w.agenda)
		w.now = next.at
		next.do()
	}
	w.now = max(w.now, end)
}

// change is an operator's command or word.
func (w *world) change(p *protected, change func(engine.Status) (engine.Status, error)) {
	w.refusal, p.failure = "", ""
	status, err := change(p.status)
	switch {
	case !w.hasQuorum():
		w.refusal = "no quorum"
	case err != nil:
		w.refusal = err.Error()
	default:
		w.commit(p, status)
	}
}

func (w *world) command(p *protected, kind engine.Kind, site string) {
	w.change(p, func(status engine.Status) (engine.Status, error) {
		return engine.Start(p.Plan, status, engine.Command{Kind: kind, Site: site})
	})
}

func (w *world) violate(format string, args ...any) {
	w.violation = cmp.Or(w.violation, fmt.Sprintf("at %s: ", w.now)+fmt.Sprintf(format, args...))
}
