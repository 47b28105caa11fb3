package spec

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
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
			Target: func(ref catalog.Ref) identity.Target { return identity.Namespace(ref.Namespace) },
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

// Built validates a document that Holdfast has built, as an apply would. Its problems point at a line of the source.
func Built[Spec any](
	resource *catalog.Resource[Document[Spec]], source *manifest.Source, line int, body *Document[Spec],
) *Incoming[Spec] {
	ref := catalog.Ref{Kind: body.Kind, Namespace: body.Metadata.Namespace, Name: body.Metadata.Name}
	in := &Incoming[Spec]{Document: source.Document(ref.Kind, ref.String(), line), Ref: ref, Body: *body}
	resource.Validate(in)
	return in
}

// Batch holds the documents of one apply by kind, each checked by itself.
type Batch struct {
	Documents []*manifest.Document

	Pools     []*Incoming[Pool]
	Subnets   []*Incoming[Subnet]
	Templates []*Incoming[Template]
	Hosts     []*Incoming[Host]
	IPaddrs   []*Incoming[IPaddr]
	// Replaced holds the ids of the IPaddrs that those of a spreadsheet take the place of.
	Replaced []string
}

// MostOfLayout bounds the Subnets, pools and templates of one apply, each of which is compared with all the others.
const MostOfLayout = 10_000

// ReadBatch decodes and validates the documents that are of these kinds.
func ReadBatch(documents []*manifest.Document) *Batch {
	layout := lists.Filter(documents, func(d *manifest.Document) bool {
		return d.Kind == KindSubnet || d.Kind == KindPool || d.Kind == KindTemplate
	})
	if len(layout) > MostOfLayout {
		layout[MostOfLayout].Problem("",
			"there are more than %d Subnets, SubnetPools and L2Templates; apply them in parts", MostOfLayout)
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
