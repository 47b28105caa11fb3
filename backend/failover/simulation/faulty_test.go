package simulation

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// faultSwitch is added to the engine, so that one build holds every fault, and a variable turns one on.
const faultSwitch = `package engine

import (
	"os"
	"strconv"
)

var fault, _ = strconv.Atoi(os.Getenv("ENGINE_FAULT"))

func forced[T any](number int, is, faulty T) T {
	if fault == number {
		return faulty
	}
	return is
}
`

func engineFolder(t *testing.T) string {
	folder, err := filepath.Abs("../engine")
	require.NoError(t, err)
	return folder
}

// faultyEngine is these tests, built with changed sources of the engine.
type faultyEngine string

// buildFaulty takes the changed sources by file name.
func buildFaulty(t *testing.T, sources map[string]string) faultyEngine {
	dir, replacements := t.TempDir(), map[string]string{}
	sources["fault_switch.go"] = faultSwitch
	for name, source := range sources {
		replacements[filepath.Join(engineFolder(t), name)] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	require.NoError(t, err)
	overlayFile, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "faulty.test")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))
	output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", program).CombinedOutput()
	require.NoError(t, err, string(output))
	return faultyEngine(program)
}

// run reports whether the tests pass with a fault. Fault 0 is none. A run that never ends has failed.
func (e faultyEngine) run(ctx context.Context, fault int, flags ...string) (passed bool, output string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(e), flags...)
	cmd.Env = append(os.Environ(), "ENGINE_FAULT="+strconv.Itoa(fault), "GOMAXPROCS=1", "GOGC=400")
	printed, err := cmd.CombinedOutput()
	return err == nil, string(printed)
}
