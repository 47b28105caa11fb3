package simulation

import (
	"slices"
	"sort"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is the workload: a log of writes at each site, and its replication. Its readiness binding is naive,
// as real ones are: it measures the lag behind whichever site it follows, and a primary says that it lacks nothing.

type write struct {
	at   time.Duration
	site string
}

// app keeps its role and its log across a power cut, as a database does.
type app struct {
	// primary is its role, and queue that of its second part. It is leased once it may act on those.
	primary, queue, leased   bool
	sick, incurable, unready bool
	// stopped is a server that is down on a host that runs. It has shutDown if it sent its last write first.
	stopped, shutDown bool
	// rebuiltAt is when its new copy of the owner's data is whole.
	rebuiltAt time.Duration

	log     []write
	follows string
	// lag is how far it stays behind the site that it follows. With none, it receives nothing and cannot tell.
	lag *float64
	// filesLag is how far behind its files are, which are no part of the log.
	filesLag float64
	// stuck keeps it from catching up, and severed from receiving at all.
	stuck, severed bool
	// partedAt, if set, is when it first missed a write.
	partedAt time.Duration
	// impostor is a server that has taken the place of the one that the owner replicates to synchronously.
	impostor bool
	// oblivious is one that has stopped receiving, and does not notice.
	oblivious   bool
	replication driver.Replication
}

func commonLength(a, b []write) int {
	return sort.Search(min(len(a), len(b)), func(i int) bool { return a[i] != b[i] })
}

// streams reports whether a site receives from the one that it follows.
func (w *world) streams(p *protected, site string) bool {
	a := p.apps[site]
	source := p.apps[a.follows]
	if a.primary || a.severed || a.oblivious || source == a || !w.linked(site, a.follows) {
		return false
	}
	if a.stopped || source.stopped || a.rebuiltAt > 0 || !w.runs(site) || !w.runs(a.follows) || w.isFenced(p, a.follows) {
		return false
	}
	last := len(a.log) - 1
	return last < 0 || last < len(source.log) && a.log[last] == source.log[last]
}

// synchronousStandbys lists those that a site's writes wait for. It is nil while one of them is away.
func (w *world) synchronousStandbys(p *protected, site string) (standbys []string) {
	for _, other := range p.Sites {
		a := p.apps[other.Name]
		switch {
		case other.Name == site:
		case a.impostor || a.follows == site && w.streams(p, other.Name):
			standbys = append(standbys, other.Name)
		default:
			return nil
		}
	}
	return standbys
}

// confirmer is the standby that confirms a site's next write under quorum commit, or "".
func (w *world) confirmer(p *protected, site string) string {
	for i := range p.Sites {
		other := p.Sites[(i+int(w.now/(3*time.Second)))%len(p.Sites)].Name
		if other != site && p.apps[other].follows == site && w.streams(p, other) {
			return other
		}
	}
	return ""
}

// isStalled reports whether a site's writes wait for a standby that is away.
func (w *world) isStalled(p *protected, site string) bool {
	if p.quorumCommit {
		return w.confirmer(p, site) == ""
	}
	return w.synchronousStandbys(p, site) == nil
}

// takeWrites has each active site take one write, and the standbys receive what is due.
func (w *world) takeWrites(p *protected) {
	if !p.Sites[0].Has(driver.RoleReadiness) {
		return
	}
	for _, site := range w.activeSites(p) {
		a := p.apps[site]
		if a.replication == driver.Synchronous && w.isStalled(p, site) {
			continue
		}
		a.log = append(a.log, write{w.now, site})
		if site == p.status.Owner || p.status.Owner == "" {
			p.acknowledged = a.log
		}
		for name, standby := range p.apps {
			missed := standby.follows == site && !standby.primary && !standby.oblivious && !w.streams(p, name)
			if missed && standby.partedAt == 0 {
				standby.partedAt = w.now
			}
		}
	}
	for _, site := range p.Sites {
		w.receive(p, site.Name)
	}
}

func (w *world) receive(p *protected, site string) {
	if !w.streams(p, site) {
		return
	}
	a := p.apps[site]
	source := p.apps[a.follows]
	due := len(source.log)
	confirms := !p.quorumCommit || w.confirmer(p, a.follows) == site
	switch {
	case source.replication == driver.Synchronous && !a.impostor && confirms:
	case a.lag == nil:
		due = 0
	default:
		before := w.now - time.Duration(*a.lag*float64(time.Second))
		due = sort.Search(due, func(i int) bool { return source.log[i].at > before })
	}
	a.partedAt = 0
	a.log = slices.Clip(source.log[:max(due, len(a.log))])
}

// setLag changes how far behind a standby stays. A shorter lag takes a stream to catch up through.
func (w *world) setLag(p *protected, site string, lag *float64) {
	a := p.apps[site]
	if w.strict || w.streams(p, site) {
		a.lag = lag
		w.receive(p, site)
	}
}

func (w *world) demote(p *protected, site string) {
	p.apps[site].primary, p.apps[site].leased = false, false
	for _, other := range p.Sites {
		if a := p.apps[other.Name]; a.follows == site && !a.stuck && a.lag != nil {
			w.setLag(p, other.Name, new(0.0))
		}
	}
}

// rejoin rewinds a site to an owner's history, which takes that owner to be in reach.
func (w *world) rejoin(p *protected, site, owner string) engine.Result {
	if !w.runs(owner) || p.apps[owner].stopped || !w.linked(site, owner) || w.isFenced(p, owner) {
		return engine.Result{Failure: "it cannot reach the owner"}
	}
	a := p.apps[site]
	if w.now < a.rebuiltAt {
		return engine.Result{Failure: "it is being rebuilt"}
	}
	a.primary, a.leased, a.follows, a.oblivious = false, false, owner, false
	a.stopped, a.shutDown, a.rebuiltAt = false, false, 0
	a.log = slices.Clip(a.log[:commonLength(a.log, p.apps[owner].log)])
	w.receive(p, site)
	return engine.Result{}
}

func (w *world) rebuild(p *protected, site string) {
	a := p.apps[site]
	a.primary, a.leased, a.stopped, a.incurable, a.log = false, false, false, false, nil
	a.rebuiltAt = w.now + 20*time.Second
}

// stopServer leaves the host running.
func (w *world) stopServer(p *protected, site string, cleanly bool) {
	for _, other := range p.Sites {
		if a := p.apps[other.Name]; cleanly && a.follows == site && w.streams(p, other.Name) {
			a.log = slices.Clip(p.apps[site].log)
		}
	}
	p.apps[site].stopped, p.apps[site].shutDown = true, cleanly
	// A standby cannot tell an owner that is down from one that it no longer hears.
	for _, a := range p.apps {
		if a.follows == site && !a.primary && a.partedAt == 0 {
			a.partedAt = w.now
		}
	}
}

func (w *world) ownerSignAt(p *protected, site string) driver.OwnerSign {
	owner, a := p.status.Owner, p.apps[site]
	switch {
	case owner == "" || owner == site || a.primary:
	case p.apps[owner].shutDown && slices.Equal(a.log, p.apps[owner].log):
		return driver.OwnerShutDown
	case w.runs(owner) && w.linked(site, owner):
		return either(p.apps[owner].stopped, driver.OwnerRefuses, driver.OwnerAnswers)
	}
	return ""
}

// loseData puts a standby back to an old copy of itself, from which it receives nothing.
func (w *world) loseData(p *protected, site string) {
	a := p.apps[site]
	a.log, a.oblivious = slices.Clip(a.log[:len(a.log)/4]), true
}

// replaceServer has a standby's bindings name a new server, which is a minute behind.
func (w *world) replaceServer(p *protected, site string) {
	a := p.apps[site]
	a.impostor, a.lag, a.stuck, a.log = true, new(60.0), true, nil
	w.receive(p, site)
}

func (p *protected) position(a *app) *uint64 {
	if !p.positions {
		return nil
	}
	return new(uint64(len(a.log)))
}

func (w *world) readinessOf(p *protected, site string) driver.Answer {
	a := p.apps[site]
	switch {
	case a.stopped:
		return driver.Answer{State: driver.Unknown}
	case a.rebuiltAt > 0:
		return driver.Answer{State: driver.NotReady}
	}
	answer := driver.Answer{State: driver.Ready, LagSeconds: a.lag, Position: p.position(a)}
	answer.OwnerSign = w.ownerSignAt(p, site)
	if a.unready {
		answer.State = driver.NotReady
	}
	if a.partedAt > 0 && a.lag != nil && !a.primary {
		answer.LagSeconds, answer.LagUntilNow = new(*a.lag+(w.now-a.partedAt).Seconds()), true
	}
	if a.primary && a.replication != "" {
		w.addSynchrony(p, site, &answer)
	}
	return answer
}

func (w *world) addSynchrony(p *protected, site string, answer *driver.Answer) {
	answer.Replication = p.apps[site].replication
	if answer.Replication == driver.Synchronous { // it names no standby before that has caught up
		for _, other := range p.Sites {
			w.receive(p, other.Name)
		}
	}
	switch {
	case w.isStalled(p, site) && answer.Replication == driver.Synchronous:
		answer.Replication = driver.Stalled
	case !p.quorumCommit:
		answer.Standbys = w.synchronousStandbys(p, site)
	case !w.isStalled(p, site):
		answer.Quorum = &driver.Quorum{Count: 1}
		for _, other := range p.Sites {
			if other.Name != site {
				answer.Quorum.Among = append(answer.Quorum.Among, other.Name)
			}
		}
	}
}
