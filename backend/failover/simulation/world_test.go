package simulation

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// world is sites, their controllers and a cluster of nodes, on a simulated clock.
// Each site has one host and one node, both named after it.
type world struct {
	now       time.Duration
	wallShift time.Duration
	agenda    agenda
	// chance, if set, freezes and kills nodes between any two of their steps, and delays their messages.
	chance *rand.Rand
	// disturbedAt is when something last broke, or was mended.
	disturbedAt time.Duration

	plans []*protected
	hosts map[string]*host
	// These are by controller: the fences and shields that are on, the dead-men,
	// how controllers misbehave, who may call them, and their addresses.
	engaged map[string]bool
	deadMen map[string]*deadMan
	faults  map[string]string
	reach   map[string][]string
	devices map[string]string

	nodes     []*node
	cut       map[string]bool // sites, and links such as "a-b"
	automatic bool
	term      *term
	terms     uint64

	actions   []string // since the last look at them
	commits   int
	refusal   string
	violation string
	// tampered is set once somebody other than Holdfast has made a second site active.
	tampered bool
	// strict passes each status through JSON, as the store does, and keeps what scenarios ask about.
	strict bool
}

// protected is one plan, and the truth about what it protects.
type protected struct {
	*engine.Plan
	status   engine.Status
	apps     map[string]*app
	pointsAt string
	// epochs holds the newest epoch of each controller that refuses older ones.
	epochs map[string]uint64
	// acknowledged is every write that clients were told is safe.
	acknowledged []write
	// positions says that its bindings report them.
	positions bool
	// quorumCommit lets any one standby confirm a synchronous write.
	quorumCommit bool
	// ownedIn is the epoch of the last change of owner, and startedAt when the running operation began.
	ownedIn   uint64
	lastOwner string
	startedAt time.Duration
	// calls counts each binding's since a moment.
	calls        map[string]int
	countedSince time.Duration

	failure *engine.Reason
	notes   []string
	loss    *engine.Loss
	// outage is how long the owner had been down when the last automatic operation began.
	outage time.Duration
}

var bindingKinds = map[string]engine.Binding{
	"power":   {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"pdu":     {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"port":    {Role: driver.RoleFence, Class: driver.Network, Required: true},
	"uplink":  {Role: driver.RoleFence, Class: driver.Network},
	"app":     {Role: driver.RoleFence, Class: driver.Application},
	"service": {Role: driver.RoleFence, Class: driver.Application, Required: true},
	"shield":  {Role: driver.RoleShield, Required: true},
	"wall":    {Role: driver.RoleShield, Required: true, Always: true},
	"role":    {Role: driver.RoleSwitchover},
	"queue":   {Role: driver.RoleSwitchover}, // a second part of the workload, with a role of its own
	"replica": {Role: driver.RoleReadiness, MaxLagSeconds: 5},
	"files":   {Role: driver.RoleReadiness, MaxLagSeconds: 5}, // a second sort of data, which is copied by itself
	"health":  {Role: driver.RoleHealth},
	"restart": {Role: driver.RoleRecovery},
	"reset":   {Role: driver.RoleRecovery}, // the hypervisor's, which starts a guest that is off
	"deadman": {Role: driver.RoleDeadMan},
	"gate":    {Role: driver.RoleDeadMan}, // the host's own, which every plan shares
}

// isOffHost is true of the kinds that are reached through a network of their own, and answer while their host is off.
func isOffHost(kind string) bool {
	switch kind {
	case "power", "pdu", "port", "uplink", "shield", "wall", "dns", "reset":
		return true
	}
	return false
}

// newWorld has a witness w beside two sites, and the last node leads.
func newWorld(sites []string) *world {
	w := &world{
		hosts: map[string]*host{}, engaged: map[string]bool{}, deadMen: map[string]*deadMan{},
		faults: map[string]string{}, reach: map[string][]string{}, cut: map[string]bool{},
	}
	for _, name := range sites {
		w.hosts[name] = &host{rate: 1}
	}
	for _, name := range append(slices.Clone(sites), "w")[:3] {
		w.nodes = append(w.nodes, &node{name: name, site: name, rate: 1, bootedAt: -time.Hour, up: true})
	}
	w.after(0, func() {
		w.elect(w.nodes[2])
		w.tick()
	})
	return w
}

func defaultPlan(id string) *engine.Plan {
	return &engine.Plan{
		ID: id,
		Fencing: engine.Fencing{
			Escalate: true, FenceTimeout: 5 * time.Second, VerifyTimeout: 5 * time.Second,
			SecondaryTimeout: 10 * time.Second, Recheck: time.Minute, DebtAlertAfter: time.Hour,
			Attesting: engine.Attesting{Allowed: true, MinFailing: time.Minute},
			SelfFence: engine.SelfFence{After: time.Minute},
		},
		Automatic: engine.Automation{Silence: 30 * time.Second, Most: 3, Window: time.Hour, Cooldown: 10 * time.Minute},
		Override:  engine.Overriding{Allowed: true},
	}
}

// addPlan names the first plan's controllers after their bindings. Those that belong to a host are the same in all.
func (w *world) addPlan(id string, kinds []string) *protected {
	prefix := ""
	if len(w.plans) > 0 {
		prefix = id + "."
	}
	p := &protected{
		Plan: defaultPlan(id), lastOwner: "a", status: engine.Status{}.Reset(),
		apps: map[string]*app{}, epochs: map[string]uint64{prefix + "dns": 0}, calls: map[string]int{},
	}
	p.Services = []engine.Binding{{ID: "dns", Role: driver.RoleService, Controller: prefix + "dns", Capability: "dns"}}
	for _, n := range w.nodes {
		if w.hosts[n.name] == nil {
			continue
		}
		site := engine.Site{Name: n.name}
		for _, kind := range kinds {
			b := bindingKinds[kind]
			b.ID, b.Site, b.Capability, b.Controller = kind+"-"+n.name, n.name, kind, prefix+kind+"-"+n.name
			if isOffHost(kind) || kind == "gate" {
				b.Controller = b.ID
			}
			if kind == "reset" {
				b.Controller = "power-" + n.name
			}
			if b.Role == driver.RoleDeadMan {
				w.deadMen[b.Controller] = &deadMan{site: n.name, state: driver.Tripped}
			}
			site.Bindings = append(site.Bindings, b)
		}
		p.Sites = append(p.Sites, site)
		p.apps[n.name] = &app{lag: new(0.0), follows: "a"}
	}
	for _, b := range p.Bindings() {
		w.reach[b.Controller] = []string{"a", "b", "c", "w"}
	}
	w.plans = append(w.plans, p)
	return p
}

// edit changes a plan as an apply does: a running operation keeps the old one.
func (w *world) edit(p *protected, change func(*engine.Plan)) {
	edited := *p.Plan
	edited.Sites = slices.Clone(edited.Sites)
	for i := range edited.Sites {
		edited.Sites[i].Bindings = slices.Clone(edited.Sites[i].Bindings)
	}
	change(&edited)
	edited.Fingerprint += "edited"
	p.Plan = &edited
	w.wakeAll()
}

// editBindings changes each binding whose id ends in a text.
func (w *world) editBindings(p *protected, suffix string, change func(*engine.Binding)) {
	w.edit(p, func(plan *engine.Plan) {
		for _, site := range plan.Sites {
			for i, b := range site.Bindings {
				if strings.HasSuffix(b.ID, suffix) {
					change(&site.Bindings[i])
				}
			}
		}
	})
}

// readdress gives a controller another address.
func (w *world) readdress(controller, address string) {
	devices := map[string]string{controller: address}
	for other, address := range w.devices {
		devices[other] = cmp.Or(devices[other], address)
	}
	w.devices = devices
	w.wakeAll()
}

// colocate puts each node on its site's host, and says so in the plans.
func (w *world) colocate() {
	for _, p := range w.plans {
		w.editBindings(p, "", func(b *engine.Binding) {
			w.hosts[b.Site].carriesNode = true
			if b.Class == driver.Compute {
				b.StopsVoters = []string{b.Site}
			}
		})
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
func (a *agenda) Push(any)      {} // after has appended it

func (a *agenda) Less(i, j int) bool {
	if a.events[i].at != a.events[j].at {
		return a.events[i].at < a.events[j].at
	}
	return a.events[i].serial < a.events[j].serial
}

func (a *agenda) Pop() any {
	a.events = a.events[:len(a.events)-1]
	return nil
}

func (w *world) after(delay time.Duration, do func()) {
	w.agenda.serial++
	w.agenda.events = append(w.agenda.events, event{w.now + max(delay, 0), w.agenda.serial, do})
	heap.Push(&w.agenda, nil)
}

func (w *world) runUntil(end time.Duration) {
	const mostAtOnce = 5000
	atOnce := 0
	for w.agenda.events[0].at <= end {
		next := w.agenda.events[0]
		atOnce++
		if next.at > w.now+time.Microsecond {
			atOnce = 0
		}
		if atOnce > mostAtOnce {
			w.violate("the engine spins")
			return
		}
		heap.Pop(&w.agenda)
		w.now = next.at
		next.do()
	}
	w.now = max(w.now, end)
}

func (w *world) run(length time.Duration) { w.runUntil(w.now + length) }

// change is an operator's command.
func (w *world) change(p *protected, change func(engine.Status) (engine.Status, error)) {
	w.refusal, p.failure = "", nil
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

func (w *world) attest(p *protected, binding string) {
	attestation := engine.Attestation{Binding: binding, By: []string{"on-call"}, Reason: "unplugged"}
	w.change(p, func(status engine.Status) (engine.Status, error) { return engine.Attest(p.Plan, status, attestation) })
}

func (w *world) accept(p *protected, override engine.Override) {
	w.change(p, func(status engine.Status) (engine.Status, error) { return engine.Accept(p.Plan, status, override) })
}

// pause ends the pause for a length of 0.
func (w *world) pause(p *protected, length time.Duration) {
	w.change(p, func(status engine.Status) (engine.Status, error) {
		if length == 0 {
			return status.Resumed(), nil
		}
		return status.Paused(w.wall(), length, "on-call", "maintenance"), nil
	})
}

// restore is what a restore from a backup, or the recovery of a cluster, does to the plans.
func (w *world) restore() {
	for _, p := range w.plans {
		w.change(p, func(status engine.Status) (engine.Status, error) { return status.Restored(w.wall()), nil })
	}
	if w.hasQuorum() {
		w.elect(w.term.leader)
	}
}

func (w *world) violate(format string, args ...any) {
	w.violation = cmp.Or(w.violation, fmt.Sprintf("at %s: ", w.now)+fmt.Sprintf(format, args...))
}

// trace tells the whole story of a seed that is replayed by itself.
func (w *world) trace(format string, args ...any) {
	if *seeds == 1 {
		fmt.Printf("%12.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
