package wire

import "time"

// RolloutState is where a rollout stands.
type RolloutState string

// The states of a rollout. A host that fails stops it, and a person pauses it.
const (
	RolloutRunning  RolloutState = "running"
	RolloutPaused   RolloutState = "paused"
	RolloutStopped  RolloutState = "stopped"
	RolloutDone     RolloutState = "done"
	RolloutCanceled RolloutState = "canceled"
)

// RolloutPace is how fast approved files go to hosts' agents.
type RolloutPace struct {
	Canary         int  `json:"canary,omitempty" minimum:"0" doc:"Hosts of each group that go first. Default: 1."`
	BatchSize      int  `json:"batchSize,omitempty" minimum:"0" doc:"How many go at a time after that. By default 10."`
	TimeoutSeconds int  `json:"timeoutSeconds,omitempty" minimum:"0" doc:"How long a batch may take. By default 600."`
	AllAtOnce      bool `json:"allAtOnce,omitempty" doc:"Skip the rollout: each agent applies when it next asks."`
}

// Rollout paces the agents of hosts whose files were approved together.
type Rollout struct {
	ID    string       `json:"id"`
	State RolloutState `json:"state"`
	// Message says why the rollout stopped.
	Message string `json:"message,omitempty"`
	RolloutPace
	// Batch is the number of the latest batch.
	Batch     int       `json:"batch"`
	StartedBy string    `json:"startedBy"`
	StartedAt time.Time `json:"startedAt"`
	// Changes holds one diff for each group of hosts.
	Changes []RolloutChange `json:"changes"`
	// Hosts counts the hosts in each state.
	Hosts map[RolloutStepState]int `json:"hosts"`
}

// Count returns how many of the rollout's hosts are in a state.
func (r *Rollout) Count(state RolloutStepState) int { return r.Hosts[state] }

// Total returns how many hosts the rollout began with.
func (r *Rollout) Total() int {
	total := 0
	for _, change := range r.Changes {
		total += change.Hosts
	}
	return total
}

// RolloutChange is what a rollout does to one group of hosts. It is also stored, in this form.
type RolloutChange struct {
	Hosts int      `json:"hosts"`
	Diff  string   `json:"diff"`
	Risks []string `json:"risks,omitempty"`
}

// RolloutStepState is how far one host of a rollout has come.
type RolloutStepState string

// The states of a step. A host has left when it was deleted, got another file, or was changed by hand.
const (
	HostStepWaiting  RolloutStepState = "waiting"
	HostStepApplying RolloutStepState = "applying"
	HostStepApplied  RolloutStepState = "applied"
	HostStepReverted RolloutStepState = "reverted"
	HostStepSilent   RolloutStepState = "silent"
	HostStepLeft     RolloutStepState = "left"
)

// RolloutStep is one host of a rollout.
type RolloutStep struct {
	// ID is for paging.
	ID       string           `json:"-"`
	Host     string           `json:"host"`
	Revision int              `json:"revision"`
	Change   int              `json:"change"`
	Batch    int              `json:"batch,omitempty"`
	State    RolloutStepState `json:"state"`
	Message  string           `json:"message,omitempty"`
}
