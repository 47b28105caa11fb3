package harness

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for a condition. It is generous, as it only costs time when a test fails.
const Patience = 60 * time.Second

// Eventually waits for a condition, and names it if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

// Process is a command that runs beside the test, and ends with it.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// Background starts a command. If the test fails, what it wrote to stderr is logged.
func Background(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = time.Second
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // callers read the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
			t.Error("the race detector has found one")
		}
		if t.Failed() {
			t.Logf("%s wrote:\n%s", strings.Join(cmd.Args, " "), p.Stderr())
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// AwaitOutput waits until the process has printed some text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Eventually(p.t, "the process prints "+text, func() bool {
		select {
		case <-p.exited:
			require.Contains(p.t, p.Stdout(), text, "the process ended")
		default:
		}
		return strings.Contains(p.Stdout(), text)
	})
}

// Wait waits for the process to end by itself.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the process did not end")
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.Stdout(), p.Stderr()}
}

// Signal does not wait for its effect.
func (p *Process) Signal(signal syscall.Signal) { require.NoError(p.t, p.cmd.Process.Signal(signal)) }

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Stop asks the process to end, and returns its exit code.
func (p *Process) Stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Error("the process ignored SIGTERM")
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
