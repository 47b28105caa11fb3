package postgresql

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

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
func (d *dataDir) read(ctx context.Context, stretches []stretch) (lost loss) {
	for _, s := range stretches {
		args := []string{
			"--path", filepath.Join(d.path, "pg_wal"),
			"--timeline", strconv.FormatUint(s.timeline, 10), "--start", s.begin.String(),
		}
		if s.end != endless {
			args = append(args, "--end", s.end.String())
		}
		cmd := d.command(ctx, "pg_waldump", args...)
		output, err := cmd.StdoutPipe()
		if err != nil {
			continue
		}
		if err := cmd.Start(); err != nil {
			continue
		}
		lost.count(bufio.NewReader(output))
		_ = cmd.Wait() // it always fails, where the log ends
	}
	return lost
}

// count takes in the output of pg_waldump.
func (l *loss) count(lines *bufio.Reader) {
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if strings.HasPrefix(line, "rmgr: ") {
			l.records++
		}
		if commit := commitRecord.FindStringSubmatch(line); commit != nil {
			l.commits = append(l.commits, commit[0])
			l.first = cmp.Or(l.first, commit[1])
			l.last = commit[1]
		}
	}
}

var segmentName = regexp.MustCompile(`^[0-9A-F]{24}$`)

// saveLog copies the segments from the one in which a stretch begins, and lists their commits beside them.
func (d *dataDir) saveLog(ctx context.Context, folder string, from stretch, segmentSize position, lost loss) error {
	// pg_wal may be a link to another disk, so only programs that run as the server's user follow it.
	names, err := d.output(ctx, "/bin/ls", filepath.Join(d.path, "pg_wal")+"/")
	if err != nil || segmentSize == 0 {
		return errors.Join(err, fs.ErrInvalid)
	}
	first := fmt.Sprintf("%08X%08X", uint32(from.begin>>32), uint32(from.begin)/uint32(segmentSize))
	saved := d.ownPath(folder)
	copying, flushing := []string{"/bin/cp", "-t", saved}, []string{"/bin/sync", saved}
	for _, name := range strings.Fields(names) {
		if segmentName.MatchString(name) && name[8:] >= first {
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
