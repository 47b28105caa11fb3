package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/engine"
)

// Gate is asked before every start, and before a running container is given up for another. Docker itself never starts one.
// It names the plan that protects the ControlPlane, if one does. Its error is for users; the node then asks again every few seconds.
type Gate func(ctx context.Context) (plan string, err error)

// gateTimeout makes a gate that does not answer a closed one.
const gateTimeout = 5 * time.Second

// marks are a plan's lasting reasons for the container not to run.
type marks struct {
	Set []string `json:"set"`
}

const marksRecord = "controlplane-marks"

func (s *Service) changeMarks(ctx context.Context, change func([]string) []string) ([]string, error) {
	s.marking.Lock()
	defer s.marking.Unlock()
	var stored marks
	if err := s.store.LoadLocal(ctx, marksRecord, &stored); err != nil || change == nil {
		return stored.Set, err
	}
	if next := change(slices.Clone(stored.Set)); !slices.Equal(next, stored.Set) {
		return next, s.store.SaveLocal(ctx, marksRecord, &marks{next})
	}
	return stored.Set, nil
}

func (s *Service) askGate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	before, errMarks := s.changeMarks(ctx, nil)
	plan, err := s.config.Gate(ctx)
	if err := cmp.Or(errMarks, err); err != nil {
		return err
	}
	set, err := s.changeMarks(ctx, func(set []string) []string {
		return slices.DeleteFunc(set, func(mark string) bool { return plan == "" && slices.Contains(before, mark) }) // of a plan that is gone
	})
	if len(set) > 0 {
		return fmt.Errorf("plan %s has %s it", plan, set[0])
	}
	return err
}

// admitted asks the gate, and notes why if it is closed.
func (p *pass) admitted(ctx context.Context) bool {
	p.seen.Held = ""
	if err := p.askGate(ctx); err != nil {
		p.seen.Held = err.Error()
	}
	return p.seen.Held == ""
}

// hold ends a pass at a closed gate. It leaves no container that someone could start by hand.
func (p *pass) hold(ctx context.Context, old []engine.Container) (reconcile.Result, error) {
	p.seen.State, p.seen.ContainerID = Stopped, ""
	if p.seen.Stage != StagePulling {
		p.seen.Stage = AtRest
	}
	return reconcile.After(obstaclePoll), p.discard(ctx, old)
}

// Protected is the ControlPlane as a plan's calls reach it. They have been checked by then.
type Protected struct{ *Service }

// containers waits for a pass, so that a start which the gate has admitted is done.
func (s Protected) containers(ctx context.Context, r request) ([]engine.Container, observation, error) {
	select {
	case <-s.ask(r):
	case <-ctx.Done():
		return nil, observation{}, ctx.Err()
	}
	d, seen, err := s.own(ctx)
	if err != nil {
		return nil, seen, err
	}
	found, err := s.engine.Find(ctx, d.id().labels())
	return found, seen, err
}

// Mark sets or clears a mark. Once one is set no container is left, and none starts.
func (s Protected) Mark(ctx context.Context, mark string, set bool) error {
	_, err := s.changeMarks(ctx, func(all []string) []string {
		if all = slices.DeleteFunc(all, func(other string) bool { return other == mark }); set {
			all = append(all, mark)
		}
		return all
	})
	if err != nil {
		return err
	}
	found, _, err := s.containers(ctx, 0)
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil || !set {
		return err
	}
	// A call that has run out must not leave the container half stopped.
	return s.discard(context.WithoutCancel(ctx), found)
}

// Look says whether a container runs and answers, and which marks are set.
func (s Protected) Look(ctx context.Context) (running, answers bool, set []string, _ error) {
	found, seen, errLook := s.containers(ctx, 0)
	if fault.Is(errLook, fault.NotFound) { // a plan comes before its ControlPlanes, and a Controller of somebody else's would count
		found, errLook = s.engine.Find(ctx, controllerLabels())
	}
	set, err := s.changeMarks(ctx, nil)
	running = slices.ContainsFunc(found, func(c engine.Container) bool { return c.State != engine.Exited })
	// One that is starting has its own time limit, and a restart would only make it begin again.
	answers = running && (seen.State == Starting || seen.State == Running && seen.Failure.Reason == "")
	return running, answers, set, cmp.Or(errLook, err)
}

// Bounce replaces the container.
func (s Protected) Bounce(ctx context.Context) error {
	_, _, err := s.containers(ctx, bounce)
	return err
}
