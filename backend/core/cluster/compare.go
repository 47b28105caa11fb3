package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// Raft keeps the nodes alike only while each keeps its promises and its file. A reverted virtual machine or an edited
// database breaks that silently, so the leader compares digests of the nodes' states, and the majority is right.

const (
	// compareEvery is the time between comparisons of the whole state.
	compareEvery = 15 * time.Minute
	// calmTimeouts is how many timeouts such a comparison waits after a start or an election, as a failover may follow.
	calmTimeouts = 30
	// digestTimeout allows for reading a large state.
	digestTimeout = 5 * time.Minute
)

type digestRequest struct {
	Index uint64 `json:"Index"`
	Whole bool   `json:"Whole"`
}

// verdict tells a node how a comparison ended.
type verdict struct {
	// Run is the ping's, so that a node which has been rebuilt since is left alone.
	Run string `json:"Run"`
	// Divergence is set if the node is wrong, and Dispute if nobody can tell who is.
	Divergence *divergence `json:"Divergence"`
	Dispute    string      `json:"Dispute"`
	Whole      bool        `json:"Whole"`
}

func (c *Cluster) serveComparisons() {
	Handle(c, "digest", func(ctx context.Context, _ string, asked digestRequest) (store.Digest, error) {
		return c.store.DigestAt(ctx, asked.Index, asked.Whole, 5*c.config.Timeout)
	})
	Handle(c, "verdict", func(_ context.Context, _ string, told verdict) (bool, error) {
		c.dispute.Store(told.Dispute)
		switch {
		case told.Run != c.run:
		case told.Divergence != nil:
			c.condemn(*told.Divergence)
		case told.Whole && told.Dispute == "":
			c.compared.Store(time.Now())
		}
		return true, nil
	})
}

// Dispute says which nodes differ, if the last comparison found no majority.
func (c *Cluster) Dispute() string {
	text, _ := c.dispute.Load().(string)
	return text
}

// Compared returns when this node's whole state last agreed with others', or the zero time.
func (c *Cluster) Compared() time.Time {
	at, _ := c.compared.Load().(time.Time)
	return at
}

// keepComparing compares histories, which is quick, for each node that this leader has not yet seen in its present run.
func (c *Cluster) keepComparing() {
	var term uint64
	var wholeDue time.Time
	compared := map[string]string{}
	c.repeat(c.life, c.config.Timeout, func() bool {
		if now := c.Term(); now != term {
			term = now
			clear(compared)
		}
		if len(c.members()) == 1 {
			c.dispute.Store("") // whoever differed has been removed
		}
		runs := c.comparableRuns()
		if term == 0 || len(runs) < 2 {
			return true
		}
		unseen := func(name string) bool { return compared[name] != runs[name] }
		hasNews := slices.ContainsFunc(slices.Collect(maps.Keys(runs)), unseen)
		isDue := len(compared) > 0 && time.Now().After(wholeDue)
		if !hasNews && !isDue {
			return true
		}
		if isDue {
			wholeDue = time.Now().Add(compareEvery)
		}
		for name := range c.compare(c.life, runs, isDue || c.Dispute() != "") {
			if unseen(name) {
				compared[name] = runs[name]
				wholeDue = time.Now().Add(calmTimeouts * c.config.Timeout)
			}
		}
		return true
	})
}

// comparableRuns gives the run of each member that answers, and is of a version that has digests.
func (c *Cluster) comparableRuns() map[string]string {
	runs := map[string]string{c.Name(): c.run}
	for _, name := range c.memberNames() {
		if run := c.peers.get(name).run; run != "" && name != c.Name() && c.reaches(name) {
			runs[name] = run
		}
	}
	return runs
}

// compare returns the digests that were of one index, and has told each of their nodes the verdict.
func (c *Cluster) compare(ctx context.Context, runs map[string]string, whole bool) map[string]store.Digest {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	// A busy node is past the leader's index by the time that it is asked, so later tries name an entry yet to come.
	for _, margin := range []uint64{0, 8, 256} {
		if _, err := c.ConfirmLeader(ctx); err != nil {
			return nil
		}
		asked := digestRequest{Index: c.store.Applied() + margin, Whole: whole}
		digests := c.gatherDigests(ctx, runs, asked)
		c.condemnThoseAhead(ctx, runs, digests)
		isPast := func(d store.Digest) bool { return d.History == "" && d.Index > asked.Index }
		if slices.ContainsFunc(slices.Collect(maps.Values(digests)), isPast) {
			continue
		}
		own := digests[c.Name()]
		maps.DeleteFunc(digests, func(_ string, d store.Digest) bool { return d.History == "" || d.Index != own.Index })
		// Without its own digest, this node would count as differing.
		if own.History == "" || len(digests) < 2 {
			return nil
		}
		c.judge(ctx, runs, digests)
		return digests
	}
	return nil
}

func (c *Cluster) gatherDigests(
	ctx context.Context, runs map[string]string, asked digestRequest,
) map[string]store.Digest {
	digests := map[string]store.Digest{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for name := range runs {
		calls.Go(func() {
			ctx, cancel := c.WhileReached(ctx, name)
			defer cancel()
			digest, err := Ask[store.Digest](ctx, c, name, "digest", asked)
			if err != nil {
				c.logger.Debug("a node gave no digest", "node", name, "error", err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			digests[name] = digest
		})
	}
	calls.Wait()
	return digests
}

// condemnThoseAhead needs no majority: a confirmed leader's log has every entry that was ever committed.
func (c *Cluster) condemnThoseAhead(ctx context.Context, runs map[string]string, digests map[string]store.Digest) {
	for name, digest := range digests {
		if digest.Index <= c.raft.LastIndex() {
			continue
		}
		if term, err := c.ConfirmLeader(ctx); err == nil && digest.Index > c.raft.LastIndex() && term == c.Term() {
			cause := fmt.Sprintf("it had applied entry %d, which the cluster has not come to", digest.Index)
			found := &divergence{Cause: cause, Sources: []string{c.Name()}, Forked: true}
			c.tell(ctx, name, verdict{Run: runs[name], Divergence: found})
		}
	}
}

func (c *Cluster) judge(ctx context.Context, runs map[string]string, digests map[string]store.Digest) {
	names := slices.Sorted(maps.Keys(digests))
	holders := map[store.Digest][]string{}
	for _, name := range names {
		holders[digests[name]] = append(holders[digests[name]], name)
	}
	var right store.Digest
	for digest, agreeing := range holders {
		if len(holders) == 1 || c.isQuorum(func(voter string) bool { return slices.Contains(agreeing, voter) }) {
			right = digest
		}
	}
	dispute := ""
	if right == (store.Digest{}) {
		dispute = "the states of " + list(names) + " differ, and no majority of the voters agrees on one"
		c.announceDispute(ctx, dispute)
	}
	// This node comes last, as it stops if it is the one that is wrong.
	others := slices.DeleteFunc(names, func(name string) bool { return name == c.Name() })
	for _, name := range append(others, c.Name()) {
		told := verdict{Run: runs[name], Dispute: dispute, Whole: right.State != ""}
		if dispute == "" && digests[name] != right {
			told.Divergence = &divergence{
				Cause:   fmt.Sprintf("at entry %d its state differed from that of %s", right.Index, list(holders[right])),
				Sources: holders[right],
				Forked:  digests[name].History != right.History,
			}
		}
		c.tell(ctx, name, told)
	}
}

func (c *Cluster) tell(ctx context.Context, node string, told verdict) {
	ctx, cancel := context.WithTimeout(ctx, c.exchangeTimeout())
	defer cancel()
	if _, err := Ask[bool](ctx, c, node, "verdict", told); err != nil {
		c.logger.Debug("a node did not take its verdict", "node", node, "error", err)
	}
}

func (c *Cluster) announceDispute(ctx context.Context, dispute string) {
	if dispute == c.Dispute() {
		return
	}
	c.logger.Error(dispute)
	if err := c.alert(ctx, "Cluster", "Run `holdfast doctor`: "+dispute+"."); err != nil {
		c.logger.Error("the alert was not stored", "error", err)
	}
}

func (c *Cluster) alert(ctx context.Context, object, detail string) error {
	return c.store.Update(ctx, func(tx *store.Tx) error {
		audit.Write(ctx, tx, audit.Event{Action: "diverge", Object: object, Detail: detail, Topic: audit.Alerts})
		return nil
	})
}
