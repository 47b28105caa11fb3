//go:build lab

// Package vm runs the packaged agent on Debian's own kernel, systemd and netplan, under QEMU's emulation.
package vm

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

var debian = flag.String("debian", "", "the archive that the script debian wrote")

func TestMain(m *testing.M) {
	labenv.Inside()
	harness.Main(m)
}

// machine is a guest with two NICs on a trunk. Its disk outlasts a power cut.
type machine struct {
	t            *testing.T
	kernel, disk string
	trunk        *trunk
	running      *harness.Process
	keyboard     io.Writer
	commands     int
}

// install makes a disk with Debian, Holdfast's package and some more files.
func install(t *testing.T, files map[string]string) *machine {
	require.FileExists(t, *debian, "run this test with make vm")
	dir := labenv.Dir(t)
	root := filepath.Join(dir, "root")
	require.NoError(t, os.Mkdir(root, 0o755))
	run := func(words ...string) { labenv.Output(t, exec.Command(words[0], words[1:]...)) }
	run("tar", "-xf", *debian, "-C", root)
	run(harness.Root("packaging", "deb"), harness.Binary(), "amd64", "0", root)
	run("chroot", root, "dpkg", "--install", "/holdfast_0_amd64.deb")
	run("chroot", root, "systemctl", "enable", "holdfast-agent", "systemd-networkd")
	files["etc/machine-id"] = strings.Repeat("a1", 16) + "\n"
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	kernels, _ := filepath.Glob(filepath.Join(root, "boot", "vmlinuz-*"))
	require.Len(t, kernels, 1)
	m := &machine{t: t, kernel: kernels[0], disk: filepath.Join(dir, "disk"), trunk: newTrunk(t)}
	run(labenv.Need(t, "mke2fs", "e2fsprogs"), "-q", "-t", "ext4", "-d", root, m.disk, "1G")
	return m
}

// boot starts the guest, with a root shell on its second serial port.
func (m *machine) boot() {
	cmd := exec.Command(labenv.Need(m.t, "qemu-system-x86_64", "qemu-system-x86"),
		"-accel", "tcg", "-m", "768", "-nodefaults", "-display", "none", "-kernel", m.kernel,
		"-append", "root=/dev/nvme0n1 rootwait rw quiet console=ttyS0 systemd.debug_shell=ttyS1 net.ifnames=0",
		"-drive", "if=none,id=disk,format=raw,file="+m.disk, "-device", "nvme,serial=1,drive=disk",
		"-serial", "null", "-serial", "stdio")
	for i, port := range m.trunk.guestEnds {
		cmd.ExtraFiles = append(cmd.ExtraFiles, port)
		cmd.Args = append(cmd.Args, "-netdev", fmt.Sprintf("socket,id=n%d,fd=%d", i, 3+i),
			"-device", fmt.Sprintf("virtio-net-pci,romfile=,netdev=n%d,mac=02:00:00:00:00:0%d", i, i+1))
	}
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	keyboard, err := cmd.StdinPipe()
	require.NoError(m.t, err)
	m.keyboard, m.running = keyboard, harness.Background(m.t, cmd)
	m.await("the guest has a shell", func() bool { return strings.Contains(m.running.Stdout(), "# ") })
	m.shell("stty -echo; PS1=; bind 'set enable-bracketed-paste off'")
}

// cutPower loses what the guest has not written to its disk.
func (m *machine) cutPower() { m.running.Kill() }

// shell runs a command in the guest, and returns its words with single spaces between.
func (m *machine) shell(command string) string {
	m.commands++
	from := len(m.running.Stdout())
	fmt.Fprintf(m.keyboard, "%s; echo end-$((%d))\n", command, m.commands)
	end := fmt.Sprint("end-", m.commands)
	m.await(command+" ends", func() bool { return strings.Contains(m.running.Stdout()[from:], end) })
	said, _, _ := strings.Cut(m.running.Stdout()[from:], end)
	return strings.Join(strings.Fields(said), " ")
}

// await is more patient than the harness, as emulation is slow.
func (m *machine) await(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(8 * time.Minute); !holds(); time.Sleep(250 * time.Millisecond) {
		require.True(m.t, time.Now().Before(deadline), "timed out waiting until %s:\n%s", what, m.running.Stdout())
	}
}
