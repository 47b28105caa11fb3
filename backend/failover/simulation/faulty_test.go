package simulation

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func engineFolder(t *testing.T) string {
	folder, err := filepath.Abs("../engine")
	require.NoError(t, err)
	return folder
}

// faultyEngine is the tests of a package, built with changed sources of the engine.
type faultyEngine string

// buildFaulty takes the package's folder, and the changed sources by file name.
func buildFaulty(t *testing.T, folder string, sources map[string]string) faultyEngine {
	dir, replacements := t.TempDir(), map[string]string{}
	for name, source := range sources {
		replacements[filepath.Join(engineFolder(t), name)] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	require.NoError(t, err)
	overlayFile, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "faulty.test")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))
	build := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", program, folder)
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return faultyEngine(program)
}

// run reports whether the tests pass with a fault. Fault 0 is none.
func (e faultyEngine) run(ctx context.Context, fault int, flags ...string) (passed bool, output string) {
	cmd := exec.CommandContext(ctx, string(e), flags...)
	cmd.Env = append(os.Environ(), "ENGINE_FAULT="+strconv.Itoa(fault), "GOMAXPROCS=1", "GOGC=400")
	printed, err := cmd.CombinedOutput()
	return err == nil, string(printed)
}
