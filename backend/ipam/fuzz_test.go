package ipam

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
)

// FuzzSheet checks that a sheet with no problem has only hosts that an apply takes.
func FuzzSheet(f *testing.F) {
	f.Add(cleanSheet)
	f.Add("Server;Project;Port;HW addr;PXE;IPv4;IPv6;Labels;Label: a\nWeb;x;e0;0200.0000.0101;✓;10.0.0.1/8, 10.0.0.2;fd00::1;a=b c;b\n;;e0;2:0:0:0:1:1;;n/a\n")
	f.Fuzz(func(t *testing.T, text string) {
		s := readSheet(manifest.File{Name: "hosts.csv", Content: []byte(text)}, "")
		if len(s.problems) > 0 {
			require.NotEmpty(t, s.problems[0].Message)
			return
		}
		require.NotEmpty(t, s.hosts)
		for _, h := range s.hosts {
			content, err := json.Marshal(newDocument(kindHost, h.id, h.labels, HostSpec{NICs: h.nics}))
			require.NoError(t, err)
			documents, problems := manifest.Read(manifest.File{Content: content})
			read := readBatch(documents)
			require.Empty(t, append(problems, manifest.ProblemsOf(documents)...))
			require.Equal(t, h.id, read.hosts[0].id)
			require.ElementsMatch(t, h.nics, read.hosts[0].body.Spec.NICs)
		}
	})
}

// FuzzDocuments checks that what an apply accepts is in its normal form: printed and applied again, it is no change.
func FuzzDocuments(f *testing.F) {
	export, err := os.ReadFile(filepath.Join("testdata", "mirantis-export.yaml"))
	require.NoError(f, err)
	for _, seed := range []string{
		string(export), lcm, hostDocument("h", 1, `l2TemplateSelector: "label:a", netconfigUpdateMode: MANUAL, ifMappingOverride: [eno2]`),
		templateDocument(byDefault, "l3Layout: [{subnetName: a, scope: Global, subnetPool: p}]", 1500, "0:a"),
		document(kindPool, "p", "cidr: 10.0.0.0/8, blockSize: /24, gatewayPolicy: First"), document(kindIPaddr, "i", `subnetRef: a, mac: "vi:1", wantedAddress: "FD00::1"`),
	} {
		f.Add(seed)
	}
	// normal returns the documents as they would be stored, or nil if any has a problem.
	normal := func(t *testing.T, text string) []string {
		documents, problems := manifest.Read(manifest.File{Content: []byte(text)})
		b := readBatch(documents)
		if len(problems) > 0 || !b.valid() {
			return nil
		}
		return slices.Concat(printed(t, b.pools), printed(t, b.subnets), printed(t, b.templates), printed(t, b.hosts), printed(t, b.ipaddrs))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first := normal(t, text); len(first) > 0 {
			require.Equal(t, first, normal(t, strings.Join(first, "---\n")))
		}
	})
}

func printed[Spec any](t *testing.T, all []*incoming[Spec]) []string {
	return each(all, func(in *incoming[Spec]) string {
		text, err := manifest.YAML(in.body)
		require.NoError(t, err)
		return text
	})
}
