package postgresql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"holdfast/backend/failover/driver"
)

const inRecovery = "select pg_is_in_recovery() as standby"

// observe goes by recovery alone.
// A primary that is read-only by a setting is active, since any client can turn that off.
func (s *server) observe(ctx context.Context, dir *dataDir, asFence bool) (driver.Answer, error) {
	// Before the question: a promotion may end, and take its mark away, just after the answer.
	promoting := dir.readOwn(promotingFile) == dir.lockFile().identity
	found, err := s.ask(ctx, s.own, inRecovery)
	stopped := nobodyListens(err) && !dir.isRunning()
	switch {
	case stopped && asFence && !dir.has(standbySignal):
		return driver.Answer{State: driver.Unknown, Detail: "the server is stopped, but would start as a primary"}, nil
	case stopped && asFence:
		return driver.Answer{State: driver.Fenced, Detail: "the server is stopped, and can start only as a standby"}, nil
	case stopped:
		return dir.stopped(ctx)
	case asFence && (err == nil || dir.isRunning()):
		return driver.Answer{State: driver.Unfenced, Detail: "the server runs"}, nil
	case err != nil:
		return driver.Answer{}, err
	case found["standby"] == "t" && promoting:
		return driver.Answer{State: driver.Unknown, Detail: "the server is being promoted"}, nil
	}
	return driver.Either(found["standby"] == "t", driver.Standby, driver.Active, ""), nil
}

// stopped gives a position only after a clean shutdown, whose checkpoint is the last record of the log.
func (d *dataDir) stopped(ctx context.Context) (driver.Answer, error) {
	control, err := d.control(ctx)
	answer := driver.Answer{State: driver.Stopped, Detail: "its control file says: " + control.state()}
	if control.state() == "shut down" {
		answer.Position = new(uint64(control.checkpoint()) + 1)
	}
	return answer, err
}

func (s *server) act(ctx context.Context, dir *dataDir, call driver.Call) (answer driver.Answer, err error) {
	if err := dir.prepare(); err != nil {
		return answer, err
	}
	owns := call.Site == call.Owner
	switch {
	case call.Action == driver.Rejoin:
		answer.Detail, err = s.rejoin(ctx, dir, call)
	case call.Action == driver.Demote:
		err = s.demote(ctx, dir)
	case call.Action == driver.Fence:
		// It stops even if the disk is full.
		err = errors.Join(dir.write(dir.data, standbySignal, ""), dir.stop(ctx))
	case call.Action == driver.Promote, call.Action == driver.Unfence && owns:
		err = s.promote(ctx, dir)
	case call.Action == driver.Unfence:
		err = dir.startAsStandby(ctx)
	case call.Action == driver.Recover && owns:
		err = dir.restart(ctx)
	default:
		err = driver.Unsupported(call)
	}
	return answer, err
}

func (d *dataDir) restart(ctx context.Context) error {
	if err := d.stop(ctx); err != nil {
		return err
	}
	return d.start(ctx)
}

func (d *dataDir) startAsStandby(ctx context.Context) error {
	if d.owns(d.lockFile().pid) {
		return d.start(ctx)
	}
	if err := d.write(d.data, standbySignal, ""); err != nil {
		return err
	}
	return d.start(ctx)
}

// demote leaves the server stopped. Its checkpoint comes first, while it still takes writes, so that the last is short.
func (s *server) demote(ctx context.Context, dir *dataDir) error {
	seen, err := s.observe(ctx, dir, false)
	if err == nil && seen.State == driver.Standby {
		return nil
	}
	deadline, _ := ctx.Deadline()
	share, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	_, _ = s.ask(share, s.own, "checkpoint") // it only saves time
	if err := dir.write(dir.data, standbySignal, ""); err != nil {
		return err
	}
	return dir.stop(ctx)
}

// promote always ends in a new timeline, unless the server is a primary already.
func (s *server) promote(ctx context.Context, dir *dataDir) error {
	if err := dir.start(ctx); err != nil {
		return err
	}
	session, err := s.connect(ctx, s.own)
	if err != nil {
		return fmt.Errorf("%w: %w", driver.ErrUnanswered, err) // it has been started
	}
	defer session.close(ctx)
	found, err := session.run(ctx, inRecovery)
	if err != nil {
		return err
	}
	if found["standby"] == "t" {
		memoryOf(s).forget()
		if err := session.endRecovery(ctx, dir); err != nil {
			return err
		}
	}
	// A demotion that failed halfway leaves the signal with a primary.
	return errors.Join(remove(dir.own, promotingFile), remove(dir.data, standbySignal))
}

// endRecovery first marks the server. A promotion cannot be called back, and waits for the log to be replayed.
// Until then the server is still in recovery, but is no standby.
func (s *session) endRecovery(ctx context.Context, dir *dataDir) error {
	if err := dir.write(dir.own, promotingFile, dir.lockFile().identity); err != nil {
		return err
	}
	if _, err := s.run(ctx, "select pg_promote(wait => false)"); err != nil {
		return err
	}
	return driver.Await(ctx, "the server was promoted", func() bool {
		found, err := s.run(ctx, inRecovery)
		return err == nil && found["standby"] == "f"
	})
}
