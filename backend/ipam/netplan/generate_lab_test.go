//go:build lab

package netplan

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const generator = "/usr/libexec/netplan/generate"

// generate gives content to the real netplan, which touches no interface.
func generate(t *testing.T, content string) error {
	require.FileExists(t, generator, "install the package netplan.io")
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(root+"/etc/netplan", 0o700))
	require.NoError(t, os.WriteFile(root+"/etc/netplan/60-test.yaml", []byte(content), 0o600))
	if output, err := exec.CommandContext(t.Context(), generator, "--root-dir", root).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s\n%s", err, output, content)
	}
	return nil
}

func TestLabNetplanTakesWhatWeTake(t *testing.T) {
	require.NoError(t, generate(t, testdata(t, "bonded.yaml")))
	datadriven.RunTest(t, "testdata/mistakes.txt", func(t *testing.T, d *datadriven.TestData) string {
		if file, err := render(d.Input); err == nil {
			assert.NoError(t, generate(t, file.Content))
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
			assert.NoError(t, generate(t, file.Content), path)
		} else {
			assert.Regexp(t, "not supported|it is empty", err.Error(), path)
		}
	}
}

// samples returns values in flow style that between them use every key of s,
// each with every probe that it accepts.
func samples(s *shape) []string {
	var found []string
	if s.scalar != nil {
		for _, probe := range probes(s.scalar) {
			found = append(found, `"`+probe+`"`)
		}
	}
	if s.item != nil {
		found = append(found, "[]")
		for _, item := range samples(s.item) {
			found = append(found, "["+item+"]")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if key == "openvswitch" {
			continue // the generator wants Open vSwitch installed
		}
		for _, child := range samples(s.keys[key]) {
			found = append(found, "{"+key+": "+child+"}")
		}
	}
	if s.anyValue != nil {
		for _, child := range samples(s.anyValue) {
			found = append(found, `{"`+probes(s.anyKey)[0]+`": `+child+"}")
		}
	}
	return found
}

func probes(rule scalarRule) []string {
	candidates := []string{"eno2", "10.9.0.1", "10.9.0.7/24", "::5", "0c:c4:7a:1e:a9:5c", "true", "0", "1500", "4294967295"}
	if _, _, err := rule("?"); err != nil {
		if _, choices, listed := strings.Cut(err.Error(), "use one of "); listed {
			candidates = append(candidates, strings.Split(choices, ", ")...)
		}
	}
	return slices.DeleteFunc(candidates, func(text string) bool {
		_, _, err := rule(text)
		return err != nil
	})
}

func TestLabNetplanKnowsEveryKeyAndValueOfTheSchema(t *testing.T) {
	const eno2 = "ethernets: {eno2: {}}\n"
	for _, tc := range []struct {
		frame string
		keys  keys
	}{
		{"ethernets: {eno1: {%s}}", commonKeys},
		{"ethernets: {eno1: {renderer: NetworkManager, %s}}", commonKeys},
		{"ethernets: {eno2: {}, eno1: {%s}}", ethernetKeys},
		{"ethernets: {eno1: {match: {name: eth0}, virtual-function-count: 2, %s}}", ethernetKeys},
		{"ethernets: {eno1: {routes: [{to: 10.7.0.0/16, %s}]}}", routes.item.keys},
		{"ethernets: {eno1: {routes: [{to: 10.7.0.0/16, via: 10.9.0.1, on-link: true, %s}]}}", routes.item.keys},
		{"ethernets: {eno1: {routing-policy: [{to: 10.7.0.0/16, %s}]}}", routingPolicy.item.keys},
		{eno2 + "bonds: {bond0: {interfaces: [eno2], %s}}", bondKeys},
		{eno2 + "bridges: {br0: {interfaces: [eno2], %s}}", bridgeKeys},
		{eno2 + "vlans: {v5: {link: eno2, %s}}", vlanKeys},
		{eno2 + "vlans: {v5: {link: eno2, id: 5, %s}}", vlanKeys},
		{eno2 + "vrfs: {blue: {table: 5, %s}}", vrfKeys},
		{eno2 + "vrfs: {blue: {table: 5, routing-policy: [{from: 10.7.0.0/16}], %s}}", vrfKeys},
		{eno2 + "tunnels: {vx5: {mode: vxlan, id: 5, %s}}", tunnelKeys},
		{eno2 + "tunnels: {gre1: {mode: gre, local: 10.9.0.5, remote: 10.9.0.6, %s}}", tunnelKeys},
		{"tunnels: {t1: {local: 10.9.0.5, remote: 10.9.0.6, %s}}", tunnelKeys},
		{"tunnels: {t1: {local: 'fd09::5', remote: 'fd09::6', %s}}", tunnelKeys},
	} {
		accepted := 0
		for _, sample := range samples(object(tc.keys)) {
			if file, err := render(fmt.Sprintf(tc.frame, sample[1:len(sample)-1])); err == nil {
				accepted++
				assert.NoError(t, generate(t, file.Content))
			}
		}
		assert.Positive(t, accepted, tc.frame)
	}
}
