package simulation

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// faultSwitch is added to the engine, so that one build holds every fault, and a variable turns one on.
const faultSwitch = `package engine

import (
	"os"
	"strconv"
)

var fault, _ = strconv.Atoi(os.Getenv("ENGINE_FAULT"))

func forced[T any](number int, is, faulty T) T {
	if fault == number {
		return faulty
	}
	return is
}
`

// planted is a safeguard of the engine's, and what the simulation must find without it.
type planted struct {
	name, file string
	// safeguard is a part of the file, with an expression between « and ». faulty takes that expression's place.
	// Without those marks, the whole is the expression.
	safeguard, faulty string
	finding           string
	// incident, if set, spares the test the seeds that do not open with it.
	incident string
}

const (
	twoActive  = "active together"
	dataLost   = "became the owner, and lacks"
	forNothing = "stopped for nothing"
)

var plantedFaults = []planted{{
	name: "a fence is verified by an observation", file: "act.go",
	safeguard: "seen.State == outcomes[action]",
	faulty:    "seen.State == outcomes[action] || action == driver.Fence",
	finding:   twoActive,
}, {
	name: "a call is confirmed for its epoch", file: "call.go",
	safeguard: "call.Epoch == committed.Epoch && call.operations == committed.Operations",
	faulty:    "true",
	finding:   "was confirmed",
}, {
	name: "a dead-man is waited for", file: "deadman.go",
	safeguard: "wait := «s.certainAfter(site)»",
	faulty:    "0",
	finding:   twoActive,
}, {
	name: "a dead-man that another plan feeds is not relied on", file: "neighbours.go",
	safeguard: "opening || n.Status.isFed(n.Plan, deadMan.Site)",
	faulty:    "false",
	finding:   twoActive, incident: "two plans share a dead-man",
}, {
	name: "a dead-man that is seen disarmed is not relied on", file: "deadman.go",
	safeguard: "slices.ContainsFunc(deadMen, s.showing(driver.Disarmed))",
	faulty:    "false",
	finding:   twoActive, incident: "a dead-man is disarmed during the wait",
}, {
	name: "a synchronous standby's record dies with its bindings", file: "evidence.go",
	safeguard: "differs(known.Workload, identity.workload)",
	faulty:    "false",
	finding:   dataLost, incident: "a synchronous standby is replaced",
}, {
	name: "a synchronous standby's record dies with its owner", file: "handover.go",
	safeguard: "s.Status.Synchronous, s.Status.Quorum, s.Status.Relaxed = «nil», nil, false",
	faulty:    "s.Status.Synchronous",
	finding:   dataLost, incident: "a synchronous owner is replaced",
}, {
	name: "a synchronous standby's record dies with its owner", file: "replication.go",
	safeguard: "|| «s.ownerRunsOnWithout(seen)»",
	faulty:    "false",
}, {
	name: "a site that has not followed has unknown lag", file: "readiness.go",
	safeguard: `case «known.NotFollowing != ""»`,
	faulty:    "false",
	finding:   dataLost, incident: "the former owner boots",
}, {
	name: "a site that has not followed has unknown lag", file: "readiness.go",
	safeguard: "!known.Demoted && «s.showsStopped(site)»",
	faulty:    "false",
}, {
	name: "a position can contradict a lag", file: "readiness.go",
	safeguard: "known.Lacks > 0",
	faulty:    "false",
	finding:   dataLost, incident: "a standby loses data",
}, {
	name: "a switchover compares positions", file: "switchover.go",
	safeguard: "return «*seen.Position >= *written»",
	faulty:    "true",
	finding:   dataLost, incident: "a standby cannot catch up",
}, {
	name: "an answered call stays open", file: "settle.go",
	safeguard: "result.Withdrawn || result.Final",
	faulty:    "true",
	finding:   twoActive, incident: "a power-on lands late",
}, {
	name: "only a newer epoch ends a lost call", file: "settle.go",
	safeguard: "t.seen.Epoch > i.Epoch",
	faulty:    "t.seen.Epoch >= i.Epoch",
	finding:   twoActive, incident: "a power-on is lost",
}, {
	name: "a new epoch exceeds those observed", file: "evidence.go",
	safeguard: "s.highestEpoch > max(s.Status.Epoch, s.Status.HighestEpoch)",
	faulty:    "false",
	finding:   "a higher epoch stopped", incident: "a target holds a higher epoch",
}, {
	name: "every part of a standby is one", file: "observe.go",
	safeguard: "allOf(bindings, s.seeing(driver.Standby))",
	faulty:    "anyOf(each(bindings, s.seeing(driver.Standby))...)",
	finding:   twoActive, incident: "half of a third site is active",
}, {
	name: "a sign of life outweighs a fence", file: "life.go",
	safeguard: "seen.is(driver.Active) || seen.is(driver.Healthy)",
	faulty:    "false",
	finding:   twoActive, incident: "a fence is bound to the wrong outlet",
}, {
	name: "a broken fence stays broken in silence", file: "broken.go",
	safeguard: `if «known.Broken != ""» {`,
	faulty:    `known.Broken != "" && v.failed()`,
	finding:   twoActive, incident: "a fence is bound to the wrong outlet",
}, {
	name: "a sign of life outweighs an attestation", file: "life.go",
	safeguard: "all(s.lifelessBehind(fence), s.notSeenUnfenced(fence))",
	faulty:    "done",
	finding:   twoActive, incident: "a running site is attested",
}, {
	name: "what must follow is checked first", file: "check.go",
	safeguard: "quiet, «s.canServe(site)»",
	faulty:    "done",
	finding:   forNothing, incident: "a failover could not finish",
}, {
	name: "third sites are settled first", file: "check.go",
	safeguard: "return anyOf(«down», s.bystandersSettled(site, s.fenceSite))",
	faulty:    "done",
	finding:   forNothing, incident: "a failover could not finish",
}, {
	name: "a failover back checks the owner first", file: "check.go",
	safeguard: "restorable := all(«promotable»,",
	faulty:    "done",
	finding:   forNothing, incident: "the plan is failed back to its dead owner",
}, {
	name: "a failover back checks the owner first", file: "proof.go",
	safeguard: "op.Site != op.From",
	faulty:    "true",
}, {
	name: "an adoption passes the readiness gate", file: "operation.go",
	safeguard: "s.needsNoPromotion(site).quietly()",
	faulty:    "done",
	finding:   dataLost, incident: "a stale standby is adopted",
}, {
	name: "maintenance disarms the dead-man", file: "deadman.go",
	safeguard: "s.Pause != nil || s.stopGrace(plan, around) > 0",
	faulty:    "false",
	finding:   "maintenance stopped", incident: "the owner's node is stopped",
}, {
	name: "a cooldown does not hold a recovery back", file: "automatic.go",
	safeguard: "why = «s.gateForOwner(&s.Status)»",
	faulty:    "why",
	finding:   "a cooldown kept", incident: "a dead-man is emptied",
}, {
	name: "a fenced owner is unhealthy", file: "watch.go",
	safeguard: "s.ownerIsShutOff(owner)",
	faulty:    "false",
	finding:   "no failover followed", incident: "the owner is powered off",
}, {
	name: "the watch goes on during an operation", file: "watch.go",
	safeguard: "s.Ended || s.rehearsing",
	faulty:    "op != nil",
	finding:   "drift went unnoticed", incident: "a site drifts during a slow boot",
}, {
	name: "a blocked failover gives way", file: "automatic.go",
	safeguard: "blocked && op.waitsForItsSite()",
	faulty:    "false",
	finding:   "the best standby did not", incident: "the owner dies",
}, {
	name: "the furthest standby is chosen", file: "choose.go",
	safeguard: "s.furthest(able)",
	faulty:    "able[0]",
	finding:   "the best standby did not", incident: "the owner dies",
}, {
	name: "standbys follow the new owner", file: "handover.go",
	safeguard: "!«s.mayRejoinUnasked(site)»",
	faulty:    "false",
	finding:   "does not follow", incident: "the owner dies",
}}

// number is the same for the entries of one name: where two safeguards cover each other, both go.
func (p planted) number() int {
	return 1 + slices.IndexFunc(plantedFaults, func(other planted) bool { return other.name == p.name })
}

func (p planted) plantIn(t *testing.T, source string, number int) string {
	marked := p.safeguard
	if !strings.Contains(marked, "«") {
		marked = "«" + marked + "»"
	}
	plain := strings.NewReplacer("«", "", "»", "").Replace(marked)
	switched := strings.NewReplacer("«", fmt.Sprintf("forced(%d, ", number), "»", ", "+p.faulty+")").Replace(marked)
	require.Equal(t, 1, strings.Count(source, plain), p.name)
	return strings.Replace(source, plain, switched, 1)
}

// TestTheSimulationFindsPlantedFaults takes each safeguard out in turn, and expects the simulation to notice.
func TestTheSimulationFindsPlantedFaults(t *testing.T) {
	sources := map[string]string{"fault_switch.go": faultSwitch}
	for _, p := range plantedFaults {
		if sources[p.file] == "" {
			source, err := os.ReadFile(filepath.Join(engineFolder(t), p.file))
			require.NoError(t, err)
			sources[p.file] = string(source)
		}
		sources[p.file] = p.plantIn(t, sources[p.file], p.number())
	}
	faulty := buildFaulty(t, ".", sources)
	for _, p := range plantedFaults {
		if p.finding == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			passed, output := faulty.run(t.Context(), p.number(), "-test.run=^TestSimulation$", "-seeds=1500",
				"-incident="+p.incident, "-test.timeout=5m")
			require.False(t, passed, "the simulation passed")
			require.Contains(t, output, p.finding)
			require.Contains(t, output, "make simulate SEED=")
		})
	}
}
