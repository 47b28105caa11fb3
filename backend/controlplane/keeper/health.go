package keeper

import (
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
)

// The times by which a container is judged. A shorter start timeout also shortens recheckInterval and longestSilence.
const (
	ProbeInterval = 200 * time.Millisecond
	// recheckInterval is how often a container that has answered is asked again.
	recheckInterval = 30 * time.Second
	// longestSilence is how long such a container may then fail to answer.
	longestSilence = time.Minute
	// SettleTime keeps a new release that answers and dies at once from passing its trial.
	SettleTime = 2 * time.Second
	// steadyTime is how long a container must last for its forerunners' failures to be forgotten.
	steadyTime = time.Minute
	// mostDoublings bounds how often the start timeout doubles, for a Controller that only needs more time.
	mostDoublings = 3
)

// pulse is what the keeper remembers of the Controller's answers from one pass to the next.
type pulse struct {
	lastAnswer time.Time
	// silentID is the container that has not answered since silentSince.
	silentID    string
	silentSince time.Time
	// warning is the last one about the certificate.
	warning string
}

// examine judges a running container by its network and its API.
func (rn *runner) examine(ctx context.Context, c *docker.Container) (reconcile.Result, error) {
	seen := &rn.pass.seen
	seen.RetryAt = time.Time{}
	seen.StartedAt = c.StartedAt.UTC()
	seen.StartedDigest = seen.Release.Digest
	lasted := time.Since(c.StartedAt).Abs() // the clock may have been set back
	if !slices.Contains(c.Networks, deployment.Network) {
		return rn.replace(ctx, c,
			deployment.Failure{Reason: "the container was disconnected from the network " + deployment.Network})
	}
	if seen.AnsweredID == c.ID {
		return rn.recheck(ctx, c, lasted)
	}
	certificate, err := probe(ctx, seen.Release, c)
	if err == nil && (lasted >= SettleTime || !seen.OnTrial()) {
		var removed bool
		removed, err = rn.secureData(ctx, c)
		if removed {
			return reconcile.After(0), err
		}
		if err == nil {
			return rn.noteAnswer(certificate), rn.pass.succeed(ctx, c)
		}
	}
	patience := rn.startTimeout
	if seen.Failure.Silent {
		patience <<= min(seen.Failures, mostDoublings)
	}
	switch {
	case ctx.Err() != nil:
		return reconcile.Done, ctx.Err()
	case lasted < patience:
		seen.Enter(wire.RuntimeStarting)
		return reconcile.After(min(max(ProbeInterval, lasted/10), obstaclePoll)), nil
	}
	failure := rn.failureOf(ctx, c, fmt.Sprintf("the Controller's API has not answered within %s (%v)", patience, err))
	if seen.OnTrial() {
		rn.pass.giveUp(failure)
		return reconcile.After(0), nil
	}
	failure.Silent = true
	return rn.replace(ctx, c, failure)
}

func (rn *runner) recheck(ctx context.Context, c *docker.Container, lasted time.Duration) (reconcile.Result, error) {
	seen := &rn.pass.seen
	seen.State = wire.RuntimeRunning
	seen.EndStage()
	wait := min(recheckInterval, rn.startTimeout) - time.Since(rn.pulse.lastAnswer)
	if wait > 0 && seen.Failure.Reason == "" {
		return reconcile.After(wait), nil
	}
	certificate, err := probe(ctx, seen.Release, c)
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	if err != nil {
		return rn.endure(ctx, c, fmt.Sprintf("the container runs, but the Controller's API no longer answers (%v)", err))
	}
	seen.Failure = deployment.Failure{}
	if lasted >= steadyTime {
		seen.Failures = 0
	}
	return rn.noteAnswer(certificate), nil
}

// noteAnswer returns when to ask again.
func (rn *runner) noteAnswer(certificate []byte) reconcile.Result {
	rn.pulse.lastAnswer = time.Now()
	rn.pulse.silentID = ""
	rn.pass.seen.Certificate = certificate
	_, warning := rn.pass.seen.CertificateExpiry(time.Now())
	if warning != "" && warning != rn.pulse.warning {
		rn.pass.logger.Warn(warning)
	}
	rn.pulse.warning = warning
	return reconcile.After(min(recheckInterval, rn.startTimeout))
}

// paused leaves a container alone that a backup has paused.
func (rn *runner) paused(ctx context.Context, c *docker.Container) (reconcile.Result, error) {
	if rn.engine.IsPausing() {
		return reconcile.After(ProbeInterval), nil
	}
	rn.pass.seen.State = wire.RuntimeStopped
	rn.pass.seen.EndStage()
	return rn.endure(ctx, c, "someone has paused the container")
}

// endure gives a container that does not serve a while to come back by itself.
func (rn *runner) endure(ctx context.Context, c *docker.Container, reason string) (reconcile.Result, error) {
	if rn.pulse.silentID != c.ID {
		rn.pulse.silentID, rn.pulse.silentSince = c.ID, time.Now()
	}
	limit := min(longestSilence, rn.startTimeout)
	if time.Since(rn.pulse.silentSince) < limit {
		rn.pass.seen.Failure = deployment.Failure{Reason: fmt.Sprintf("%s; the node replaces it after %s", reason, limit)}
		return reconcile.After(obstaclePoll), nil
	}
	failure := rn.failureOf(ctx, c, reason)
	failure.Silent = true
	return rn.replace(ctx, c, failure)
}

// replace treats a container that exists and does not serve as one that has crashed. It stays as it is while no other
// may start, as it may yet come back.
func (rn *runner) replace(
	ctx context.Context, c *docker.Container, failure deployment.Failure,
) (reconcile.Result, error) {
	if !rn.pass.admitted(ctx) {
		rn.pass.seen.State = wire.RuntimeFailed
		rn.pass.seen.Failure = failure
		rn.pass.seen.EndStage()
		return reconcile.After(obstaclePoll), nil
	}
	rn.pass.recordFailure(ctx, failure)
	rn.pass.seen.Enter(wire.RuntimeStarting)
	if failure.Silent {
		rn.pass.seen.EndStage()
	}
	if err := rn.pass.save(ctx); err != nil {
		return reconcile.Done, err
	}
	if err := rn.engine.Stop(context.WithoutCancel(ctx), c.ID, stopGrace); err != nil {
		return reconcile.Done, err
	}
	if result, waits := rn.backOff(); waits {
		return result, nil
	}
	return rn.launch(ctx, []docker.Container{*c})
}
