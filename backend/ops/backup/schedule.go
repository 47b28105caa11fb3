package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Schedule says how a node takes its own backups.
type Schedule struct {
	Folder string
	Every  time.Duration
	Keep   int
	// Passphrase is called for each backup, so that it can be changed.
	Passphrase func() (secret.Value, error)
}

const (
	stampLayout = "20060102T150405Z"
	extension   = ".backup"
	// unverified ends the name of a backup until it has been read back.
	unverified = ".unverified"
	retryAfter = 10 * time.Minute
)

// Scheduled returns the node's schedule, or nil, and why the last backup on it failed, or "".
func (s *Service) Scheduled() (schedule *Schedule, failure string) {
	failure, _ = s.failure.Load().(string)
	return s.config.Schedule, failure
}

// Kept lists this node's backups in the schedule's folder, by their times, oldest first. It knows no other files.
func (s *Service) Kept() (times []time.Time, err error) {
	entries, err := os.ReadDir(s.config.Schedule.Folder)
	for _, entry := range entries {
		stamp := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), s.config.Node+"-"), extension)
		taken, err := time.Parse(stampLayout, stamp)
		if err == nil && entry.Name() == filepath.Base(s.pathAt(taken)) {
			times = append(times, taken)
		}
	}
	return times, err
}

func (s *Service) pathAt(taken time.Time) string {
	return filepath.Join(s.config.Schedule.Folder, s.config.Node+"-"+taken.UTC().Format(stampLayout)+extension)
}

// KeepSchedule is the pass that takes a backup when one is due. It goes by the folder, so a restart changes nothing.
func (s *Service) KeepSchedule(ctx context.Context) (reconcile.Result, error) {
	schedule := s.config.Schedule
	kept, err := s.Kept()
	for _, taken := range kept {
		// One from the future is from a wrong clock, and must not stop the schedule.
		if age := time.Since(taken); age >= 0 && age < schedule.Every {
			return reconcile.After(schedule.Every - age), nil
		}
	}
	if err == nil {
		err = s.takeScheduled(ctx, kept)
	}
	switch {
	case err == nil:
		s.failure.Store("")
		return reconcile.After(0), nil
	case ctx.Err() != nil:
		return reconcile.Done, ctx.Err()
	case fault.Is(err, fault.Conflict): // with a person's backup, or a rotation
		return reconcile.After(min(schedule.Every, time.Minute)), nil
	}
	s.config.Logger.Error("the scheduled backup has failed", "error", err)
	if before, _ := s.failure.Swap(err.Error()).(string); before == "" {
		s.config.Trail.Spool(ctx, audit.Done, audit.Event{
			Action: "backup-failed", Object: "Node " + s.config.Node, Topic: audit.Alerts,
			Detail: "The scheduled backup has failed: " + err.Error() + ".",
		})
	}
	return reconcile.After(min(schedule.Every, retryAfter)), nil
}

// takeScheduled deletes no earlier backup until the new one has been read back.
func (s *Service) takeScheduled(ctx context.Context, earlier []time.Time) error {
	passphrase, err := s.config.Schedule.Passphrase()
	if err != nil {
		return err
	}
	taken := time.Now()
	// One name for every try, so that crashes leave one such file at most.
	partial := filepath.Join(s.config.Schedule.Folder, s.config.Node+unverified)
	defer func() { _ = os.Remove(partial) }() // after the rename there is none
	err = s.write(ctx, wire.BackupTerms{Passphrase: passphrase}, func(pack func(io.Writer) error) error {
		file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(pack(file), file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := s.verify(ctx, partial, passphrase); err != nil {
			return fmt.Errorf("the new backup does not restore: %w", err)
		}
		return os.Rename(partial, s.pathAt(taken))
	})
	if err != nil {
		return err
	}
	for _, old := range earlier[:max(0, len(earlier)+1-s.config.Schedule.Keep)] {
		err = errors.Join(err, os.Remove(s.pathAt(old)))
	}
	return err
}

// verify does what a restore would, in a scratch folder: it unpacks the file, and opens the databases and the keys.
func (s *Service) verify(ctx context.Context, path string, passphrase secret.Value) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.config.Store.WithScratchFolder(func(dir string) error {
		if _, err := Unpack(file, passphrase, dir); err != nil {
			return err
		}
		restored, err := store.Open(ctx, dir, slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer restored.Close()
		damage, err := restored.Inspect(ctx)
		if err == nil && (damage != "" || restored.Keyring() == nil) {
			return errors.New("its state is damaged")
		}
		return err
	})
}
