// Package program runs the agents of the drivers whose targets are programs.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"holdfast/backend/failover/driver"
)

// Command is one run of a program.
type Command struct {
	Path string
	Args []string
	// Input may be nil.
	Input *os.File
	// Environment is added to a PATH and a locale. Nothing of the node's own is passed on.
	Environment []string
}

// Outcome is how a program ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program until it exits. At the deadline it ends the program with its children, as one could still act.
func Run(ctx context.Context, command Command) (Outcome, error) {
	name := filepath.Base(command.Path)
	// Not pipes: a daemon that the program starts may inherit them, and would die of writing to one that is closed.
	stdout, errStdout := newOutput()
	stderr, errStderr := newOutput()
	defer stdout.Close()
	defer stderr.Close()
	if err := errors.Join(errStdout, errStderr); err != nil {
		return Outcome{}, fmt.Errorf("cannot run %s: %w", name, err)
	}
	cmd := exec.CommandContext(ctx, command.Path, command.Args...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if command.Input != nil {
		cmd.Stdin = command.Input
	}
	cmd.SysProcAttr = ownGroup()
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8"}, command.Environment...)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	switch {
	case cmd.ProcessState == nil:
		return Outcome{}, fmt.Errorf("cannot run %s: %w", name, err)
	case !cmd.ProcessState.Exited():
		return Outcome{}, driver.Unanswered(name, ctx.Err())
	}
	return Outcome{cmd.ProcessState.ExitCode(), written(stdout), written(stderr)}, nil
}

// longestOutput is how much of a program's output is read.
const longestOutput = 4 << 20

// written ends an output, and returns what is in it.
func written(output *os.File) string {
	seal(output)
	content, _ := io.ReadAll(io.NewSectionReader(output, 0, longestOutput))
	return string(content)
}
