package postgresql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// This file is what a node does for its own server with no leader asking.

// Condition is what a server's files and processes say.
type Condition int

// The conditions.
const (
	// Untouchable is a server that runs, has no whole data, or was stopped by this node.
	Untouchable Condition = iota
	DeadStandby
	StoppedStandby
	StoppedPrimary
)

// withDataDir runs work that has the data directory to itself.
func (s *Server) withDataDir(ctx context.Context, work func(*dataDir) error) error {
	dir, err := s.openDataDir()
	if err != nil {
		return err
	}
	defer dir.close()
	return dir.exclusively(ctx, func() error { return work(dir) })
}

// Condition asks the server nothing.
func (s *Server) Condition(ctx context.Context) (Condition, error) {
	dir, err := s.openDataDir()
	if err != nil {
		return Untouchable, err
	}
	defer dir.close()
	return dir.condition(ctx)
}

func (d *dataDir) condition(ctx context.Context) (Condition, error) {
	switch {
	case d.owns(d.lockFile().pid), d.isEmpty, d.hasOwn(rewindingFile), d.memory.stoppedOnPurpose.Load():
		return Untouchable, nil
	case !d.has(standbySignal):
		return StoppedPrimary, nil
	}
	control, err := d.control(ctx)
	if err != nil {
		return Untouchable, err
	}
	if control.isShutDown() {
		return StoppedStandby, nil
	}
	return DeadStandby, nil
}

// Start launches a server that is still in a condition, and does not wait for it to take connections.
// No fence or promotion can come between permit and the start.
func (s *Server) Start(ctx context.Context, in Condition, permit func() error) error {
	return s.withDataDir(ctx, func(dir *dataDir) error {
		now, err := dir.condition(ctx)
		if err != nil || now != in {
			return err
		}
		if err := errors.Join(dir.closeToReaders(), permit()); err != nil {
			return err
		}
		_, err = dir.launch(ctx)
		return err
	})
}

// StopForHost shuts the server down cleanly, while the network still carries the last of its log to the standbys.
func (s *Server) StopForHost(ctx context.Context) error {
	memoryOf(s).hostStops.Store(true)
	return s.withDataDir(ctx, func(dir *dataDir) error { return dir.stop(ctx) })
}

// Housekeep makes the standby's password follow the secret, and keeps Holdfast's own folder from growing for ever.
func (s *Server) Housekeep(now time.Time) error {
	dir, err := s.openDataDir()
	if err != nil {
		return err
	}
	defer dir.close()
	if !dir.hasOwn("") {
		return nil
	}
	if err := dir.prepare(); err != nil {
		return err
	}
	days, _ := strconv.Atoi(s.Connection[keepDays.Name]) // the controller has been checked
	err = errors.Join(dir.rotateLog(), dir.dropAside(now.AddDate(0, 0, -days)))
	if !dir.hasOwn(passwordFile) {
		return err
	}
	select {
	case dir.memory.lock <- struct{}{}:
		defer func() { <-dir.memory.lock }()
		return errors.Join(err, s.writeCredentials(dir))
	default:
		return err // the next pass does it
	}
}

// largestLog is the size at which the server's log becomes the one older log that is kept.
const largestLog = 16 << 20

// rotateLog copies and truncates, as the server keeps the file open.
func (d *dataDir) rotateLog() error {
	if info, err := d.own.Stat(logFile); err != nil || info.Size() < largestLog {
		return nil // a server that Holdfast has never started has no such log
	}
	log, err := d.own.OpenFile(logFile, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	older, err := d.create(d.own, logFile+".1", os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = io.Copy(older, log)
	return errors.Join(err, older.Close(), log.Truncate(0))
}

// dropAside deletes what was set aside before a time.
func (d *dataDir) dropAside(before time.Time) error {
	entries, err := fs.ReadDir(d.own.FS(), ".")
	for _, entry := range entries {
		stamp := strings.TrimPrefix(strings.TrimPrefix(entry.Name(), divergedPrefix), replacedPrefix)
		at, notAside := time.Parse(asideTime, stamp)
		if notAside == nil && stamp != entry.Name() && at.Before(before) && !d.isEmpty {
			err = errors.Join(err, d.own.RemoveAll(entry.Name()))
		}
	}
	return err
}

// starters are what else would start a server at boot.
type starters struct {
	// startConf is Debian's file, if it says auto.
	startConf string
	// unit is the systemd unit that runs the server, if it is enabled.
	unit string
}

var (
	startsByItself = regexp.MustCompile(`(?m)^\s*auto\b`)
	serverUnit     = regexp.MustCompile(`^postgres[^/]*\.service$`)
)

func (d *dataDir) starters(ctx context.Context) (found starters) {
	if d.config != "" {
		file := filepath.Join(filepath.Dir(d.config), "start.conf")
		if content, err := d.readAsUser(ctx, file); err == nil && startsByItself.MatchString(content) {
			found.startConf = file
		}
	}
	groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", d.lockFile().pid)) // a stopped server is in no unit
	for line := range strings.Lines(string(groups)) {
		unit := path.Base(strings.TrimSpace(line))
		if !serverUnit.MatchString(unit) {
			continue
		}
		if said, _ := exec.CommandContext(ctx, "systemctl", "is-enabled", unit).Output(); string(said) == "enabled\n" {
			found.unit = unit
		}
	}
	return found
}

// TakeOverBoot keeps systemd from starting the server, which after a failover would be a second primary.
// It leaves a running server as it is, and says what it has changed.
func (s *Server) TakeOverBoot(ctx context.Context) (changes []string, _ error) {
	dir, err := s.openDataDir()
	if err != nil {
		return nil, err
	}
	defer dir.close()
	found := dir.starters(ctx)
	if found.startConf != "" {
		const content = "# Holdfast starts this server, in the role that its plan gives it.\nmanual\n"
		if err := dir.replaceAsUser(ctx, found.startConf, content); err != nil {
			return nil, err
		}
	}
	if found.unit != "" {
		if said, err := exec.CommandContext(ctx, "systemctl", "disable", found.unit).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot disable %s: %s", found.unit, lastLines(string(said)))
		}
	}
	return found.changes(), nil
}

func (s starters) changes() (changes []string) {
	if s.startConf != "" {
		changes = append(changes, "set "+s.startConf+" to manual, so that systemd does not start the server at boot")
	}
	if s.unit != "" {
		changes = append(changes, "disable "+s.unit+", so that systemd does not start the server at boot")
	}
	return changes
}
