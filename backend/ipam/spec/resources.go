package spec

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/lists"
)

// The kinds as the catalog reads them.
var (
	Hosts     = newResource(KindHost, validateHost, "host", "hosts")
	Subnets   = newResource(KindSubnet, validateSubnet)
	Templates = newResource(KindTemplate, validateTemplate, "template", "templates")
	Pools     = newResource(KindPool, validatePool)
	IPaddrs   = newResource(KindIPaddr, validateIPaddr, "address", "addresses")
)

//go:embed fields
var fields embed.FS

func newResource[Spec any](
	kind string, validate func(*Incoming[Spec]), aliases ...string,
) *catalog.Resource[Document[Spec]] {
	return &catalog.Resource[Document[Spec]]{
		Kind: catalog.Kind{
			Names:  catalog.Names{Name: kind, Plural: strings.ToLower(kind) + "s", Aliases: aliases, Namespaced: true},
			Schema: manifest.SchemaOf(Document[Spec]{}, fieldHelp(kind)+fieldHelp("shared")),
		},
		APIVersion: APIVersion,
		Validate: func(in *Incoming[Spec]) {
			validateMetadata(in)
			validate(in)
		},
	}
}

func fieldHelp(name string) string {
	text, err := fields.ReadFile("fields/" + name + ".txt")
	if err != nil {
		panic(err) // the files are part of the program
	}
	return string(text)
}

func validateMetadata[Spec any](in *Incoming[Spec]) {
	metadata := &in.Body.Metadata
	metadata.Namespace = cmp.Or(metadata.Namespace, manifest.DefaultNamespace)
	switch {
	case metadata.Name == "":
		in.Problem("metadata.name", "is missing; give %s", NameRule)
	case !IsName(metadata.Name):
		in.Problem("metadata.name", "must be %s", NameRule)
	}
	if !manifest.IsDNSLabel(metadata.Namespace) {
		in.Problem("metadata.namespace", "must be %s", manifest.DNSLabelRule)
	}
}

// Batch holds the documents of one apply by kind, each checked by itself.
type Batch struct {
	Documents []*manifest.Document

	Pools     []*Incoming[Pool]
	Subnets   []*Incoming[Subnet]
	Templates []*Incoming[Template]
	Hosts     []*Incoming[Host]
	IPaddrs   []*Incoming[IPaddr]
}

// mostOfLayout bounds the Subnets, pools and templates of one apply, each of which is compared with all the others.
const mostOfLayout = 10_000

// ReadBatch decodes and validates the documents that are of these kinds.
func ReadBatch(documents []*manifest.Document) *Batch {
	layout := lists.Filter(documents, func(d *manifest.Document) bool {
		return d.Kind == KindSubnet || d.Kind == KindPool || d.Kind == KindTemplate
	})
	if len(layout) > mostOfLayout {
		layout[mostOfLayout].Problem("",
			"there are more than %d Subnets, SubnetPools and L2Templates; apply them in parts", mostOfLayout)
		return &Batch{Documents: documents}
	}
	return &Batch{
		Documents: documents,
		Pools:     Pools.Read(documents),
		Subnets:   Subnets.Read(documents),
		Templates: Templates.Read(documents),
		Hosts:     Hosts.Read(documents),
		IPaddrs:   IPaddrs.Read(documents),
	}
}

// Valid reports whether no problem has been found in any document so far.
func (b *Batch) Valid() bool {
	return !slices.ContainsFunc(b.Documents, func(d *manifest.Document) bool { return len(d.Problems) > 0 })
}
