//go:build lab

package drivers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/libvirt"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

var (
	guestPower   = bind("power", driver.RoleFence, "db", `{"autostart": true}`)
	guestNetwork = bind("network", driver.RoleFence, "db", "")
	guestHealth  = bind("health", driver.RoleHealth, "db", "")
	guestRestart = bind("restart", driver.RoleRecovery, "db", "")
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// issue makes NAME.pem and NAME.key in a folder. The one named ca signs all the others.
func issue(t *testing.T, dir, name string) fields {
	args := "req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=% -keyout %.key -out %.pem"
	if name != "ca" {
		args += " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
	}
	cmd := exec.Command("openssl", strings.Fields(strings.ReplaceAll(args, "%", name))...)
	cmd.Dir = dir
	labenv.Output(t, cmd)
	return fields{"cert": read(t, dir+"/"+name+".pem"), "key": read(t, dir+"/"+name+".key")}
}

func TestLabLibvirt(t *testing.T) {
	own, _ := link(t)
	dir := labenv.Dir(t)
	authority, _, client := issue(t, dir, "ca"), issue(t, dir, "server"), issue(t, dir, "holdfast")
	host := labenv.StartLibvirt(t, own, "first", `tls_allowed_dn_list = ["CN=holdfast"]`,
		fmt.Sprintf("ca_file = %q\ncert_file = %q\nkey_file = %q", dir+"/ca.pem", dir+"/server.pem", dir+"/server.key"))
	virsh := func(commands string) string { return host.Virsh(t, commands) }
	virsh("define " + labenv.GuestFile(t, "db") + "; autostart db; start db")
	truth := func() string {
		return virsh("domid db; domstate db; list --all --autostart --name; domif-getlink db 52:54:00:00:00:01; " +
			"domif-getlink db 52:54:00:00:00:02 --config")
	}
	c := controller{t: t, Type: libvirt.Type, connection: fields{"uri": host.URI(), "node": "a"}}
	c.conforms(suite{
		steps: append(append(fenceAndUnfence(guestPower), fenceAndUnfence(guestNetwork)...),
			step{guestHealth, driver.Observe, "healthy"}),
		truth: truth, wrong: fields{"uri": "qemu:///system?socket=/nowhere"},
	})
	assert.Equal(t, []string{"db"}, c.resources())

	overTLS := c.with(fields{"uri": "qemu://127.0.0.1/system", "ca": authority["cert"]})
	overTLS.method, overTLS.secrets = "mtls", client
	overTLS.conforms(suite{
		steps: fenceAndUnfence(guestNetwork), truth: truth, wrongSecrets: issue(t, dir, "stranger"),
		wrong: fields{"uri": "qemu://127.0.0.1:1/system"}, silent: fields{"uri": "qemu://" + blackHole + "/system"},
	})
	overSSH, strangers := startSSH(t, own, c.with(fields{"uri": "qemu+ssh://127.0.0.1/system?socket=" + host.Socket}))
	overSSH.conforms(suite{
		steps: fenceAndUnfence(guestNetwork), truth: truth, wrongSecrets: strangers,
		wrong:  fields{"uri": "qemu+ssh://127.0.0.1/system?socket=/nowhere"},
		silent: fields{"uri": "qemu+ssh://" + blackHole + "/system"},
	})

	checkLinks(c, virsh)
	checkWhatIsNotOff(c, virsh)
	checkMigration(c, host, labenv.StartLibvirt(t, own, "second"))
}

// startSSH runs OpenSSH's server, and returns a controller that it lets in, and a secret that it does not.
func startSSH(t *testing.T, ns *labenv.Namespace, c controller) (_ controller, strangers fields) {
	dir := labenv.Dir(t)
	for _, name := range []string{"host", "holdfast", "stranger"} {
		labenv.Output(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+name))
	}
	config := harness.WriteFile(t, dir, "sshd_config", fmt.Sprintf(
		"ListenAddress 127.0.0.1\nHostKey %s/host\nAuthorizedKeysFile %[1]s/holdfast.pub\nStrictModes no\n"+
			"PasswordAuthentication no\nUsePAM yes\nPidFile none\n", dir))
	harness.Background(t, ns.Command("unshare", "--mount", "sh", "-c",
		`mount -t tmpfs none /run && mkdir /run/sshd && exec "$0" -D -e -f "$1"`,
		labenv.Need(t, "sshd", "openssh-server"), config))
	c = c.with(fields{"host_key": "127.0.0.1 " + read(t, dir+"/host.pub")})
	c.method, c.auth, c.secrets = "ssh-key", fields{"username": "root"}, fields{"key": read(t, dir+"/holdfast")}
	harness.Eventually(t, "sshd answers", func() bool { _, err := c.validate(); return err == nil })
	_, err := c.with(fields{"host_key": read(t, dir+"/stranger.pub")}).validate()
	assert.ErrorContains(t, err, "has another key than host_key")
	return c, fields{"key": read(t, dir+"/stranger")}
}

func checkLinks(c controller, virsh func(string) string) {
	t := c.t
	c.do(guestNetwork, driver.Fence)
	before := virsh("domid db")
	c.do(guestRestart, driver.Recover)
	assert.NotEqual(t, before, virsh("domid db"))
	assert.Equal(t, "fenced", c.sees(guestNetwork), "the fence outlasts the guest")
	virsh("domif-setlink db 52:54:00:00:00:02 up --config")
	assert.Equal(t, "unfenced", c.sees(guestNetwork), "its next start would have a link")
	c.do(bind("network", driver.RoleFence, "db", `{"keep_down": "52:54:00:00:00:02"}`), driver.Unfence)
	assert.Equal(t, "52:54:00:00:00:01 up", virsh("domif-getlink db 52:54:00:00:00:01"))
	assert.Equal(t, "52:54:00:00:00:02 down", virsh("domif-getlink db 52:54:00:00:00:02"))
}

func checkWhatIsNotOff(c controller, virsh func(string) string) {
	t := c.t
	for _, command := range []string{"suspend db", "managedsave db", "save db " + labenv.Dir(t) + "/image"} {
		virsh("autostart db --disable; " + command)
		assert.Equal(t, "unfenced", c.sees(guestPower), command)
		assert.Equal(t, "unhealthy", c.sees(guestHealth), command)
		c.do(guestPower, driver.Fence)
		assert.Equal(t, "fenced", c.sees(guestPower), command)
		assert.Empty(t, virsh("list --all --name --with-managed-save"))
		c.do(guestPower, driver.Unfence)
	}
	virsh("destroy db")
	assert.Equal(t, "unknown", c.sees(guestPower), "its autostart would start it with the host")
	c.do(guestPower, driver.Fence)
	assert.Equal(t, "fenced", c.sees(guestPower))
	c.do(guestPower, driver.Unfence)

	virsh("create " + labenv.GuestFile(t, "fleeting"))
	fleeting := bind("power", driver.RoleFence, "fleeting", "")
	assert.Contains(t, c.do(fleeting, driver.Observe).Obstacle, "virsh define")
	_, err := c.try(fleeting, driver.Fence)
	assert.ErrorContains(t, err, "transient")
	virsh("destroy fleeting")
	assert.Equal(t, "unknown", c.sees(fleeting), "missing is not fenced")
}

func checkMigration(c controller, from, to *labenv.Libvirt) {
	t := c.t
	from.Virsh(t, "autostart db --disable; migrate --live db "+to.URI()+" tcp://"+ownAddress)
	require.Equal(t, "shut off", from.Virsh(t, "domstate db"))
	for _, step := range []step{
		{guestPower, driver.Observe, ""},
		{guestNetwork, driver.Observe, ""},
		{guestHealth, driver.Observe, ""},
		{guestPower, driver.Fence, ""},
		{guestPower, driver.Unfence, ""},
		{guestRestart, driver.Recover, ""},
	} {
		_, err := c.try(step.call, step.action)
		assert.ErrorContains(t, err, "has migrated to another host")
	}
	assert.Equal(t, "shut off", from.Virsh(t, "domstate db"), "no second copy was started")
	assert.Equal(t, "running", to.Virsh(t, "domstate db"))
}

func TestLabLibvirtSurvivesAPeerThatIsSomethingElse(t *testing.T) {
	for _, greeting := range []string{"SSH-2.0-OpenSSH\r\n", strings.Repeat("\x00", 64), ""} {
		socket := labenv.Dir(t) + "/socket"
		listener, err := net.Listen("unix", socket)
		require.NoError(t, err)
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				fmt.Fprint(conn, greeting)
				t.Cleanup(func() { _ = conn.Close() })
			}
		}()
		c := controller{t: t, Type: libvirt.Type, connection: fields{"uri": "qemu:///system?socket=" + socket}}
		call := guestPower
		call.TimeoutSeconds = 0.2
		_, err = c.try(call, driver.Observe)
		assert.ErrorIs(t, err, driver.ErrUnreachable)
	}
}
