package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/core/store"
)

// Every node pings every other, and passes on whom it has heard. So a node counts as silent only
// when nobody hears it, and one cut link is not taken for a dead site. None of this is written down.

// Event says that the leader, quorum, the voters or the set of peers that this node reaches has changed.
type Event struct{}

// Watch calls notify after each Event, until stop is called. Notify must only take note, and not wait.
func (c *Cluster) Watch(notify func(Event)) (stop func()) { return c.events.Subscribe(notify) }

// ping is both the question and its answer.
type ping struct {
	Address string `json:"Address"`
	Applied uint64 `json:"Applied"`
	// Heard says how long ago the node last heard each peer itself.
	Heard map[string]time.Duration `json:"Heard"`
	// Refusing names the peers whose hosts refuse the node's connections, and LastIndex is how far its log reaches.
	Refusing  []string `json:"Refusing,omitempty"`
	LastIndex uint64   `json:"LastIndex,omitempty"`
	// Removed is set by the leader if the asker is no member.
	Removed bool `json:"Removed"`
	// Run changes at each start. It is empty from a version that has no digests.
	Run string `json:"Run,omitempty"`
}

// peerState is what is known of a peer.
type peerState struct {
	address string
	applied uint64
	run     string
	// heard is when this node last did, and heardByAny when any node did. Both begin as the time that it was first missed.
	heard, heardByAny time.Time
	met               bool
	// hears holds its own Heard.
	hears   map[string]time.Duration
	pinging bool
	// refusedAt is set while its host refuses this node's pings. It is when the first of those was sent.
	refusedAt time.Time
	// refusing and lastIndex are what it last said of itself.
	refusing  []string
	lastIndex uint64
}

// refuses tells a node that is dead on a host that is up from one that is only silent.
func (a peerState) refuses() bool { return a.heard.Before(a.refusedAt) }

type peers struct {
	mu    sync.Mutex
	known map[string]*peerState
	// inQuorum is when this node last had a leader, and ticked when watch last ran.
	inQuorum, ticked time.Time
	// news has watch look again before its time.
	news chan struct{}
}

func newPeers() *peers {
	return &peers{known: map[string]*peerState{}, inQuorum: time.Now(), ticked: time.Now(), news: make(chan struct{}, 1)}
}

func (p *peers) tellWatch() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

func (p *peers) update(name string, change func(*peerState)) peerState {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[name] == nil {
		p.known[name] = &peerState{heard: time.Now(), heardByAny: time.Now()}
	}
	change(p.known[name])
	return *p.known[name]
}

func (p *peers) get(name string) peerState { return p.update(name, func(*peerState) {}) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (p *peers) hear(name string, said ping) {
	now := time.Now()
	p.update(name, func(a *peerState) {
		if !slices.Equal(a.refusing, said.Refusing) {
			p.tellWatch()
		}
		a.refusing, a.lastIndex = said.Refusing, said.LastIndex
		a.address = said.Address
		a.applied = said.Applied
		a.run = said.Run
		a.hears = said.Heard
		a.heard = now
		a.heardByAny = now
		a.met = true
	})
	for other, ago := range said.Heard {
		p.update(other, func(a *peerState) { a.heardByAny = later(a.heardByAny, now.Add(-ago)) })
	}
}

// since is the time from a moment, less any during which this node was frozen: it could have heard nothing then.
// It excuses only a freeze that watch has not yet seen; tick moves the moments past the earlier ones.
func (p *peers) since(moment func() time.Time, pingInterval time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Since(moment())-max(0, time.Since(p.ticked)-2*pingInterval))
}

func (p *peers) tick(pingInterval time.Duration, hasQuorum bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if frozen := now.Sub(p.ticked) - 2*pingInterval; frozen > 0 {
		excuse := func(moment *time.Time) { *moment = now.Add(-max(0, now.Sub(*moment)-frozen)) }
		excuse(&p.inQuorum)
		for _, a := range p.known {
			excuse(&a.heardByAny)
		}
	}
	p.ticked = now
	if hasQuorum {
		p.inQuorum = now
	}
}

// pingInterval is the time between pings.
func (c *Cluster) pingInterval() time.Duration { return c.config.Timeout / 8 }

// silence is for how long no node has heard a peer.
func (c *Cluster) silence(node string) time.Duration {
	if node == c.Name() {
		return 0
	}
	heardByAny := c.peers.get(node).heardByAny
	return c.peers.since(func() time.Time { return heardByAny }, c.pingInterval())
}

// isAway reports whether nobody hears a peer, or its host says that it does not run.
func (c *Cluster) isAway(node string) bool {
	return c.silence(node) >= c.config.Timeout || c.peers.get(node).refuses()
}

// reaches reports whether this node itself has heard a peer of late.
func (c *Cluster) reaches(node string) bool {
	known := c.peers.get(node)
	return node == c.Name() || known.met && !known.refuses() && time.Since(known.heard) < c.config.Timeout
}

// quorumLikely gives a peer that has not been missed for long the benefit of the doubt.
func (c *Cluster) quorumLikely() bool {
	return len(c.members()) == 0 || c.isQuorum(func(voter string) bool { return c.silence(voter) < c.config.Timeout })
}

// HasQuorum reports whether this node leads, or hears from a leader. Without it, what the node reads may be stale.
func (c *Cluster) HasQuorum() bool {
	return c.IsLeader() || c.Leader() != "" && time.Since(c.raft.LastContact()) < c.config.Timeout
}

// WithoutQuorum returns for how long this node has run without quorum.
func (c *Cluster) WithoutQuorum() time.Duration {
	if c.HasQuorum() {
		return 0
	}
	return c.peers.since(func() time.Time { return c.peers.inQuorum }, c.pingInterval())
}

func (c *Cluster) ownPing() ping {
	own := ping{Address: c.config.Advertise, Applied: c.store.Applied(), Heard: map[string]time.Duration{}, Run: c.run}
	own.LastIndex = c.raft.LastIndex()
	for _, name := range c.memberNames() {
		known := c.peers.get(name)
		if known.met {
			own.Heard[name] = time.Since(known.heard)
		}
		if known.refuses() {
			own.Refusing = append(own.Refusing, name)
		}
	}
	return own
}

func (c *Cluster) answerPing(ctx context.Context, from peer, said ping) (ping, error) {
	if !c.isMember(ctx, from) && c.IsLeader() {
		if _, err := c.ConfirmLeader(ctx); err == nil {
			known, err := store.Get[Node](c.store.Reader(ctx), from.name)
			gone := known == nil && !slices.Contains(c.memberNames(), from.name) || known != nil && known.Joined != from.joined
			return ping{Address: c.config.Advertise, Removed: err == nil && gone}, nil
		}
	}
	if c.isCurrent(ctx, from) {
		c.hear(from.name, said)
	}
	return c.ownPing(), nil
}

func (c *Cluster) hear(node string, said ping) {
	if restarted := c.peers.get(node).run != said.Run; restarted {
		c.dropConnections(node)
	}
	c.peers.hear(node, said)
}

func (c *Cluster) ping(node string) {
	defer c.peers.update(node, func(a *peerState) { a.pinging = false })
	ctx, cancel := context.WithTimeout(c.life, c.config.Timeout)
	defer cancel()
	sent := time.Now()
	said, err := Ask[ping](ctx, c, node, "ping", c.ownPing())
	c.peers.update(node, func(a *peerState) {
		if !wasRefused(err) {
			a.refusedAt = time.Time{}
		} else if a.refusedAt.IsZero() {
			a.refusedAt = sent
			c.peers.tellWatch()
		}
	})
	switch {
	case err != nil:
		c.dropConnections(node)
	case said.Removed:
		if err := (membership{Cluster: c.membership.Cluster, Removed: true}).save(c.life, c.store); err != nil {
			c.logger.Error("cannot note that this node was removed", "error", err)
		}
		c.markRemoved()
	default:
		c.hear(node, said)
	}
}

// watch pings the peers, and tells of each change in what this node sees.
func (c *Cluster) watch() {
	elections := make(chan raft.Observation, 1)
	c.raft.RegisterObserver(raft.NewObserver(elections, false, func(o *raft.Observation) bool {
		_, isElection := o.Data.(raft.LeaderObservation)
		return isElection
	}))
	ticker := time.NewTicker(c.pingInterval())
	defer ticker.Stop()
	for before := map[string]string{}; ; {
		c.peers.tick(c.pingInterval(), c.HasQuorum())
		c.pingAll()
		c.standIfLeaderIsDead()
		if now := c.connectivity(); !maps.Equal(before, now) {
			c.tellOf(before, now)
			before = now
		}
		select {
		case <-ticker.C:
		case <-elections:
		case <-c.peers.news:
		case <-c.life.Done():
			return
		}
	}
}

func (c *Cluster) pingAll() {
	names := c.memberNames()
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(c.membership.Peers))
	}
	for _, name := range names {
		busy := true
		c.peers.update(name, func(a *peerState) {
			busy = a.pinging
			a.pinging = true
		})
		if !busy && name != c.Name() {
			c.tasks.Go(func() { c.ping(name) })
		}
	}
}

// connectivity describes each peer by its name, and the cluster under "".
func (c *Cluster) connectivity() map[string]string {
	now := map[string]string{"": "the cluster has no leader that this node hears"}
	if c.HasQuorum() {
		now[""] = fmt.Sprintf("node %s leads the cluster, in term %d", c.Leader(), c.raft.CurrentTerm())
	}
	voters := c.voterNames()
	for _, name := range c.memberNames() {
		switch {
		case name == c.Name():
		case c.reaches(name):
			now[name] = "node " + name + " answers"
		case c.peers.get(name).refuses():
			now[name] = "node " + name + " is down, and its host refuses connections"
		case c.silence(name) < c.config.Timeout:
			now[name] = "node " + name + " does not answer this node"
		default:
			now[name] = "node " + name + " answers nobody that this node hears"
		}
		if !slices.Contains(voters, name) {
			now[name] = cmp.Or(now[name], "this node runs") + ", and has no vote yet"
		}
	}
	return now
}

func (c *Cluster) tellOf(before, now map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != before[name] && before[name] != "" && len(now) > 1 {
			c.logger.Info(now[name])
		}
	}
	c.events.Publish(Event{})
}
