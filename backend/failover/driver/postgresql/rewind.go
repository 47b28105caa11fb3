package postgresql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file rewinds a server that has written what the owner lacks. It first saves those writes aside.

// loss is what a server's log holds beyond the point where the owner's history left it.
type loss struct {
	records int
	// commits holds pg_waldump's line for each transaction, and first and last their times.
	commits     []string
	first, last string
}

func (l loss) String() string {
	switch {
	case l.records == 0:
		return "the server had written an unknown amount"
	case len(l.commits) == 0:
		return "the server had committed 0 transactions"
	}
	return fmt.Sprintf("the server had committed %d transactions, from %s to %s UTC,", len(l.commits), l.first, l.last)
}

var commitRecord = regexp.MustCompile(`^rmgr: Transaction .* desc: COMMIT(?:_PREPARED \d+:)? (\S+ \S+)`)

// read counts what some stretches of the log hold. Where it cannot read one, the amount stays unknown.
func (d *dataDir) read(ctx context.Context, stretches []stretch, segmentSize position) (lost loss) {
	for _, s := range stretches {
		d.dump(ctx, d.bounded(ctx, s, segmentSize), lost.count)
	}
	return lost
}

// count takes in one of pg_waldump's records.
func (l *loss) count(line string) {
	l.records++
	if commit := commitRecord.FindStringSubmatch(line); commit != nil {
		l.commits = append(l.commits, commit[0])
		l.first = cmp.Or(l.first, commit[1])
		l.last = commit[1]
	}
}

// saveLog copies the segments from the one in which a stretch begins, and lists their commits beside them.
func (d *dataDir) saveLog(ctx context.Context, folder string, from stretch, segmentSize position, lost loss) error {
	names, err := d.segments(ctx)
	if err != nil || segmentSize == 0 {
		return errors.Join(err, fs.ErrInvalid)
	}
	first := from.begin.segment(segmentSize)
	saved := d.ownPath(folder)
	copying, flushing := []string{"/bin/cp", "-t", saved}, []string{"/bin/sync", saved}
	for _, name := range names {
		if name[8:] >= first {
			copying = append(copying, filepath.Join(d.path, "pg_wal", name))
			flushing = append(flushing, filepath.Join(saved, name))
		}
	}
	for _, command := range [][]string{{"/bin/mkdir", "-p", saved}, copying, flushing} {
		if _, err := d.output(ctx, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return d.write(d.own, filepath.Join(folder, "commits.txt"), strings.Join(append(lost.commits, ""), "\n"))
}

// What is set aside is in Holdfast's own folder, under one of these names and the time.
const (
	divergedPrefix = "diverged-"
	replacedPrefix = "replaced-"
	asideTime      = "20060102T150405Z"
)

// saveDiverged copies aside the log that the owner never received, and describes it. It returns "" if there is none.
func (d *dataDir) saveDiverged(ctx context.Context, owner *ownerServer) (string, error) {
	control, err := d.control(ctx)
	if err != nil {
		return "", err
	}
	if control["Database system identifier"] != owner.facts["system"] {
		return "", owner.errAnotherSystem()
	}
	own := apart(d.history(ctx, control.timeline()), owner.history())
	if len(own) == 0 {
		return "", nil
	}
	lost := d.read(ctx, own, control.segmentSize())
	fork, replayedTo := own[0].begin, positionOf(control["Minimum recovery ending location"])
	switch {
	case lost.records == 0 && control.checkpoint() < fork && replayedTo <= fork:
		return "", nil
	case control.timeline() == owner.facts.number("timeline"):
		return "", needsRebuild("both servers were promoted to timeline %d, which pg_rewind cannot tell apart",
			control.timeline())
	}
	folder := divergedPrefix + time.Now().UTC().Format(asideTime)
	if err := d.saveLog(ctx, folder, own[0], control.segmentSize(), lost); err != nil {
		return "", fmt.Errorf("cannot save the log aside, so nothing was rewound: %w", err)
	}
	saved := fmt.Sprintf("%s that site %s never received; the log from %s on is saved in %s",
		lost, owner.site, own[0].begin, d.ownPath(folder))
	return saved, errors.Join(d.keepSettings(), d.write(d.own, rewindingFile, saved))
}

// ownSettings are the files that a rewind or a base backup would replace with the owner's.
var ownSettings = []string{"postgresql.conf", autoConf, "pg_hba.conf", "pg_ident.conf", "server.crt", "server.key"}

const keptPrefix = "kept-"

func (d *dataDir) keepSettings() (err error) {
	for _, name := range ownSettings {
		content, _ := d.data.ReadFile(name) // one that is not there is not put back
		err = errors.Join(err, d.write(d.own, keptPrefix+name, string(content)))
	}
	return err
}

func (s *Server) rewind(ctx context.Context, dir *dataDir, owner address, conninfo string) error {
	control, err := dir.control(ctx)
	if err != nil {
		return err
	}
	if control.state() != "shut down" {
		err = dir.finishRecovery(ctx)
	}
	if err == nil {
		err = s.runRewind(ctx, dir, owner, conninfo)
	}
	// Whatever has failed, the server gets its own settings back, and can start only as a standby.
	err = errors.Join(err, dir.restoreSettings(), dir.write(dir.data, standbySignal, ""))
	if err != nil {
		return errors.New(err.Error()) // not wrapped: nothing is left to take effect
	}
	return remove(dir.own, rewindingFile)
}

// finishRecovery leaves the server cleanly shut down. pg_rewind would finish a crash recovery by itself, but its
// checkpoint could then drop the log that it needs. It also takes the timeline from the last checkpoint, which after
// a clean stop in recovery may be from before a promotion.
func (d *dataDir) finishRecovery(ctx context.Context) error {
	if err := errors.Join(remove(d.data, standbySignal), d.releaseLocks()); err != nil {
		return err
	}
	args := slices.Concat([]string{"--single"}, d.serverOptions(), []string{"-c", "wal_keep_size=1TB", "template1"})
	_, err := d.output(ctx, "postgres", args...)
	return err
}

func (s *Server) runRewind(ctx context.Context, dir *dataDir, owner address, conninfo string) error {
	// Until a checkpoint, the owner's control file names its old timeline.
	if _, err := s.ask(ctx, owner, "checkpoint"); err != nil {
		return err
	}
	if _, err := dir.output(ctx, "pg_rewind", "--target-pgdata", dir.path, "--source-server", conninfo); err != nil {
		return needsRebuild("%v", err)
	}
	return nil
}

func (d *dataDir) restoreSettings() (err error) {
	for _, name := range ownSettings {
		if content := d.readOwn(keptPrefix + name); content != "" {
			err = errors.Join(err, d.write(d.data, name, content))
		}
	}
	return err
}
