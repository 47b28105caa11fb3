package labenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Namespace is a network namespace. It starts with loopback alone.
type Namespace struct {
	Name string
}

// NewNamespace makes a network namespace that lasts until the test ends.
func NewNamespace(t testing.TB) *Namespace {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("this test makes a network namespace; run it as root")
	}
	ip := Need(t, "ip", "iproute2")
	Need(t, "nsenter", "util-linux")

	ns := &Namespace{Name: "holdfast-" + strings.ToLower(rand.Text()[:8])}
	Output(t, exec.Command(ip, "netns", "add", ns.Name))
	t.Cleanup(func() { Output(t, exec.Command(ip, "netns", "delete", ns.Name)) })
	Output(t, exec.Command(ip, "-n", ns.Name, "link", "set", "lo", "up"))
	return ns
}

// Inside runs a package's tests in a new process, whose network namespace is its own and has loopback alone.
// Call it first in TestMain.
func Inside() {
	const marker = "LAB_INSIDE"
	if os.Getenv(marker) != "" {
		if said, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
			panic(string(said))
		}
		return
	}
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Run(); cmd.ProcessState == nil {
		panic(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

// Own gives a name to the namespace that Inside made.
func Own(t testing.TB) *Namespace {
	require.NotEmpty(t, os.Getenv("LAB_INSIDE"), "this is the machine's own network")
	ns := &Namespace{Name: "holdfast-" + strings.ToLower(rand.Text()[:8])}
	Output(t, exec.Command("ip", "netns", "attach", ns.Name, fmt.Sprint(os.Getpid())))
	t.Cleanup(func() { Output(t, exec.Command("ip", "netns", "delete", ns.Name)) })
	return ns
}

// KillAll ends every process in a namespace that NewNamespace made, as a power cut would.
// Only the test puts processes there.
func (ns *Namespace) KillAll() {
	for found := true; found; {
		found = false
		said, _ := exec.Command("ip", "netns", "pids", ns.Name).Output()
		for text := range strings.FieldsSeq(string(said)) {
			// The test's own process is listed while its first thread dials from inside.
			pid, _ := strconv.Atoi(text)
			if pid > 1 && pid != os.Getpid() {
				found = true
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

func (ns *Namespace) path() string { return "/run/netns/" + ns.Name }

// Command returns a command that runs inside the namespace, and ends if the test's process dies.
func (ns *Namespace) Command(program string, args ...string) *exec.Cmd {
	// Unlike ip netns exec, nsenter keeps the cgroup mounts in view, which dockerd needs.
	cmd := exec.Command("nsenter", append([]string{"--net=" + ns.path(), program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd
}

// CommandAs is Command for another user, whose only group has the same number.
func (ns *Namespace) CommandAs(uid int, program string, args ...string) *exec.Cmd {
	user := []string{
		fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--clear-groups", "--pdeathsig=TERM", program,
	}
	return ns.Command("setpriv", append(user, args...)...)
}

// PrefixAs returns the words that make the command after them run as CommandAs would.
func (ns *Namespace) PrefixAs(uid int) []string { return ns.CommandAs(uid, "--").Args }

// DialContext connects from inside the namespace. The address must hold an IP address, not a name.
func (ns *Namespace) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = ns.enter(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// HTTPClient returns a client whose requests start inside the namespace.
func (ns *Namespace) HTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{DialContext: ns.DialContext, DisableKeepAlives: true},
		Timeout:   10 * time.Second,
	}
}

// Listen listens on a TCP address inside the namespace until the test ends.
func (ns *Namespace) Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	var listener net.Listener
	require.NoError(t, ns.enter(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// enter runs open on a thread that is inside the namespace. A socket stays in the namespace where
// it was made.
func (ns *Namespace) enter(open func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer outside.Close()
	inside, err := os.Open(ns.path())
	if err != nil {
		return err
	}
	defer inside.Close()

	if err := unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("entering %s: %w", ns.Name, err)
	}
	// The thread must go back and live on: its end would signal every command that it has started.
	defer func() {
		if err := unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Sprintf("leaving %s: %v", ns.Name, err))
		}
	}()
	return open()
}
