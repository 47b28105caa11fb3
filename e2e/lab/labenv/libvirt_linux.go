package labenv

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// Libvirt is a real libvirtd with files and processes of its own. Its guests run in QEMU's emulation.
type Libvirt struct {
	// Socket is the path of its socket.
	Socket string
}

// isolateLibvirt hides the machine's own libvirt. As process 1, the shell takes the guests with it when it ends.
const isolateLibvirt = `set -e
cd "$1"
hostname "$2"
mkdir etc work
mount -t overlay none -o lowerdir=/etc,upperdir=etc,workdir=work /etc
for folder in /run /var/lib /var/log /var/cache; do mount -t tmpfs none $folder; done
rm -rf /etc/libvirt
mkdir /etc/libvirt
cp qemu.conf /etc/libvirt
grep -q ^libvirt-qemu: /etc/passwd || echo libvirt-qemu:x:64055:64055::/:/bin/false >>/etc/passwd
grep -q ^libvirt-qemu: /etc/group || echo libvirt-qemu:x:64055: >>/etc/group
libvirtd --config libvirtd.conf $3 &
wait
`

// StartLibvirt starts a daemon in the namespace. With settings for TLS, it listens on the network too.
func StartLibvirt(t testing.TB, ns *Namespace, name string, settings ...string) *Libvirt {
	t.Helper()
	Need(t, "libvirtd", "libvirt-daemon")
	Need(t, "virsh", "libvirt-clients")
	Need(t, "qemu-system-x86_64", "qemu-system-x86")
	dir, flag := Dir(t), ""
	if len(settings) > 0 {
		flag = "--listen"
	}
	harness.WriteFile(t, dir, "libvirtd.conf", fmt.Sprintf(
		"unix_sock_dir = %q\nauth_unix_rw = \"none\"\nhost_uuid = %q\n%s\n", dir, uuid.New(), strings.Join(settings, "\n")))
	harness.WriteFile(t, dir, "qemu.conf", `user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
`)
	cmd := ns.Command("unshare", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", isolateLibvirt, "sh", dir, name, flag)
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	t.Cleanup(harness.Background(t, cmd).Kill) // unshare ignores a gentler signal
	l := &Libvirt{Socket: dir + "/libvirt-sock"}
	require.Eventually(t, func() bool { return l.command("uri").Run() == nil }, Patience, 4*Tick, "libvirtd did not start")
	return l
}

// URI is the daemon's, through its socket.
func (l *Libvirt) URI() string { return "qemu+unix:///system?socket=" + l.Socket }

func (l *Libvirt) command(args ...string) *exec.Cmd {
	return exec.Command("virsh", append([]string{"--quiet", "--connect", l.URI()}, args...)...)
}

// Virsh runs commands that must succeed, with semicolons between, and returns what they printed.
func (l *Libvirt) Virsh(t testing.TB, commands string) string {
	t.Helper()
	return Output(t, l.command(commands))
}

// GuestFile writes the XML of a guest with two interfaces that lead nowhere. It runs its firmware, and no system.
func GuestFile(t testing.TB, name string) string {
	return harness.WriteFile(t, Dir(t), "guest.xml", `<domain type="qemu"><name>`+name+`</name>
	<memory unit="MiB">16</memory><os><type arch="x86_64">hvm</type></os>
	<devices>
		<controller type="usb" model="none"/><memballoon model="none"/>
		<interface type="user"><mac address="52:54:00:00:00:01"/><model type="virtio"/><rom enabled="no"/></interface>
		<interface type="user"><mac address="52:54:00:00:00:02"/><model type="e1000"/><rom enabled="no"/></interface>
	</devices></domain>`)
}
