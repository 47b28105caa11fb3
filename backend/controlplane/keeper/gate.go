package keeper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"holdfast/backend/core/store"
)

// Permission is asked before every start, and before a running container is given up for another. Docker itself
// never starts one.
// It names the plan that protects the ControlPlane, if one does. Its error is for users; the node then asks again
// every few seconds.
type Permission func(ctx context.Context) (plan string, err error)

// gateTimeout makes a gate that does not answer a closed one.
const gateTimeout = 5 * time.Second

// marks are a plan's lasting reasons for the container not to run.
type marks struct {
	Set []string `json:"set"`
}

const marksRecord = "controlplane-marks"

// Gate decides whether the node may start a container. A plan must permit that, and must have set no mark.
type Gate struct {
	store      *store.Store
	permission Permission
	mu         sync.Mutex // guards the stored marks
}

// NewGate returns the node's gate.
func NewGate(st *store.Store, permission Permission) *Gate {
	return &Gate{store: st, permission: permission}
}

// Check returns nil if a container may start now, and else an error for users.
func (g *Gate) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	before, errMarks := g.Marks(ctx)
	plan, err := g.permission(ctx)
	if err := cmp.Or(errMarks, err); err != nil {
		return err
	}
	ofPlanThatIsGone := func(mark string) bool { return plan == "" && slices.Contains(before, mark) }
	set, err := g.changeMarks(ctx, func(set []string) []string { return slices.DeleteFunc(set, ofPlanThatIsGone) })
	if len(set) > 0 {
		return fmt.Errorf("plan %s has %s it", plan, set[0])
	}
	return err
}

// Marks returns the marks that are set.
func (g *Gate) Marks(ctx context.Context) ([]string, error) {
	return g.changeMarks(ctx, func(set []string) []string { return set })
}

// Mark sets or clears a mark.
func (g *Gate) Mark(ctx context.Context, mark string, set bool) error {
	_, err := g.changeMarks(ctx, func(all []string) []string {
		all = slices.DeleteFunc(all, func(other string) bool { return other == mark })
		if set {
			all = append(all, mark)
		}
		return all
	})
	return err
}

func (g *Gate) changeMarks(ctx context.Context, change func([]string) []string) ([]string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var stored marks
	if err := g.store.LoadLocal(ctx, marksRecord, &stored); err != nil {
		return stored.Set, err
	}
	next := change(slices.Clone(stored.Set))
	if slices.Equal(next, stored.Set) {
		return stored.Set, nil
	}
	return next, g.store.SaveLocal(ctx, marksRecord, &marks{next})
}
