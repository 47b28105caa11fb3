package engine_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file does what the runner and the cluster do. Raft itself is not simulated: there is one log, and whoever has quorum may add to it.

const (
	transit = 2 * time.Millisecond
	// timeout is how long a silent node counts as reached, and a leader without quorum stays one.
	timeout = time.Second
)

type node struct {
	name        string
	up          bool
	frozenUntil time.Duration
	// life counts its starts. What an earlier life had planned never happens.
	life     int
	bootedAt time.Duration
	rate     float64
	ledger   engine.Ledger

	heardAt, reachedAt, inQuorumAt time.Duration
	grace                          time.Duration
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
	return engine.Now{Elapsed: time.Duration(float64(w.now-n.bootedAt) * n.rate), Wall: time.Unix(0, 0).UTC().Add(w.now + w.wallShift)}
}

// trueTime is how long a node's clock takes to count a duration.
func (n *node) trueTime(d time.Duration) time.Duration { return time.Duration(float64(d)/n.rate) + 1 }

func (w *world) start(n *node) {
	if h := w.hosts[n.name]; !n.up && (h == nil || !h.carriesNode || w.runs(n.name)) {
		n.up, n.life, n.bootedAt, n.inQuorumAt, n.frozenUntil, n.ledger = true, n.life+1, w.now, w.now, 0, engine.Ledger{}
	}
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
	w.term = &term{leader: n, life: n.life, machines: map[*protected]*engine.Machine{}, wakeAt: map[*protected]time.Duration{}, goodAt: w.now}
	for _, p := range w.plans {
		w.term.machines[p] = engine.NewMachine(w.clock(n), n.name, w.terms)
	}
	w.wakeAll()
}

// tick is the cluster's pings, elections and self-fencing.
func (w *world) tick() {
	const pulse = 250 * time.Millisecond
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
		if silent >= timeout && (silent < timeout+pulse || n.reachedAt == w.now) {
			w.wakeAll()
		}
		w.guard(n, pulse)
	}
}

func (w *world) guard(n *node, pulse time.Duration) {
	switch {
	case !w.awake(n):
		n.inQuorumAt += pulse
	case w.hasQuorum() && w.hears(n, w.term.leader):
		n.inQuorumAt, n.grace = w.now, 0
		for _, p := range w.plans {
			if epoch, did := n.selfFenced[p]; did {
				w.commit(p, p.status.SelfFencedAt(n.name, epoch, false))
			}
		}
		n.selfFenced = nil
	case n.selfFenced == nil && w.hosts[n.name] != nil:
		for _, p := range w.plans {
			if self := p.Fencing.SelfFence; self.Enabled && p.status.Owner != "" && w.now-n.inQuorumAt >= n.trueTime(self.After) {
				n.selfFenced = map[*protected]uint64{p: p.status.Epoch}
				site, _ := p.Site(n.name)
				for _, b := range site.SelfFenceOrder() {
					w.contact(n, p, &engine.Call{Binding: b, Action: driver.Fence, Site: n.name}, p.Fencing.FenceTimeout, func(engine.Result) {})
				}
			}
		}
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
	switch {
	case w.chance == nil || w.chance.IntN(40) > 0:
	case w.chance.IntN(3) > 0:
		n.frozenUntil = w.now + pick(w.chance, 700*time.Millisecond, 4*time.Second, 12*time.Second, 50*time.Second)
	default:
		n.up = false
		w.after(pick(w.chance, time.Second, 20*time.Second), func() { w.start(n) })
	}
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
	}
	w.on(from, 0, func() { w.on(to, delay, deliver) })
}

func (w *world) wakeAll() {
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

func (w *world) surroundings(p *protected) engine.Surroundings {
	around := engine.Surroundings{Automatic: w.automatic, MayCall: w.mayCall, Voters: make([]engine.Voter, len(w.nodes))}
	for i, n := range w.nodes {
		reached := w.now-n.reachedAt < timeout || n == w.term.leader
		around.Voters[i] = engine.Voter{Name: n.name, Site: n.name, Reached: reached, CanLead: reached, Silence: w.now - n.heardAt - n.grace}
	}
	for _, other := range w.plans {
		if other != p {
			around.Neighbours = append(around.Neighbours, &engine.Neighbour{Plan: other.status.InForce(other.Plan), Status: other.status})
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
	if reflect.DeepEqual(p.status, status) {
		return
	}
	w.checkTransition(p, status)
	if w.strict {
		before, _ := json.Marshal(p.status)
		after, _ := json.Marshal(status)
		if string(before) == string(after) {
			return
		}
		status = engine.Status{}
		_ = json.Unmarshal(after, &status)
	}
	p.status = status
	w.writes++
	w.wakeAll()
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
	w.on(leader, leader.trueTime(left+timeout), func() { answer(engine.Result{Failure: "no word from node " + call.Node, Lost: true}) })
	if call.Action != driver.Observe && call.Action != engine.Inquire {
		w.stumble(leader)
	}
	w.send(leader, caller, func() {
		w.relay(caller, p, call, left, func(result engine.Result) { w.send(caller, leader, func() { answer(result) }) })
	})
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
		if left := deadline - w.clock(n).Elapsed; decided || n.life != life {
			return
		} else if decided = true; !confirmed || left <= 0 {
			finish(engine.Result{Withdrawn: true})
		} else {
			w.stumble(n) // the worst place: confirmed, and not yet sent
			w.on(n, 0, func() { w.contact(n, p, call, left, finish) })
		}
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
