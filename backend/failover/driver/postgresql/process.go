package postgresql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"holdfast/backend/failover/driver"
)

// processes lists all of the server's.
// A backend can outlive its postmaster and still commit, so each is found by where it works.
func (d *dataDir) processes() (pids []int) {
	entries, _ := os.ReadDir("/proc") // Validate finds a node that cannot see them
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && d.owns(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (d *dataDir) owns(pid int) bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // a process that has ended has no name
	if string(name) != "postgres\n" && string(name) != "postmaster\n" {
		return false
	}
	folder, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid))
	return err == nil && os.SameFile(folder, d.info)
}

func (d *dataDir) isRunning() bool { return len(d.processes()) > 0 }

// lockFile is postmaster.pid.
type lockFile struct {
	pid int
	// identity is its first three lines, which differ for each start.
	identity, status string
}

func (d *dataDir) lockFile() lockFile {
	content, _ := d.data.ReadFile("postmaster.pid")
	lines := append(strings.Split(string(content), "\n"), make([]string, 8)...)
	pid, _ := strconv.Atoi(lines[0])
	return lockFile{pid, strings.Join(lines[:3], "\n"), strings.TrimSpace(lines[7])}
}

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
	return driver.Await(ctx, "the server had stopped", func() bool {
		left := d.processes()
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
}

func (d *dataDir) serverOptions() []string {
	if d.config != "" {
		return []string{"-D", d.path, "-c", "config_file=" + d.config}
	}
	return []string{"-D", d.path}
}

// start returns once the server takes connections. One that runs is left as it is.
func (d *dataDir) start(ctx context.Context) error {
	if d.readOwn(rewindingFile) != "" {
		return errors.New("a rewind did not finish, so the data must not be used; return the site to standby, or rebuild it")
	}
	pid, exited := d.lockFile().pid, make(chan struct{})
	if !d.owns(pid) {
		var err error
		pid, err = d.launch(ctx, exited)
		if err != nil {
			return err
		}
	}
	ended := false
	err := driver.Await(ctx, "the server had started", func() bool {
		select {
		case <-exited:
			ended = true
		default:
		}
		lock := d.lockFile()
		return ended || lock.pid == pid && slices.Contains([]string{"ready", "standby"}, lock.status)
	})
	if ended {
		return fmt.Errorf("the server did not start; %s ends: %s", d.ownPath(logFile), lastLines(d.readOwn(logFile)))
	}
	return err
}

func (d *dataDir) launch(ctx context.Context, exited chan<- struct{}) (pid int, err error) {
	if err := errors.Join(d.stop(ctx), ctx.Err()); err != nil { // backends may be left of one that was killed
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
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return cmd.Process.Pid, nil
}
