//go:build lab

package netplan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ipam/netplantest"
)

func TestLabNetplanTakesWhatWeTake(t *testing.T) {
	require.NoError(t, netplantest.Generate(t, testdata(t, "bonded.yaml")))
	datadriven.RunTest(t, "testdata/mistakes.txt", func(t *testing.T, d *datadriven.TestData) string {
		if file, err := render(d.Input); err == nil {
			assert.NoError(t, netplantest.Generate(t, file.Content))
		}
		return d.Expected
	})
}

func TestLabWeTakeNetplansExamples(t *testing.T) {
	paths, err := filepath.Glob("/usr/share/doc/netplan/examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths, "install the package netplan.io with its documentation")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		if file, err := render(string(text)); err == nil {
			assert.NoError(t, netplantest.Generate(t, file.Content), path)
		} else {
			// That example shows keys, and has an address on a bridge's port.
			assert.Equal(t, "openvswitch.yaml", filepath.Base(path), err)
		}
	}
}
