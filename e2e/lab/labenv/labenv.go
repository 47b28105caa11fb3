// Package labenv gives tests real things to run against: network namespaces, Docker engines and
// images. It needs Linux and root. Nothing that it makes is joined to the machine's own network,
// and all of it is gone when the test ends.
package labenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a lab test waits for a condition, and Tick how often it looks.
const (
	Patience = time.Minute
	Tick     = 25 * time.Millisecond
)

// Need returns the path of a program, or fails the test and names the package that holds it.
func Need(t testing.TB, program, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatalf("this test needs %s; install the package %s", program, debianPackage)
	}
	return path
}

// Dir returns a temporary folder that any user may enter, with a path short enough for sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lab")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

// Build compiles a main package of this module, such as holdfast/cmd/holdfast, into a static
// program, and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	program := filepath.Join(Dir(t), filepath.Base(pkg))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	Output(t, build)
	return program
}

// Output runs a command that must succeed, and returns its standard output, trimmed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}
