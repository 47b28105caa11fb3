package ocf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"holdfast/backend/base/secret"
	"holdfast/backend/failover/driver"
)

// service is an agent whose parameters have been checked.
type service struct {
	agent
	about metadata
	// mark is a file that exists while the service is fenced. It tells that from a standby, which is stopped too.
	mark string
}

func (s service) isPromotable() bool { return s.promotable == "true" }

func (o outcome) isPromoted() bool   { return o.code == promoted || o.code == degradedPromoted }
func (o outcome) isUnpromoted() bool { return o.code == success || o.code == degraded }

func (s service) isActive(seen outcome) bool {
	return seen.isPromoted() || seen.isUnpromoted() && !s.isPromotable()
}

func (s service) observe(ctx context.Context, call driver.Call) (driver.Answer, error) {
	if call.Capability == "health" {
		return s.observeHealth(ctx)
	}
	// With no interval this is a probe, in which an agent takes a missing disk or file for a service that is stopped.
	seen, err := s.run(ctx, "monitor")
	if err != nil {
		return driver.Answer{}, err
	}
	answer := driver.Answer{Detail: s.instance + " is " + seen.meaning()}
	switch {
	case seen.cannotTell():
		return driver.Answer{}, seen
	case call.Capability == "stop":
		_, errMark := os.Stat(s.mark)
		isPassive := seen.code == notRunning || s.isPromotable() && seen.isUnpromoted() // it rejoins behind its fence
		return driver.Either(isPassive && errMark == nil, driver.Fenced, driver.Unfenced, answer.Detail), nil
	case s.isActive(seen):
		answer.State = driver.Active
	case seen.isUnpromoted():
		answer.State = driver.Standby
	case seen.code != notRunning:
		return driver.Answer{}, seen // it has failed, and may still be doing something
	case call.Site == call.Owner:
		answer.State = driver.Stopped
	default: // only a promotion would make it active
		answer.State = driver.Standby
		if s.isPromotable() && call.Owner != "" {
			answer.Obstacle = "it is not running, and so follows nobody; `holdfast plan standby` starts it"
		}
	}
	return answer, nil
}

// cannotTell is true of the codes that are about the agent and its parameters, and not about the service.
func (o outcome) cannotTell() bool { return o.code >= badArguments && o.code <= notConfigured }

// observeHealth takes a standby for unhealthy, as a healthy site counts as one that serves.
func (s service) observeHealth(ctx context.Context) (driver.Answer, error) {
	seen, err := s.run(ctx, "monitor", "interval=10000")
	switch {
	case errors.Is(err, driver.ErrUnanswered):
		return driver.Answer{State: driver.Unhealthy, Detail: s.name + " monitor hangs"}, nil
	case err != nil:
		return driver.Answer{}, err
	case seen.cannotTell():
		return driver.Answer{}, seen
	case s.isActive(seen):
		return driver.Answer{State: driver.Healthy, Detail: s.instance + " is " + seen.meaning()}, nil
	case seen.isUnpromoted():
		return driver.Answer{State: driver.Unhealthy, Detail: s.instance + " is running, but not promoted"}, nil
	}
	return driver.Answer{State: driver.Unhealthy, Detail: seen.Error()}, nil
}

func (s service) act(ctx context.Context, call driver.Call) error {
	switch call.Action {
	case driver.Promote:
		if err := s.unmark(); err != nil {
			return err
		}
		return s.activate(ctx)
	case driver.Demote:
		return s.demote(ctx)
	case driver.Rejoin:
		return s.rejoin(ctx)
	case driver.Fence:
		return errors.Join(s.setMark(), s.stop(ctx))
	case driver.Unfence:
		return s.unmark()
	case driver.Recover:
		return s.restart(ctx)
	}
	return driver.Unsupported(call)
}

// must runs actions until one fails. That one may have left something that is still starting or stopping.
func (s service) must(ctx context.Context, actions ...string) error {
	for _, action := range actions {
		result, err := s.run(ctx, action)
		if err != nil {
			return err
		}
		if result.code != success {
			return fmt.Errorf("%w: %w", driver.ErrUnanswered, result)
		}
	}
	return nil
}

// ensureRunning starts the service unless it runs. One that has failed is stopped first.
func (s service) ensureRunning(ctx context.Context) (isPromoted bool, _ error) {
	seen, err := s.run(ctx, "monitor")
	switch {
	case err != nil:
		return false, err
	case seen.isPromoted(), seen.isUnpromoted():
		return seen.isPromoted(), nil
	case seen.code != notRunning:
		if err := s.stop(ctx); err != nil {
			return false, err
		}
	}
	return false, s.must(ctx, "start")
}

func (s service) activate(ctx context.Context) error {
	isPromoted, err := s.ensureRunning(ctx)
	if err != nil || isPromoted || !s.isPromotable() {
		return err
	}
	return s.must(ctx, "promote")
}

// demote stops a service that cannot be demoted.
func (s service) demote(ctx context.Context) error {
	if !s.isPromotable() {
		return s.stop(ctx)
	}
	seen, err := s.run(ctx, "monitor")
	switch {
	case err != nil, seen.isUnpromoted(), seen.code == notRunning:
		return err
	case seen.isPromoted():
		return s.must(ctx, "demote")
	}
	return s.stop(ctx)
}

func (s service) rejoin(ctx context.Context) error {
	if err := s.demote(ctx); err != nil || !s.isPromotable() {
		return err
	}
	_, err := s.ensureRunning(ctx)
	return err
}

// stop demotes first, as an agent need not stop a service that is promoted. It goes on if that fails.
func (s service) stop(ctx context.Context) error {
	if s.isPromotable() {
		seen, _ := s.run(ctx, "monitor")
		if seen.isPromoted() || seen.code == failedPromoted {
			_, _ = s.run(ctx, "demote")
		}
	}
	return s.must(ctx, "stop")
}

func (s service) restart(ctx context.Context) error {
	if _, err := os.Stat(s.mark); err == nil {
		return fmt.Errorf("%s is fenced", s.instance)
	}
	if err := s.stop(ctx); err != nil {
		return err
	}
	return s.activate(ctx)
}

func (s service) setMark() error {
	if err := os.MkdirAll(filepath.Dir(s.mark), 0o700); err != nil {
		return err
	}
	return secret.WriteFile(s.mark, nil)
}

func (s service) unmark() error {
	if err := os.Remove(s.mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
