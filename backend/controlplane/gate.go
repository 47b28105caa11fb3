package controlplane

import (
	"context"
	"time"

	"holdfast/backend/controlplane/engine"
	"holdfast/backend/identity"
	"holdfast/backend/reconcile"
)

// Gate decides whether this node may start its Controller. It is asked before every start, and
// before a running container is given up for another. Docker itself never starts one.
type Gate interface {
	// Admit returns nil, or else a reason that users will read. The node then asks again every few seconds.
	Admit(ctx context.Context) error
}

type openGate struct{}

func (openGate) Admit(context.Context) error { return nil }

// gateTimeout makes a gate that does not answer a closed one.
const gateTimeout = 10 * time.Second

func (s *Service) askGate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	return s.config.Gate.Admit(ctx)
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

// Halt stops and removes this node's container, and keeps its volumes. Close the gate first: then
// no start is under way when Halt returns, and none follows until the gate opens.
func (s *Service) Halt(ctx context.Context) error {
	if err := identity.Require(ctx, identity.Admin, "halt the control plane"); err != nil {
		return err
	}
	d, _, err := s.own(ctx)
	if err != nil {
		return err
	}
	select {
	case <-s.ask(0): // a start that the gate has admitted is done by now
	case <-ctx.Done():
		return ctx.Err()
	}
	defer s.wake()
	found, err := s.engine.Find(ctx, d.id().labels())
	if err != nil {
		return err
	}
	return s.discard(ctx, found)
}

// Resume has the node ask the gate again at once.
func (s *Service) Resume() { s.wake() }
