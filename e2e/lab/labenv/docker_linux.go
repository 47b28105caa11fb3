package labenv

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// User is a user other than root who may use a lab engine, and ImageUser the one that its images
// run as. Neither needs an account.
const (
	User      = 4242
	ImageUser = 10000
)

// Docker is a real Docker engine inside a namespace, with a socket and data of its own.
type Docker struct {
	Host string // the socket, as --docker-host takes it

	ns     *Namespace
	dir    string
	daemon *harness.Process
}

// NewDocker prepares an engine and does not start it.
func NewDocker(t testing.TB, ns *Namespace) *Docker {
	t.Helper()
	Need(t, "dockerd", "docker.io")
	Need(t, "docker", "docker.io")
	Need(t, "iptables", "iptables")
	dir := Dir(t)
	// An empty file keeps the machine's own daemon.json out of it.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "daemon.json"), []byte("{}"), 0o600))
	t.Cleanup(func() { unmountBelow(t, dir) })
	return &Docker{Host: "unix://" + filepath.Join(dir, "docker.sock"), ns: ns, dir: dir}
}

// StartDocker starts an engine that runs until the test ends.
func StartDocker(t testing.TB, ns *Namespace) *Docker {
	t.Helper()
	d := NewDocker(t, ns)
	d.Start(t)
	return d
}

// Start starts the engine, with the images and containers that it had, and waits until it answers.
func (d *Docker) Start(t testing.TB) {
	t.Helper()
	d.daemon = harness.Background(t, d.ns.Command("dockerd",
		"--host", d.Host,
		"--group", strconv.Itoa(User),
		"--config-file", filepath.Join(d.dir, "daemon.json"),
		"--data-root", filepath.Join(d.dir, "data"),
		"--exec-root", filepath.Join(d.dir, "exec"),
		"--pidfile", filepath.Join(d.dir, "pid"),
		// Where the machine runs a containerd, every engine shares it.
		"--containerd-namespace", d.ns.Name,
		"--containerd-plugins-namespace", d.ns.Name+"-plugins",
	))
	require.Eventually(t, func() bool {
		return d.Command("version").Run() == nil
	}, Patience, 4*Tick, "dockerd did not start")
}

// Stop stops the engine, which stops its containers.
func (d *Docker) Stop() { d.daemon.Stop() }

// Command returns a docker command for this engine.
func (d *Docker) Command(args ...string) *exec.Cmd {
	return exec.Command("docker", append([]string{"--config", d.dir, "--host", d.Host}, args...)...)
}

// Run runs a docker command that must succeed, and returns what it printed.
func (d *Docker) Run(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, d.Command(args...))
}

// Import makes an image that holds one static program, also as sh, and runs it as ImageUser with args.
// That user may write in /home/runner.
func (d *Docker) Import(t testing.TB, image, program string, args ...string) {
	t.Helper()
	content, err := os.ReadFile(program)
	require.NoError(t, err)
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "program", Mode: 0o755, Size: int64(len(content))}))
	_, err = writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "bin/sh", Typeflag: tar.TypeSymlink, Linkname: "/program"}))
	require.NoError(t,
		writer.WriteHeader(&tar.Header{Name: "home/runner", Typeflag: tar.TypeDir, Mode: 0o755, Uid: ImageUser}))
	require.NoError(t, writer.Close())
	entrypoint, err := json.Marshal(append([]string{"/program"}, args...))
	require.NoError(t, err)

	cmd := d.Command("import", "--change", "USER "+strconv.Itoa(ImageUser), "--change",
		"ENTRYPOINT "+string(entrypoint), "-", image)
	cmd.Stdin = &archive
	Output(t, cmd)
}

// unmountBelow undoes the mounts that an engine leaves behind.
func unmountBelow(t testing.TB, dir string) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	require.NoError(t, err)
	for line := range strings.Lines(string(mounts)) {
		if point := strings.Fields(line)[1]; strings.HasPrefix(point, dir+"/") {
			_ = syscall.Unmount(point, syscall.MNT_DETACH) // it may have gone with its parent
		}
	}
}
