package simulation

import (
	"encoding/json"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file does what the runner and the cluster do.
// Raft itself is not simulated: there is one log, and whoever has quorum may add to it.

const (
	transit = 2 * time.Millisecond
	// timeout is how long a silent node counts as reached, and a leader without quorum stays one.
	timeout = time.Second
	pulse   = 250 * time.Millisecond
)

type node struct {
	// Its site has its name, unless a scenario moves it.
	name, site  string
	up          bool
	frozenUntil time.Duration
	// life counts its starts. What an earlier life had planned never happens.
	life     int
	bootedAt time.Duration
	rate     float64
	ledger   engine.Ledger

	heardAt, reachedAt, inQuorumAt time.Duration
	// grace is set from the announcement of a clean stop until it has quorum again in a later life.
	grace     time.Duration
	stoppedIn int
	// patience is how long it goes without quorum before it fences its site, as it last read that of each plan.
	patience [3]time.Duration
	// selfFenced holds the epoch of each plan for which it has, until that is committed.
	selfFenced map[*protected]uint64
}

// term is one node's time as the leader.
type term struct {
	leader   *node
	life     int
	machines map[*protected]*engine.Machine
	wakeAt   map[*protected]time.Duration
	goodAt   time.Duration
}

func (w *world) node(name string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })]
}

func (w *world) clock(n *node) engine.Now {
	return engine.Now{Elapsed: time.Duration(float64(w.now-n.bootedAt) * n.rate), Wall: w.wall()}
}

func (w *world) wall() time.Time { return time.Unix(0, 0).UTC().Add(w.now + w.wallShift) }

// trueTime is how long a node's clock takes to count a duration.
func (n *node) trueTime(d time.Duration) time.Duration { return time.Duration(float64(d)/n.rate) + 1 }

func (w *world) start(n *node) {
	h := w.hosts[n.name]
	if n.up || h != nil && h.carriesNode && !w.runs(n.name) {
		return
	}
	n.life++
	n.up, n.ledger = true, engine.Ledger{}
	n.bootedAt, n.inQuorumAt, n.frozenUntil = w.now, w.now, 0
	w.disturbedAt = w.now
}

// stopCleanly announces a node's stop, and gives the leader ten seconds to get ready for it.
// With a time to be away, the node starts again that long after it has stopped.
func (w *world) stopCleanly(n *node, away time.Duration) {
	stop := func() {
		n.up, w.disturbedAt = false, max(w.disturbedAt, w.now)
		if away > 0 {
			w.after(away, func() { w.start(n) })
		}
	}
	if !w.awake(n) || !w.hasQuorum() || !w.hears(n, w.term.leader) {
		stop()
		return
	}
	n.grace, n.stoppedIn = 2*time.Minute, n.life
	w.wakeAll()
	unready := func(p *protected) bool {
		return !p.status.ReadyForMaintenance(p.Plan, w.surroundings(p)) || p.status.AwaitsNode(n.name)
	}
	deadline := w.now + 10*time.Second
	var wait func()
	wait = func() {
		if w.now < deadline && slices.ContainsFunc(w.plans, unready) {
			w.on(n, 50*time.Millisecond, wait)
			return
		}
		stop()
	}
	wait()
}

func (w *world) awake(n *node) bool { return n.up && n.frozenUntil <= w.now }

func (w *world) linked(a, b string) bool {
	return a == b || len(w.cut) == 0 || !w.cut[a] && !w.cut[b] && !w.cut[min(a, b)+"-"+max(a, b)]
}

func (w *world) hears(a, b *node) bool { return w.awake(a) && w.awake(b) && w.linked(a.name, b.name) }

func (w *world) reachOf(n *node) (count int) {
	for _, other := range w.nodes {
		if w.hears(n, other) {
			count++
		}
	}
	return count
}

func (w *world) leads(t *term) bool {
	return t == w.term && t.life == t.leader.life && w.reachOf(t.leader) >= 2
}

func (w *world) hasQuorum() bool { return w.term != nil && w.leads(w.term) }

func (w *world) elect(n *node) {
	w.terms++
	w.trace("node %s leads", n.name)
	w.term = &term{
		leader: n, life: n.life, goodAt: w.now,
		machines: map[*protected]*engine.Machine{}, wakeAt: map[*protected]time.Duration{},
	}
	for _, p := range w.plans {
		w.term.machines[p] = engine.NewMachine(w.clock(n), n.name, w.terms)
	}
	w.wakeAll()
}

// tick is the cluster's pings, elections and self-fencing, and the clients' writes.
func (w *world) tick() {
	w.after(pulse, w.tick)
	t, best := w.term, w.term.leader
	for _, n := range w.nodes {
		if w.reachOf(n) > w.reachOf(best) || best.life != t.life && best == t.leader {
			best = n
		}
	}
	if w.leads(t) && best == t.leader {
		t.goodAt = w.now
	} else if w.now-t.goodAt > timeout && w.reachOf(best) >= 2 {
		w.elect(best)
	}
	for _, n := range w.nodes {
		if w.reachOf(n) >= 2 {
			n.heardAt = w.now
		}
		silent := w.now - n.reachedAt
		if w.hears(n, w.term.leader) {
			n.reachedAt = w.now
		}
		if silent >= timeout && (silent < timeout+pulse || n.reachedAt == w.now) || silent == pulse && w.refuses(n) {
			w.wakeAll()
		}
		w.watchQuorum(n)
	}
	for _, p := range w.plans {
		w.takeWrites(p)
	}
}

func (w *world) watchQuorum(n *node) {
	switch {
	case !w.awake(n):
		n.inQuorumAt += pulse
	case w.hasQuorum() && w.hears(n, w.term.leader):
		n.inQuorumAt = w.now
		if n.grace > 0 && n.stoppedIn != n.life {
			n.grace = 0
			w.wakeAll()
		}
		for i, p := range w.plans {
			n.patience[i] = p.status.SelfFenceAfter(p.Plan)
			if epoch, did := n.selfFenced[p]; did {
				w.commit(p, p.status.SelfFencedAt(n.name, epoch, false))
			}
		}
		n.selfFenced = nil
	case n.selfFenced == nil && w.hosts[n.name] != nil:
		for i, p := range w.plans {
			overdue := w.now-n.inQuorumAt >= n.trueTime(max(n.patience[i], p.status.SelfFenceAfter(p.Plan)))
			if p.Fencing.SelfFence.Enabled && p.status.Owner != "" && overdue {
				w.selfFence(n, p)
			}
		}
	}
}

func (w *world) selfFence(n *node, p *protected) {
	n.selfFenced = map[*protected]uint64{p: p.status.Epoch}
	site, _ := p.Site(n.name)
	around := w.surroundings(p)
	for _, b := range site.SelfFenceOrder() {
		if around.SparedBySelfFence(b, w.now-n.inQuorumAt) != nil {
			continue
		}
		call := &engine.Call{Binding: b, Action: driver.Fence, Site: n.name, Epoch: p.status.Epoch}
		w.contact(n, p, call, p.Fencing.FenceTimeout, func(engine.Result) {})
	}
}

// on has a node do something, unless it dies first. If it is frozen, that waits.
func (w *world) on(n *node, delay time.Duration, do func()) {
	life := n.life
	w.after(delay, func() {
		switch {
		case !n.up || n.life != life:
		case n.frozenUntil > w.now:
			w.on(n, n.frozenUntil-w.now, do)
		default:
			do()
		}
	})
}

// stumble may freeze or kill a node at the very point that it has reached.
func (w *world) stumble(n *node) {
	if w.chance == nil || w.chance.IntN(40) > 0 {
		return
	}
	if w.chance.IntN(3) > 0 {
		n.frozenUntil = w.now + pick(w.chance, 700*time.Millisecond, 4*time.Second, 12*time.Second, 50*time.Second)
		w.disturbedAt = max(w.disturbedAt, n.frozenUntil)
		return
	}
	n.up, w.disturbedAt = false, max(w.disturbedAt, w.now)
	w.after(pick(w.chance, time.Second, 20*time.Second), func() { w.start(n) })
}

// send carries a message between nodes. Such a message may be late by any time.
func (w *world) send(from, to *node, deliver func()) {
	delay := transit
	switch {
	case !from.up || !w.linked(from.name, to.name):
		return
	case from == to:
		delay = 0
	case w.chance != nil && w.chance.IntN(100) == 0:
		delay = pick(w.chance, time.Second, 8*time.Second, 45*time.Second)
		w.disturbedAt = max(w.disturbedAt, w.now+delay)
	}
	w.on(from, 0, func() { w.on(to, delay, deliver) })
}

func (w *world) wakeAll() {
	if w.term == nil {
		return
	}
	for _, p := range w.plans {
		w.wake(w.term, p, 0)
	}
}

func (w *world) wake(t *term, p *protected, delay time.Duration) {
	at := w.now + delay
	if due, set := t.wakeAt[p]; set && due <= at {
		return
	}
	t.wakeAt[p] = at
	w.on(t.leader, delay, func() {
		if due, set := t.wakeAt[p]; set && due == at && t == w.term && t.life == t.leader.life {
			delete(t.wakeAt, p)
			w.step(t, p)
		}
	})
}

// refuses is true of a node that is down on a host which the leader reaches, once a ping has found that.
func (w *world) refuses(n *node) bool {
	hostRuns := w.hosts[n.name] != nil && w.runs(n.name)
	return !n.up && hostRuns && w.linked(n.name, w.term.leader.name) && w.now-n.reachedAt >= pulse
}

func (w *world) surroundings(p *protected) engine.Surroundings {
	around := engine.Surroundings{
		Automatic: w.automatic, MayCall: w.mayCall, Devices: w.devices, Voters: make([]engine.Voter, len(w.nodes)),
	}
	for i, n := range w.nodes {
		refuses := w.refuses(n)
		reached := w.now-n.reachedAt < timeout && !refuses || n == w.term.leader
		around.Voters[i] = engine.Voter{
			Name: n.name, Site: n.site, Reached: reached, CanLead: reached, Silence: w.now - n.heardAt, Grace: n.grace,
			Refuses: refuses,
		}
	}
	for _, other := range w.plans {
		if other != p {
			neighbour := &engine.Neighbour{Plan: other.status.InForce(other.Plan), Status: other.status}
			around.Neighbours = append(around.Neighbours, neighbour)
		}
	}
	return around
}

func (w *world) step(t *term, p *protected) {
	if !w.leads(t) {
		w.wake(t, p, timeout)
		return
	}
	decision := t.machines[p].Step(w.clock(t.leader), p.Plan, p.status, w.surroundings(p))
	w.audit(p, decision)
	w.commit(p, decision.Status)
	w.wake(t, p, t.leader.trueTime(decision.Wait))
	for _, call := range decision.Calls {
		w.checkPace(p, call)
		w.dispatch(t, p, call)
	}
	if decision.HandOverTo != "" {
		w.after(50*time.Millisecond, func() {
			if heir := w.node(decision.HandOverTo); w.leads(t) && w.hears(t.leader, heir) {
				w.elect(heir)
			}
		})
	}
}

func (w *world) commit(p *protected, status engine.Status) {
	if sameStatus(&p.status, &status) {
		return
	}
	w.checkTransition(p, status)
	if w.strict {
		status = throughJSON(status)
		if sameStatus(&p.status, &status) {
			return
		}
	}
	p.status = status
	w.commits++
	w.wakeAll()
}

func throughJSON(status engine.Status) (stored engine.Status) {
	encoded, err := json.Marshal(status)
	if err != nil {
		panic(err)
	}
	if err := json.Unmarshal(encoded, &stored); err != nil {
		panic(err)
	}
	return stored
}

// dispatch is the leader's part of a call.
func (w *world) dispatch(t *term, p *protected, call *engine.Call) {
	leader, answered := t.leader, false
	answer := func(result engine.Result) {
		if !answered && t == w.term {
			answered = true
			t.machines[p].Answer(w.clock(leader), call, result)
			w.wake(t, p, 0)
		}
	}
	if call.Node == "" {
		w.on(leader, 0, func() { answer(engine.Result{Failure: "no node can call it"}) })
		return
	}
	left, caller := call.Deadline-w.clock(leader).Elapsed, w.node(call.Node)
	w.on(leader, leader.trueTime(left+timeout), func() {
		if !answered {
			answer(engine.Result{Failure: "no answer from node " + call.Node, Lost: true})
		}
	})
	if call.Action != driver.Observe && call.Action != engine.Inquire {
		w.stumble(leader)
	}
	reply := func(result engine.Result) { w.send(caller, leader, func() { answer(result) }) }
	w.send(leader, caller, func() { w.relay(caller, p, call, left, reply) })
}

// relay is the calling node's part.
func (w *world) relay(n *node, p *protected, call *engine.Call, left time.Duration, reply func(engine.Result)) {
	switch {
	case call.Action == engine.Inquire:
		reply(n.ledger.Inquire(w.clock(n), p.ID, call.Intent))
		return
	case call.Action == driver.Observe:
		w.contact(n, p, call, left, reply)
		return
	case !n.ledger.Open(w.clock(n), p.ID, call.Intent):
		reply(engine.Result{Withdrawn: true})
		return
	}
	deadline, life, decided := w.clock(n).Elapsed+left, n.life, false
	finish := func(result engine.Result) { reply(n.ledger.Close(w.clock(n), p.ID, call.Intent, result)) }
	proceed := func(confirmed bool) {
		if decided || n.life != life {
			return
		}
		decided = true
		left := deadline - w.clock(n).Elapsed
		if !confirmed || left <= 0 {
			finish(engine.Result{Withdrawn: true})
			return
		}
		w.stumble(n) // the worst place: confirmed, and not yet sent
		w.on(n, 0, func() { w.contact(n, p, call, left, finish) })
	}
	w.on(n, n.trueTime(left), func() { proceed(false) })
	t := w.term
	w.send(n, t.leader, func() {
		confirmed := w.leads(t) && t.machines[p].Confirms(w.clock(t.leader), p.status, call.ID)
		if confirmed {
			w.checkCall(p, call)
		}
		w.send(t.leader, n, func() { proceed(confirmed) })
	})
}

func (w *world) mayCall(controller string, voter engine.Voter) bool {
	return slices.Contains(w.reach[controller], voter.Site)
}
