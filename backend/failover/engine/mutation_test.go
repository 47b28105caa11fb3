package engine_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestTheSimulationCatchesFaults builds the engine with one safeguard taken out, and expects the simulation to notice.
func TestTheSimulationCatchesFaults(t *testing.T) {
	for name, m := range map[string]struct{ file, safeguard, without, violation string }{
		"fence verification": {
			"act.go", "	case seen == nil:\n		return false\n", "	case seen == nil:\n		return false\n	case action == driver.Fence:\n		return true\n", "active together",
		},
		"the epoch check": {
			"call.go", "	call := m.flying[id]\n", "	call := m.flying[id]\n	if true {\n		return true\n	}\n", "was confirmed",
		},
		"the self-fence wait": {
			"deadman.go", "s.Status.Epoch}, wait) {", "s.Status.Epoch}, 0) {", "active together",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, err := os.ReadFile(m.file)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.safeguard))
			mutant, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			replacements, _ := json.Marshal(map[string]map[string]string{"Replace": {m.file: mutant}})
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.safeguard, m.without, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))

			output, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSimulation$", ".").CombinedOutput()
			require.Error(t, err, "the simulation passed")
			require.Contains(t, string(output), m.violation)
			require.Contains(t, string(output), "make simulate SEED=")
		})
	}
}
