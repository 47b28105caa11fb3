package postgresql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"holdfast/backend/failover/driver"
)

// processes lists all of the server's.
// A backend can outlive its postmaster and still commit, so each is found by where it works.
func (d *dataDir) processes() []int {
	return slices.DeleteFunc(postgresProcesses(), func(pid int) bool { return !d.is(workingFolder(pid)) })
}

func postgresProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc") // Validate finds a node that cannot see them
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && isPostgres(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (d *dataDir) owns(pid int) bool { return isPostgres(pid) && d.is(workingFolder(pid)) }

func isPostgres(pid int) bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // a process that has ended has no name
	return string(name) == "postgres\n" || string(name) == "postmaster\n"
}

func workingFolder(pid int) string { return fmt.Sprintf("/proc/%d/cwd", pid) }

// is reports whether a path leads to this data directory.
func (d *dataDir) is(path string) bool {
	folder, err := os.Stat(path)
	return err == nil && os.SameFile(folder, d.info)
}

func (d *dataDir) isRunning() bool { return len(d.processes()) > 0 }

// lockFile is postmaster.pid.
type lockFile struct {
	pid int
	// identity is its first three lines, which differ for each start.
	identity, status   string
	port, socketFolder string
}

const lockFileName = "postmaster.pid"

func (d *dataDir) lockFile() lockFile {
	content, _ := d.data.ReadFile(lockFileName) // a server that is stopped has none
	return parseLockFile(string(content))
}

func parseLockFile(content string) lockFile {
	lines := append(strings.Split(content, "\n"), make([]string, 8)...)
	pid, _ := strconv.Atoi(lines[0])
	return lockFile{
		pid: pid, identity: strings.Join(lines[:3], "\n"), status: strings.TrimSpace(lines[7]),
		port: lines[3], socketFolder: lines[4],
	}
}

// signalPatience is how long a postmaster gets to show that it has taken a signal, where time counts for more.
const signalPatience = 500 * time.Millisecond

// stop signals the postmaster itself, as pg_ctl looks only ten times a second. A clean shutdown,
// which sends a standby the last of the log, gets most of the time. Then comes an immediate one, and then a kill.
func (d *dataDir) stop(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	postmaster := d.lockFile().pid
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		if d.owns(postmaster) {
			_ = syscall.Kill(postmaster, signal) // it may just have ended
			share, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
			_ = driver.Await(share, "", func() bool { return !d.owns(postmaster) }) // or else the next signal
			cancel()
		}
	}
	return d.kill(ctx)
}

// stopOrKill is stop for a server that may hang. One that does not begin to shut down is not waited for.
func (d *dataDir) stopOrKill(ctx context.Context) error {
	postmaster := d.lockFile().pid
	if !d.owns(postmaster) {
		return d.kill(ctx)
	}
	_ = syscall.Kill(postmaster, syscall.SIGINT) // it may just have ended
	brief, cancel := context.WithTimeout(ctx, signalPatience)
	defer cancel()
	hangs := driver.Await(brief, "", func() bool { return !d.owns(postmaster) || d.lockFile().status == "stopping" })
	if hangs != nil {
		return d.kill(ctx)
	}
	return d.stop(ctx)
}

func (d *dataDir) kill(ctx context.Context) error {
	return driver.Await(ctx, "the server had stopped", func() bool {
		left := d.processes()
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
		}
		return len(left) == 0
	})
}

// noProcess is above the highest id that any system gives a process.
const noProcess = "2147483647"

// releaseLocks is for a server that is not running. After a power cut its lock files are still there, and PostgreSQL
// refuses to start if their process id has gone to something else. The rest of postmaster.pid stays, as PostgreSQL
// checks by it that no process is left in the old shared memory.
func (d *dataDir) releaseLocks() error {
	if d.socket != "" {
		d.releaseSocket()
	}
	content, err := d.data.ReadFile(lockFileName)
	_, rest, whole := strings.Cut(string(content), "\n")
	if err != nil || !whole {
		return remove(d.data, lockFileName) // the power may have gone while it was being written
	}
	if pid := parseLockFile(string(content)).pid; !isAlive(pid) {
		return nil
	}
	return d.write(d.data, lockFileName, noProcess+"\n"+rest)
}

// releaseSocket removes the socket's lock file if this server left it. If that fails, PostgreSQL's own error says so.
func (d *dataDir) releaseSocket() {
	folder, err := os.OpenRoot(filepath.Dir(d.socket))
	if err != nil {
		return
	}
	defer folder.Close()
	name := filepath.Base(d.socket) + ".lock"
	content, _ := folder.ReadFile(name)
	if lines := strings.Split(string(content), "\n"); len(lines) > 1 && d.is(lines[1]) {
		_ = folder.Remove(name)
	}
}

func (d *dataDir) serverOptions() []string {
	if d.config != "" {
		return []string{"-D", d.path, "-c", "config_file=" + d.config}
	}
	return []string{"-D", d.path}
}

// start returns once the server takes connections. One that runs is left as it is.
func (d *dataDir) start(ctx context.Context) error {
	pid, err := d.launch(ctx)
	if err != nil {
		return err
	}
	err = driver.Await(ctx, "the server had started", func() bool {
		lock := d.lockFile()
		return !isAlive(pid) || lock.pid == pid && slices.Contains([]string{"ready", "standby"}, lock.status)
	})
	if !isAlive(pid) {
		return d.startFailure()
	}
	return err
}

func isAlive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func (d *dataDir) startFailure() error {
	d.memory.startFailed.Store(true)
	return fmt.Errorf("the server did not start; see %s: %s", d.ownPath(logFile), lastLines(d.logTail()))
}

var routineLine = regexp.MustCompile(`(?m)^.* LOG:  .*\n`)

// logTail reads the end of the log of a server that Holdfast has started. It leaves out the routine lines.
func (d *dataDir) logTail() string {
	file, err := os.OpenInRoot(d.ownPath(""), logFile)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-4096, io.SeekEnd) // a shorter one is read from its start
	content, _ := io.ReadAll(file)
	return routineLine.ReplaceAllString(string(content), "")
}

// launch returns the id of the postmaster, which it starts unless that runs already.
func (d *dataDir) launch(ctx context.Context) (pid int, err error) {
	running := d.lockFile().pid
	switch {
	case d.isEmpty:
		return 0, d.whyEmpty()
	case d.readOwn(rewindingFile) != "":
		return 0, errors.New("a rewind did not finish, so the data must not be used; " +
			"return the site to standby, or rebuild it")
	case d.owns(running):
		return running, nil
	case d.memory.hostStops.Load():
		return 0, errHostStops
	}
	// Backends may be left of a postmaster that was killed.
	if err := errors.Join(d.kill(ctx), ctx.Err(), d.releaseLocks(), d.prepare()); err != nil {
		return 0, err
	}
	log, err := d.create(d.own, logFile, os.O_APPEND)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := d.command(context.WithoutCancel(ctx), "postgres", d.serverOptions()...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot run %s: %w", cmd.Path, err)
	}
	d.memory.noteLaunch()
	go func() { _ = cmd.Wait() }() // its log says how it ended
	return cmd.Process.Pid, nil
}
