package postgresql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// A dead-man closes the port of every server but the owner's. The node opens it again for as long as the server
// cannot take writes, a few seconds at a time. So that a promotion by hand cannot come in between, the server runs
// holdPromotion before it takes its first write. That tells the node to stop, and waits until the port has closed,
// even if the node is frozen. Holdfast's own promotion closes the port first, and so does not wait.

const (
	readersOpenFor = 3 * time.Second
	readersRenewal = time.Second
	// readersCheck is how soon the port is closed when the server stops, and so before it could start in another role.
	readersCheck = 50 * time.Millisecond
	// readersProof is how long the server's own word counts that it is in recovery, and would run holdPromotion.
	readersProof = 5 * time.Second

	holdPromotion = `head -n 3 postmaster.pid >"$PWD.holdfast/` + promotingFile + `"; ` +
		`if [ -e "$PWD.holdfast/` + readersFile + `" ]; then sleep 4; fi`
)

// Gate is the dead-man's hold on the server's port.
type Gate interface {
	// Open opens it for a time, unless isStandby says no at the last moment.
	Open(length time.Duration, isStandby func() bool) error
	Close() error
}

// readers is the state of a standby's opening.
type readers struct {
	mu sync.Mutex
	// gate is set while the port may be open.
	gate     Gate
	openedAt time.Time
	// proved is the postmaster that has said that it is a standby.
	proved   string
	provedAt time.Time
}

// ServeReaders keeps the port of a standby open, and that of any other server closed, until the context ends.
func (s *Server) ServeReaders(ctx context.Context, gate Gate) error {
	dir, err := s.openDataDir()
	if err != nil {
		return err
	}
	defer dir.close()
	if !dir.has(standbySignal) {
		return dir.closeToReaders()
	}
	if err := dir.prepare(); err != nil {
		return err
	}
	if err := s.proveStandby(ctx, dir); err != nil {
		return errors.Join(err, dir.closeToReaders())
	}
	for {
		if err := dir.renewOpening(gate); err != nil {
			return err
		}
		select {
		case <-time.After(readersCheck):
		case <-ctx.Done():
			return nil
		}
	}
}

const askHold = "select pg_is_in_recovery() as standby, current_setting('recovery_end_command') as command"

// proveStandby has the server say that it is in recovery, and gives it holdPromotion if it lacks that.
func (s *Server) proveStandby(ctx context.Context, dir *dataDir) error {
	r, lock := &dir.memory.readers, dir.lockFile()
	r.mu.Lock()
	fresh := r.proved == lock.identity && time.Since(r.provedAt) < readersProof
	r.mu.Unlock()
	if fresh || lock.status != "ready" || !dir.owns(lock.pid) {
		return nil
	}
	found, err := s.askBriefly(context.WithoutCancel(ctx), askHold)
	if err != nil {
		return nil //nolint:nilerr // a server that is too busy to answer is still the postmaster that it was
	}
	holds := strings.HasPrefix(found["command"], holdPromotion)
	r.mu.Lock()
	r.proved, r.provedAt = "", time.Now()
	if holds && found["standby"] == "t" {
		r.proved = lock.identity
	}
	r.mu.Unlock()
	if holds || found["standby"] != "t" {
		return nil
	}
	command := strings.TrimSuffix(holdPromotion+"; "+found["command"], "; ")
	return dir.exclusively(ctx, func() error {
		_, err := s.ask(ctx, s.own, "alter system set recovery_end_command = "+literal(command), "select pg_reload_conf()")
		return err
	})
}

func (d *dataDir) renewOpening(gate Gate) error {
	r := &d.memory.readers
	r.mu.Lock()
	defer r.mu.Unlock()
	isStandby := func() bool {
		lock := d.lockFile()
		runs := lock.identity == r.proved && lock.status == "ready" && d.owns(lock.pid)
		return runs && d.has(standbySignal) && !d.isPromoting()
	}
	switch {
	case !isStandby():
		return d.closeOpening()
	case r.gate != nil && time.Since(r.openedAt) < readersRenewal:
		return nil
	}
	// The file comes before the last check. A promotion then either finds the file, or is found by the check.
	if err := d.touch(d.own, readersFile); err != nil {
		return err
	}
	r.gate, r.openedAt = gate, time.Now()
	if err := gate.Open(readersOpenFor, isStandby); err != nil {
		r.openedAt = time.Time{}
		return fmt.Errorf("cannot open the port to readers: %w", err)
	}
	return nil
}

// closeToReaders comes before anything of Holdfast's that lets the server take writes.
func (d *dataDir) closeToReaders() error {
	r := &d.memory.readers
	r.mu.Lock()
	defer r.mu.Unlock()
	return d.closeOpening()
}

// closeOpening leaves the file of an earlier run of the node, whose opening it cannot close, until that has run out.
func (d *dataDir) closeOpening() error {
	r := &d.memory.readers
	if r.gate != nil {
		if err := r.gate.Close(); err != nil {
			return err
		}
	} else if !d.hasOwn(readersFile) || time.Since(nodeStart) < 2*readersOpenFor {
		return nil
	}
	r.gate = nil
	if err := d.prepare(); err != nil {
		return err
	}
	return remove(d.own, readersFile)
}

var nodeStart = time.Now()
