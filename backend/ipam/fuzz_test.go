package ipam

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

// FuzzDocuments checks that what an apply accepts is in its normal form: printed and applied again, it is no change.
func FuzzDocuments(f *testing.F) {
	export, err := os.ReadFile(filepath.Join("testdata", "mirantis-export.yaml"))
	require.NoError(f, err)
	for _, seed := range []string{
		string(export), lcm,
		hostDocument("h", 1, `l2TemplateSelector: "label:a", netconfigUpdateMode: MANUAL, ifMappingOverride: [eno2]`),
		templateDocument(byDefault, "l3Layout: [{subnetName: a, scope: Global, subnetPool: p}]", 1500, "0:a"),
		document(spec.KindPool, "p", "cidr: 10.0.0.0/8, blockSize: /24, gatewayPolicy: First"),
		document(spec.KindIPaddr, "i", `subnetRef: a, mac: "vi:1", wantedAddress: "FD00::1"`),
	} {
		f.Add(seed)
	}
	// normal returns the documents as they would be stored, or nil if any has a problem.
	normal := func(t *testing.T, text string) []string {
		documents, problems := manifest.Read(manifest.File{Content: []byte(text)})
		b := spec.ReadBatch(documents)
		if len(problems) > 0 || !b.Valid() {
			return nil
		}
		return slices.Concat(printed(t, b.Pools), printed(t, b.Subnets), printed(t, b.Templates), printed(t, b.Hosts),
			printed(t, b.IPaddrs))
	}
	f.Fuzz(func(t *testing.T, text string) {
		first := normal(t, text)
		if len(first) > 0 {
			require.Equal(t, first, normal(t, strings.Join(first, "---\n")))
		}
	})
}

func printed[Spec any](t *testing.T, all []*spec.Incoming[Spec]) []string {
	return lists.Map(all, func(in *spec.Incoming[Spec]) string {
		text, err := manifest.YAML(in.Body)
		require.NoError(t, err)
		return text
	})
}
