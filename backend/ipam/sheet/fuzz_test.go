package sheet

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/spec"
)

// FuzzSheet checks that a sheet with no problem has only hosts that an apply takes.
func FuzzSheet(f *testing.F) {
	f.Add(
		"host,nic,mac,primary,address,label:room\nweb-1,eno1,02:00:00:00:01:01,yes,10.0.3.9,é1\n" +
			"web-1,eno2,02:00:00:00:01:02,no,,é1\n")
	f.Add(
		"Server;Project;Port;HW addr;PXE;IPv4;IPv6;Labels;Label: a\n" +
			"Web;x;e0;0200.0000.0101;✓;10.0.0.1/8, 10.0.0.2;fd00::1;a=b c;b\n;;e0;2:0:0:0:1:1;;n/a\n")
	for _, name := range []string{"maas-machines.json", "netbox-addresses.csv", "netbox-prefixes.csv"} {
		export, err := os.ReadFile("../testdata/exports/" + name)
		require.NoError(f, err)
		f.Add(string(export))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := Read(manifest.File{Name: "hosts.csv", Content: []byte(text)}, "", nil)
		if len(s.problems) > 0 {
			require.NotEmpty(t, s.problems[0].Message)
			return
		}
		require.Positive(t, s.documents)
		for _, h := range s.hosts {
			content, err := json.Marshal(spec.NewDocument(spec.KindHost, h.id, h.labels, spec.Host{NICs: h.nics}))
			require.NoError(t, err)
			documents, problems := manifest.Read(manifest.File{Content: content})
			read := spec.ReadBatch(documents)
			require.Empty(t, append(problems, manifest.ProblemsOf(documents)...))
			require.Equal(t, h.id, spec.IDOf(read.Hosts[0]))
			require.ElementsMatch(t, h.nics, read.Hosts[0].Body.Spec.NICs)
		}
	})
}
