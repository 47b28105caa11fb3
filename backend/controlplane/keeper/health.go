package keeper

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
)

// The times by which a container is judged.
const (
	ProbeInterval = 200 * time.Millisecond
	probeTimeout  = 2 * time.Second
	// recheckInterval is how often a container that has answered is asked again.
	recheckInterval = 30 * time.Second
	// SettleTime keeps a new release that answers and dies at once from passing its trial.
	SettleTime = 2 * time.Second
	// steadyTime is how long a container must last for its forerunners' failures to be forgotten.
	steadyTime = time.Minute
)

// examine judges a running container by its API. Only a trial ends for want of an answer: a
// Controller that is slow, or has lost its database, is not mended by being killed.
func (rn *runner) examine(ctx context.Context, c *docker.Container) (reconcile.Result, error) {
	rn.pass.seen.RetryAt = time.Time{}
	rn.pass.seen.StartedAt = c.StartedAt.UTC()
	rn.pass.seen.StartedDigest = rn.pass.seen.Release.Digest
	lasted := time.Since(c.StartedAt).Abs() // the clock may have been set back
	if rn.pass.seen.AnsweredID == c.ID {
		return rn.recheck(ctx, c, lasted), nil
	}
	err := probe(ctx, rn.pass.seen.Release, c)
	switch {
	case ctx.Err() != nil:
		return reconcile.Done, ctx.Err()
	case err == nil && (lasted >= SettleTime || !rn.pass.seen.OnTrial()):
		*rn.lastAnswer = time.Now()
		return reconcile.After(recheckInterval), rn.pass.succeed(ctx, c)
	case lasted < rn.startTimeout:
		rn.pass.seen.Enter(wire.RuntimeStarting)
		return reconcile.After(min(max(ProbeInterval, lasted/10), obstaclePoll)), nil
	}
	silence := fmt.Sprintf("the Controller's API has not answered within %s (%v)", rn.startTimeout, err)
	if rn.pass.seen.OnTrial() {
		rn.pass.giveUp(rn.failureOf(ctx, c, silence))
	} else if rn.pass.seen.State != wire.RuntimeFailed {
		rn.pass.seen.State = wire.RuntimeFailed
		rn.pass.seen.Failure = rn.failureOf(ctx, c, silence)
		rn.pass.seen.EndStage()
	}
	return reconcile.After(obstaclePoll), nil
}

func (rn *runner) recheck(ctx context.Context, c *docker.Container, lasted time.Duration) reconcile.Result {
	rn.pass.seen.State = wire.RuntimeRunning
	rn.pass.seen.EndStage()
	if lasted >= steadyTime {
		rn.pass.seen.Failures = 0
	}
	since := time.Since(*rn.lastAnswer)
	if since < recheckInterval {
		return reconcile.After(recheckInterval - since)
	}
	if err := probe(ctx, rn.pass.seen.Release, c); err != nil {
		rn.pass.seen.Failure = deployment.Failure{
			Reason: fmt.Sprintf(
				"the container runs, but the Controller's API no longer answers (%v); see holdfast controlplane logs", err),
		}
		return reconcile.After(obstaclePoll)
	}
	rn.pass.seen.Failure = deployment.Failure{}
	*rn.lastAnswer = time.Now()
	return reconcile.After(recheckInterval)
}

// prober sends nothing but the question, and only to the node's own container, so any certificate will do.
var prober = &http.Client{
	Timeout:       probeTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe returns nil if the Controller says that it is online. The error is the same from one try to the next.
func probe(ctx context.Context, r *deployment.Release, c *docker.Container) error {
	response, err := get(ctx, r.LocalURL()+"/status")
	if errors.Is(err, syscall.ECONNREFUSED) && c.Address != "" {
		// A node that runs in a container itself does not share the engine's loopback.
		response, err = get(ctx, r.URLAt(c.Address, r.Spec.APIPort())+"/status")
	}
	if err != nil {
		return fmt.Errorf("no answer on the container's port %d", r.Spec.APIPort())
	}
	defer response.Body.Close()
	var answer struct{ Status string }
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET /api/v3/status gives %d", response.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Status != "online" {
		return errors.New("GET /api/v3/status does not say online")
	}
	return nil
}

func get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return prober.Do(request)
}
