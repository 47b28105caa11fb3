package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// pass is one look at the deployment: what is wanted, what has been seen, and how that is saved.
// It makes no replicated write.
type pass struct {
	store   *store.Store
	logger  *slog.Logger
	gate    *Gate
	dataDir string
	ports   deployment.HostPorts

	d        *deployment.Deployment
	id       deployment.Identity
	requests Request
	// seen is the observation as the pass changes it, and saved is the observation as the node's file holds it.
	seen, saved deployment.Observation
}

// noteError is the one place where an error becomes a status.
func (p *pass) noteError(err error) {
	p.seen.State = wire.RuntimeFailed
	p.seen.Obstacle = err.Error()
	p.seen.Stage = wire.StageNone
	p.seen.Delayed = true
	if !docker.IsAway(err) {
		return
	}
	if p.seen.ContainerID != "" {
		p.seen.State = wire.RuntimeUnknown
	}
	if p.seen.OnTrial() {
		p.seen.Stage = wire.StageStarting // the trial goes on when the engine is back
	}
}

// await ends a pass in which no container runs, for want of something that has been noted.
func (p *pass) await() reconcile.Result {
	p.seen.State = wire.RuntimeStarting
	if p.seen.Obstacle != "" {
		p.seen.State = wire.RuntimeFailed
		p.seen.Stage = wire.StageNone
	}
	return reconcile.After(obstaclePoll)
}

// save writes the observation if it has changed, so an idle node writes nothing.
func (p *pass) save(ctx context.Context) error {
	if reflect.DeepEqual(p.saved, p.seen) {
		return nil
	}
	if p.seen.State != p.saved.State {
		p.seen.StateSince = time.Now().UTC()
		p.logger.Info("the control plane's state changed", "from", p.saved.State, "to", p.seen.State)
	}
	if err := p.seen.Save(ctx, p.store); err != nil {
		return err
	}
	p.saved = p.seen
	p.store.Notify(store.Change{Table: deployment.Table, ID: p.d.ID})
	return nil
}

func (p *pass) volumes() docker.Volumes { return p.id.Volumes(p.dataDir) }

func (p *pass) target() deployment.Target {
	return deployment.Target{Generation: p.d.Generation, Ports: p.ports}
}

// isBehind reports whether there is a target that the node has not acted on. After a power cut
// the replicated state may be the older of the two, until the log is replayed.
func (p *pass) isBehind() bool {
	return p.seen.Attempted != p.target() && p.seen.Attempted.Generation <= p.d.Generation
}

// noteLack records what a release lacks. It hands back an error that is not about the release.
func (p *pass) noteLack(err error) error {
	switch {
	case docker.IsAway(err):
		return err
	case errors.Is(err, errPulling):
		p.seen.Stage = wire.StagePulling
	default:
		p.seen.Obstacle = err.Error()
		p.seen.Delayed = true
	}
	return nil
}

// giveUp ends a trial. The next pass restores.
func (p *pass) giveUp(cause deployment.Failure) {
	failed, fallback := p.seen.Release, p.seen.Fallback
	cause.Reason = fmt.Sprintf("generation %d never became healthy, "+
		"so the node went back to generation %d and the volumes as they were: %s",
		failed.Generation, fallback.Generation, cause.Reason)
	if failed.Spec.HasExternalDatabase() {
		cause.Reason += ". " + spec.ExternalDatabaseNote
	}
	p.seen.Restoring = true
	p.seen.Setback = cause
	p.seen.State = wire.RuntimeStarting
}

// succeed records that a container of the release has answered, which ends a trial.
func (p *pass) succeed(ctx context.Context, c *docker.Container) error {
	served := *p.seen.Release
	served.ImageID = c.ImageID
	p.seen.Release = &served
	p.seen.Fallback = nil
	p.seen.AnsweredID = c.ID
	p.seen.NoteServed(&served)
	p.seen.State = wire.RuntimeRunning
	p.seen.Failure = deployment.Failure{}
	p.seen.EndStage()
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.volumes().DropCopy()
}

// recordFailure counts a container that did not last.
func (p *pass) recordFailure(ctx context.Context, failure deployment.Failure) {
	p.seen.RecordFailure(time.Now().UTC(), failure)
	if p.seen.Release.HasServed() && p.gate.Check(ctx) == nil { // one that a plan has stopped gets no repair
		p.noteRepair(failure.Reason)
	}
}

func (p *pass) noteRepair(reason string) {
	p.seen.LastRepair = &wire.ControlPlaneRepair{Time: time.Now().UTC(), Reason: reason}
	p.logger.Warn("the control plane's container is replaced", "reason", reason)
}

// admitted asks the gate, and notes why if it is closed. Once closed, it stays so for the pass.
func (p *pass) admitted(ctx context.Context) bool {
	if p.seen.Held != "" {
		return false
	}
	if err := p.gate.Check(ctx); err != nil {
		p.seen.Held = err.Error()
	}
	return p.seen.Held == ""
}
