package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/netplan"
)

// Template is the spec of an L2Template.
type Template struct {
	ClusterRef string `json:"clusterRef,omitempty"`
	// NICNames numbers the NICs by name, and NICPrefixes by the starts of their names.
	NICNames    []string      `json:"ifMapping,omitempty"`
	NICPrefixes []string      `json:"autoIfMappingPrio,omitempty"`
	Layout      []LayoutEntry `json:"l3Layout,omitempty"`
	Text        string        `json:"npTemplate"`
}

// TemplateTextPath is where a document has its Text.
const TemplateTextPath = "spec.npTemplate"

// Cluster returns the cluster of a template with these labels, or "".
func (t Template) Cluster(labels map[string]string) string {
	return cmp.Or(ClusterOf(labels), t.ClusterRef)
}

// LayoutEntry says which Subnet a name in a template stands for.
type LayoutEntry struct {
	SubnetName    string            `json:"subnetName"`
	Scope         string            `json:"scope,omitempty"`
	LabelSelector map[string]string `json:"labelSelector,omitempty"`
	SubnetPool    string            `json:"subnetPool,omitempty"`
}

// The scopes of a LayoutEntry.
const (
	ScopeNamespace = "namespace"
	ScopeGlobal    = "global"
	ScopeCluster   = "cluster"
)

// Namespace returns the namespace of the entry's Subnets.
func (e LayoutEntry) Namespace(ofTemplate string) string {
	if e.Scope == ScopeGlobal {
		return manifest.DefaultNamespace
	}
	return ofTemplate
}

// BlockName is the name of the Subnet that a pool cuts for the entry. Each cluster gets its own.
func (e LayoutEntry) BlockName(cluster string) string {
	if e.SubnetPool != "" && e.Scope == ScopeCluster && cluster != "" {
		return e.SubnetName + "-" + cluster
	}
	return e.SubnetName
}

func validateTemplate(in *Incoming[Template]) {
	template := &in.Body.Spec
	if strings.TrimSpace(template.Text) == "" {
		in.Problem(TemplateTextPath, "is missing; give the netplan text to render")
	} else if _, err := netplan.Parse(template.Text); err != nil {
		in.Problem(TemplateTextPath, "%v", err)
	}
	checkNICNames(in.Document, "spec.ifMapping", template.NICNames)
	prefixes := bounded(in.Document, "spec.autoIfMappingPrio", template.NICPrefixes)
	if len(prefixes) > 0 && len(template.NICNames) > 0 {
		in.Warn("spec.autoIfMappingPrio", "has no effect beside ifMapping; remove one of them")
	}
	for i := range bounded(in.Document, "spec.l3Layout", template.Layout) {
		validateLayoutEntry(in, i)
	}
}

func validateLayoutEntry(in *Incoming[Template], i int) {
	template := &in.Body.Spec
	entry := &template.Layout[i]
	path := fmt.Sprintf("spec.l3Layout[%d]", i)
	sameName := func(other LayoutEntry) bool { return other.SubnetName == entry.SubnetName }
	switch {
	case entry.SubnetName == "" || strings.Contains(entry.SubnetName, ":"):
		in.Problem(path+".subnetName", "must be the name, without a colon, by which the template asks for the Subnet")
	case slices.ContainsFunc(template.Layout[:i], sameName):
		in.Problem(path+".subnetName", "%s is in the list already; keep one", entry.SubnetName)
	case entry.SubnetPool != "" && !IsName(entry.BlockName(template.Cluster(in.Body.Metadata.Labels))):
		in.Problem(path+".subnetName", "names a new Subnet, so it must be %s", NameRule)
	}
	entry.Scope = strings.ToLower(entry.Scope)
	if !slices.Contains([]string{"", ScopeNamespace, ScopeGlobal, ScopeCluster}, entry.Scope) {
		in.Problem(path+".scope", "must be namespace, global or cluster")
	}
	if entry.SubnetPool != "" && len(entry.LabelSelector) > 0 {
		in.Problem(path+".subnetPool", "does not go with labelSelector; keep one")
	}
}
