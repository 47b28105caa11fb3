package reconcile

import (
	"context"
	"time"
)

// leaderPoll is how often a node that does not lead looks whether it now does.
const leaderPoll = 500 * time.Millisecond

// OnLeader wraps a pass so that it runs only where leads says so.
func OnLeader(
	leads func() bool, pass func(context.Context, string) (Result, error),
) func(context.Context, string) (Result, error) {
	return func(ctx context.Context, key string) (Result, error) {
		if !leads() {
			return After(leaderPoll), nil
		}
		return pass(ctx, key)
	}
}

// Task is a reconciler that has one key.
type Task struct{ loop *Loop }

// Wake asks for a pass.
func (t Task) Wake() { t.loop.Wake(t.loop.reconciler.Name) }

// RegisterTask adds a reconciler that has one key, and runs where runsHere says so. That may be nil, for every node.
func (q *Queue) RegisterTask(name string, runsHere func() bool, pass func(context.Context) (Result, error)) Task {
	r := Reconciler{
		Name: name,
		Keys: func(context.Context) ([]string, error) { return []string{name}, nil },
		Pass: func(ctx context.Context, _ string) (Result, error) { return pass(ctx) },
	}
	if runsHere != nil {
		r.Pass = OnLeader(runsHere, r.Pass)
	}
	return Task{q.Register(r)}
}
