package postgresql

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads a server's control file and its log, which needs no running server.

// control is what pg_controldata says.
type control map[string]string

func (d *dataDir) control(ctx context.Context) (control, error) {
	said, err := d.output(ctx, "pg_controldata")
	found := control{}
	for line := range strings.Lines(said) {
		name, value, _ := strings.Cut(line, ":")
		found[name] = strings.TrimSpace(value)
	}
	return found, err
}

func (c control) state() string { return c["Database cluster state"] }

func (c control) isShutDown() bool { return strings.HasPrefix(c.state(), "shut down") }

func (c control) checkpoint() position { return positionOf(c["Latest checkpoint location"]) }

func (c control) number(name string) uint64 { return row(c).number(name) }

// limit returns one of the primary's Limits, as far as the server has replayed its log.
func (c control) limit(name string) uint64 {
	return c.number(strings.Replace(name, "transaction", "xact", 1) + " setting")
}

func (c control) pageSize() position    { return position(c.number("WAL block size")) }
func (c control) segmentSize() position { return position(c.number("Bytes per WAL segment")) }

func (c control) timeline() uint64 {
	return max(c.number("Latest checkpoint's TimeLineID"), c.number("Min recovery ending loc's timeline"))
}

func (d *dataDir) walPath(name string) string { return filepath.Join(d.path, "pg_wal", name) }

// history reads a timeline's history file. The first timeline has none.
func (d *dataDir) history(ctx context.Context, timeline uint64) []stretch {
	if timeline <= 1 {
		return historyOf("", timeline)
	}
	file, err := d.readAsUser(ctx, d.walPath(fmt.Sprintf("%08X.history", timeline)))
	if err != nil {
		return historyOf("", timeline) // which no other history shares
	}
	return historyOf(file, timeline)
}

var segmentName = regexp.MustCompile(`^[0-9A-F]{24}$`)

// segments lists the log's files in order. pg_wal may be a link to another disk, which only the server's user follows.
func (d *dataDir) segments(ctx context.Context) ([]string, error) {
	names, err := d.output(ctx, "/bin/ls", d.walPath("")+"/")
	return slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !segmentName.MatchString(name) }), err
}

// bounded ends an endless stretch with its last file, as pg_waldump would wait five seconds for one more.
func (d *dataDir) bounded(ctx context.Context, s stretch, segmentSize position) stretch {
	names, _ := d.segments(ctx) // then it stays endless
	for _, name := range slices.Backward(names) {
		var timeline, high, low uint64
		if _, err := fmt.Sscanf(name, "%8X%8X%8X", &timeline, &high, &low); err == nil && timeline == s.timeline {
			s.end = min(s.end, position(high<<32)+position(low+1)*segmentSize)
			break
		}
	}
	return s
}

// dump passes on each line in which pg_waldump describes a record of a stretch. It reports whether it came to the end.
func (d *dataDir) dump(ctx context.Context, s stretch, take func(line string)) bool {
	timeline := strconv.FormatUint(s.timeline, 10)
	args := []string{"--path", d.walPath(""), "--timeline", timeline, "--start", s.begin.String()}
	if s.end != endless {
		args = append(args, "--end", s.end.String())
	}
	cmd := d.command(ctx, "pg_waldump", args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return false
	}
	if err := cmd.Start(); err != nil {
		return false
	}
	lines := bufio.NewReader(output)
	for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
		if strings.HasPrefix(line, "rmgr: ") {
			take(line)
		}
	}
	_ = cmd.Wait() // it always fails, where the log ends
	return ctx.Err() == nil && cmd.ProcessState.Exited()
}

var recordLine = regexp.MustCompile(`^rmgr: (\S+) +len \(rec/tot\): *\d+/ *(\d+), tx: *\d+, lsn: (\S+),`)

// The sizes of the headers of a page of the log, and of the first page of a segment.
const pageHeader, segmentHeader = 24, 40

// endOf returns where a record ends that begins at a position. A record that crosses a page makes room for its header.
func endOf(begin position, length uint64, pageSize, segmentSize position) position {
	at, left := begin, position(length)
	for room := pageSize - at%pageSize; left > room; room = pageSize - at%pageSize {
		at, left = at+room, left-room
		if at%segmentSize == 0 {
			at += segmentHeader
		} else {
			at += pageHeader
		}
	}
	return (at + left + 7) &^ 7
}

// logEnd returns how far a standby must have come to hold every transaction of a primary that has stopped, or nil.
// After a clean shutdown, the checkpoint is the last record. After a crash the log is read, as only its
// transactions count: a server that dies has always written a little more than it has sent.
func (d *dataDir) logEnd(ctx context.Context, c control) *uint64 {
	pageSize, segmentSize := c.pageSize(), c.segmentSize()
	switch {
	case c.state() == "shut down":
		return new(uint64(c.checkpoint()) + 1)
	case strings.HasSuffix(c.state(), "archive recovery"), c.isShutDown(), pageSize == 0, segmentSize == 0:
		return nil
	}
	timeline, history := c.timeline(), d.history(ctx, c.timeline())
	begin := max(positionOf(c["Latest checkpoint's REDO location"]), history[len(history)-1].begin)
	written := d.bounded(ctx, stretch{timeline, begin, endless}, segmentSize)
	// What this node has seen flushed need not be read, but for enough to find a record.
	if seenOn, seen := d.memory.lastWritten(); seenOn == timeline && seen > begin+2*pageSize {
		if end := d.lastTransaction(ctx, stretch{timeline, seen - 2*pageSize, written.end}, c); end != nil {
			return new(max(*end, uint64(seen)))
		}
	}
	return d.lastTransaction(ctx, written, c)
}

// lastTransaction returns where the last in a stretch ends, or else the stretch begins.
// It is nil if that cannot be read.
func (d *dataDir) lastTransaction(ctx context.Context, s stretch, c control) *uint64 {
	end, records := s.begin, 0
	whole := d.dump(ctx, s, func(line string) {
		records++
		if record := recordLine.FindStringSubmatch(line); record != nil && record[1] == "Transaction" {
			length, _ := strconv.ParseUint(record[2], 10, 64) // it is digits
			end = max(end, endOf(positionOf(record[3]), length, c.pageSize(), c.segmentSize()))
		}
	})
	if !whole || records == 0 {
		return nil
	}
	return new(uint64(end))
}

// shutdownRecord is the most that a shutdown checkpoint takes, with the header of a page that it crosses.
const shutdownRecord = 120 + segmentHeader

// endsWithShutdown reports whether the last record before a position is the checkpoint of a shutdown.
func (d *dataDir) endsWithShutdown(ctx context.Context, timeline uint64, end position) bool {
	last := ""
	d.dump(ctx, stretch{timeline, end - shutdownRecord, end}, func(line string) { last = line })
	return strings.Contains(last, " desc: CHECKPOINT_SHUTDOWN ")
}
