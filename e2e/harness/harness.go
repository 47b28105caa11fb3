// Package harness runs the built binary as a user would: a node in one process, commands in others.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var binary string

// Main builds the binary, runs a package's tests, and exits. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "holdfast-e2e-")
	if err == nil {
		err = os.Chmod(dir, 0o755) // lab tests run the binary as another user
	}
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "holdfast")
	code := 1
	if err := Build(binary); err != nil {
		fmt.Fprintln(os.Stderr, "build holdfast:", err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir) // it is a temporary folder
	os.Exit(code)
}

// Build builds the program, with some more flags for the go command. It has the race detector if the test does.
func Build(to string, flags ...string) error {
	info, known := debug.ReadBuildInfo()
	if known && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	build := exec.Command("go", slices.Concat([]string{"build", "-o", to}, flags, []string{"./cmd/holdfast"})...)
	build.Dir = Root()
	build.Stderr = os.Stderr
	return build.Run()
}

// Binary returns the path of the program that Main built.
func Binary() string { return binary }

// Root returns a path below the repository's root.
func Root(path ...string) string {
	return filepath.Join(append([]string{moduleDir()}, path...)...)
}

// startDir is read before any test can change the working directory.
var startDir, _ = filepath.Abs(".")

// moduleDir asks the go command, because a build with -trimpath does not know where its source is.
var moduleDir = sync.OnceValue(func() string {
	out, err := exec.Command("go", "-C", startDir, "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Sprintf("cannot find the repository's root: %v", err))
	}
	return filepath.Dir(strings.TrimSpace(string(out)))
})

// Command returns the binary's command, after a prefix such as nsenter's. Its environment
// has none of the caller's Holdfast or Docker settings, and it runs outside the repository.
func Command(t testing.TB, prefix []string, args ...string) *exec.Cmd {
	return commandOf(t, slices.Concat(prefix, []string{binary}, args))
}

func commandOf(t testing.TB, words []string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = t.TempDir()
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "HOLDFAST_") && !strings.HasPrefix(variable, "DOCKER_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "XDG_DATA_HOME="+cmd.Dir, "XDG_CONFIG_HOME="+cmd.Dir, "BROWSER=true",
		"GORACE=atexit_sleep_ms=0", "DOCKER_HOST=unix://"+filepath.Join(os.TempDir(), "holdfast-no-engine.sock"))
	return cmd
}
