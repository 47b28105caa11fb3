package postgresql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

const inRecovery = `select pg_is_in_recovery() as standby,
	greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0' as position`

// observe goes by recovery alone.
// A primary that is read-only by a setting is active, since any client can turn that off.
func (s *Server) observe(ctx context.Context, dir *dataDir, asFence bool) (driver.Answer, error) {
	// Before the question: a promotion may end, and take its mark away, just after the answer.
	promoting := dir.isPromoting()
	found, err := s.ask(ctx, s.own, inRecovery)
	stopped := nobodyListens(err) && !dir.isRunning()
	switch {
	case stopped && dir.isEmpty:
		return dir.observeEmpty(asFence), nil
	case stopped && asFence && !dir.has(standbySignal):
		return driver.Answer{State: driver.Unknown, Detail: "the server is stopped, but would start as a primary"}, nil
	case stopped && asFence:
		answer, _ := dir.observeStopped(ctx) // it is fenced, even if its control file cannot be read
		answer.State, answer.Detail = driver.Fenced, "the server is stopped, and can start only as a standby"
		return answer, nil
	case stopped:
		return dir.observeStopped(ctx)
	case asFence && (err == nil || dir.isRunning()):
		return driver.Answer{State: driver.Unfenced, Detail: "the server runs"}, nil
	case err != nil:
		return driver.Answer{}, err
	case found["standby"] == "t" && promoting:
		return driver.Answer{State: driver.Unknown, Detail: "the server is being promoted"}, nil
	case found["standby"] == "t":
		return driver.Answer{State: driver.Standby, Position: new(found.number("position"))}, nil
	}
	return driver.Answer{State: driver.Active}, nil
}

// isPromoting reports whether the running postmaster has begun to leave recovery.
func (d *dataDir) isPromoting() bool {
	return strings.TrimSuffix(d.readOwn(promotingFile), "\n") == d.lockFile().identity
}

// observeStopped gives the position only if the log can be read in half of the call's time.
func (d *dataDir) observeStopped(ctx context.Context) (driver.Answer, error) {
	control, err := d.control(ctx)
	if err != nil {
		return driver.Answer{}, err
	}
	share, cancel := half(ctx)
	defer cancel()
	detail := "its control file says: " + control.state()
	return driver.Answer{State: driver.Stopped, Detail: detail, Position: d.logEnd(share, control)}, nil
}

// half returns a context with half of the time that another has left.
func half(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

// act returns what belongs in the timeline.
func (s *Server) act(ctx context.Context, dir *dataDir, call driver.Call) (detail string, err error) {
	if call.Action == driver.Fence {
		// It stops even if the disk is full.
		return "", errors.Join(dir.makeStandby(), dir.stopOrKill(ctx))
	}
	if err := dir.prepare(); err != nil {
		return "", err
	}
	owns := call.Site == call.Owner
	switch {
	case call.Action == driver.Rejoin:
		return s.rejoin(ctx, dir, call)
	case call.Action == driver.Rebuild && !owns:
		return s.rebuild(ctx, dir, call)
	case call.Action == driver.Demote:
		return "", s.demote(ctx, dir)
	case call.Action == driver.Promote, call.Action == driver.Unfence && owns:
		return "", s.promote(ctx, dir)
	case call.Action == driver.Unfence:
		return "", dir.startAsStandby(ctx)
	case call.Action == driver.Recover && (owns || dir.has(standbySignal)):
		return "", s.restart(ctx, dir)
	}
	return "", driver.Unsupported(call)
}

// makeStandby sees to it that the server can start only as a standby, and that the node does not start it unasked.
func (d *dataDir) makeStandby() error {
	d.memory.stoppedOnPurpose.Store(true)
	if d.has(standbySignal) || d.isEmpty {
		return nil
	}
	if d.prepare() == nil {
		_ = d.touch(d.own, formerPrimaryFile) // a fence must not fail for this
	}
	return d.write(d.data, standbySignal, "")
}

// hangPatience is how long a server that is to be restarted gets to answer. One that does not may hang.
const hangPatience = 500 * time.Millisecond

func (s *Server) restart(ctx context.Context, dir *dataDir) error {
	brief, cancel := context.WithTimeout(ctx, hangPatience)
	defer cancel()
	stop := dir.stopOrKill
	found, err := s.ask(brief, s.own, inRecovery)
	if err == nil && found["standby"] == "t" {
		if err := dir.awaitLowerLimits(ctx); err != nil {
			return err
		}
	}
	if err == nil {
		s.checkpoint(ctx)
		stop = dir.stop
	}
	if err := stop(ctx); err != nil {
		return err
	}
	return dir.start(ctx)
}

// awaitLowerLimits keeps a standby running until it has replayed that the primary's limits are down
// to those in its files.
// Before that, it would not start again.
func (d *dataDir) awaitLowerLimits(ctx context.Context) (err error) {
	wanted := row{}
	for _, name := range Limits {
		wanted[name], err = d.setting(ctx, name)
		if err != nil {
			return err
		}
	}
	share, cancel := half(ctx)
	defer cancel()
	tooLow := ""
	_ = driver.Await(share, "", func() bool { // tooLow says why not
		var c control
		c, err = d.control(ctx)
		at := slices.IndexFunc(Limits, func(name string) bool { return wanted.number(name) < c.limit(name) })
		tooLow = ""
		if at >= 0 {
			tooLow = Limits[at]
		}
		return at < 0
	})
	if tooLow != "" {
		return fmt.Errorf("it was left running, as its %s would be below the primary's", tooLow)
	}
	return err
}

// checkpoint comes before a planned stop, while the server still takes writes, so that the last one is short.
func (s *Server) checkpoint(ctx context.Context) {
	share, cancel := half(ctx)
	defer cancel()
	_, _ = s.ask(share, s.own, "checkpoint") // it only saves time
}

// startAsStandby leaves a server that has no data to its rebuild.
func (d *dataDir) startAsStandby(ctx context.Context) error {
	if d.isEmpty {
		return nil
	}
	if !d.owns(d.lockFile().pid) {
		if err := d.makeStandby(); err != nil {
			return err
		}
	}
	return d.start(ctx)
}

// demote leaves the server stopped.
func (s *Server) demote(ctx context.Context, dir *dataDir) error {
	seen, err := s.observe(ctx, dir, false)
	if err == nil && seen.State == driver.Standby {
		return nil
	}
	s.checkpoint(ctx)
	if err := dir.makeStandby(); err != nil {
		return err
	}
	return dir.stop(ctx)
}

// promote always ends in a new timeline, unless the server is a primary already.
func (s *Server) promote(ctx context.Context, dir *dataDir) error {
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
		dir.memory.owner.forget()
		if err := session.endRecovery(ctx, dir); err != nil {
			return err
		}
	}
	dir.memory.stoppedOnPurpose.Store(false)
	// A demotion that failed halfway leaves the signal with a primary.
	return errors.Join(
		remove(dir.data, standbySignal), remove(dir.own, promotingFile), remove(dir.own, formerPrimaryFile))
}

// endRecovery first marks the server. A promotion cannot be called back, and waits for the log to be replayed.
// Until then the server is still in recovery, but is no standby.
func (s *session) endRecovery(ctx context.Context, dir *dataDir) error {
	// The mark names one postmaster, so it need not outlast a power cut.
	mark, err := dir.create(dir.own, promotingFile, os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = mark.WriteString(dir.lockFile().identity)
	if err := errors.Join(err, mark.Close(), dir.closeToReaders()); err != nil {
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
