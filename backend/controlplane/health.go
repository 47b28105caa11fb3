package controlplane

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/engine"
)

const (
	probeInterval = 200 * time.Millisecond
	probeTimeout  = 2 * time.Second
	// recheckInterval is how often a container that has answered is asked again.
	recheckInterval = 30 * time.Second
	// settleTime keeps a new release that answers and dies at once from passing its trial.
	settleTime = 2 * time.Second
	// steadyTime is how long a container must last for its forerunners' failures to be forgotten.
	steadyTime = time.Minute
)

// examine judges a running container by its API. Only a trial ends for want of an answer: a
// Controller that is slow, or has lost its database, is not mended by being killed.
func (p *pass) examine(ctx context.Context, c *engine.Container) (reconcile.Result, error) {
	p.seen.RetryAt, p.seen.StartedAt, p.seen.StartedDigest = time.Time{}, c.StartedAt.UTC(), p.seen.Release.Digest
	lasted := time.Since(c.StartedAt).Abs() // the clock may have been set back
	if p.seen.AnsweredID == c.ID {
		return p.recheck(ctx, c, lasted), nil
	}
	err := probe(ctx, p.seen.Release, c)
	switch {
	case ctx.Err() != nil:
		return reconcile.Done, ctx.Err()
	case err == nil && (lasted >= settleTime || !p.seen.onTrial()):
		p.lastAnswer = time.Now()
		return reconcile.After(recheckInterval), p.succeed(ctx, c)
	case lasted < p.config.StartTimeout:
		p.seen.enter(Starting)
		return reconcile.After(min(max(probeInterval, lasted/10), obstaclePoll)), nil
	}
	silence := fmt.Sprintf("the Controller's API has not answered within %s (%v)", p.config.StartTimeout, err)
	if p.seen.onTrial() {
		p.giveUp(p.troubleOf(ctx, c, silence))
	} else if p.seen.State != Failed {
		p.seen.State, p.seen.Failure = Failed, p.troubleOf(ctx, c, silence)
		p.seen.endStage()
	}
	return reconcile.After(obstaclePoll), nil
}

func (p *pass) recheck(ctx context.Context, c *engine.Container, lasted time.Duration) reconcile.Result {
	p.seen.State = Running
	p.seen.endStage()
	if lasted >= steadyTime {
		p.seen.Failures = 0
	}
	if since := time.Since(p.lastAnswer); since < recheckInterval {
		return reconcile.After(recheckInterval - since)
	}
	if err := probe(ctx, p.seen.Release, c); err != nil {
		p.seen.Failure = trouble{Reason: fmt.Sprintf("the container runs, but the Controller's API no longer answers (%v); see holdfast controlplane logs", err)}
		return reconcile.After(obstaclePoll)
	}
	p.seen.Failure, p.lastAnswer = trouble{}, time.Now()
	return reconcile.After(recheckInterval)
}

// prober sends nothing but the question, and only to the node's own container, so any certificate will do.
var prober = &http.Client{
	Timeout:       probeTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe returns nil if the Controller says that it is online. The error is the same from one try to the next.
func probe(ctx context.Context, r *release, c *engine.Container) error {
	response, err := get(ctx, r.localURL()+"/status")
	if errors.Is(err, syscall.ECONNREFUSED) && c.Address != "" {
		// A node that runs in a container itself does not share the engine's loopback.
		response, err = get(ctx, r.urlAt(c.Address, r.Spec.apiPort())+"/status")
	}
	if err != nil {
		return fmt.Errorf("no answer on the container's port %d", r.Spec.apiPort())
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

// localURL is where the node reaches the Controller's API.
func (r *release) localURL() string { return r.urlAt("127.0.0.1", r.Ports.API) }

func (r *release) urlAt(address string, port int) string {
	scheme := "http"
	if r.Spec.TLS.isOn() {
		scheme = "https"
	}
	return scheme + "://" + net.JoinHostPort(address, strconv.Itoa(port)) + "/api/v3"
}
