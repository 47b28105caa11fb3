package manifest

// APIVersion is that of Holdfast's own kinds.
const APIVersion = "holdfast/v1"

// Object is a document of one of Holdfast's own kinds, which have no namespaces.
type Object[Spec any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec   Spec `json:"spec"`
	Status any  `json:"status,omitempty"`
}

// IgnoredKeys implements KeyIgnorer.
func (Object[Spec]) IgnoredKeys() []string { return []string{"status"} }

// NewObject returns a document with no status.
func NewObject[Spec any](kind, name string, spec Spec) *Object[Spec] {
	o := &Object[Spec]{APIVersion: APIVersion, Kind: kind, Spec: spec}
	o.Metadata.Name = name
	return o
}

// Read decodes a document over what the object holds, and checks its version and name.
func (o *Object[Spec]) Read(d *Document) {
	d.Object = d.Kind + " " + d.Text("metadata.name")
	if d.Decode(o); d.Text("apiVersion") != APIVersion {
		d.Problem("apiVersion", "must be %s", APIVersion)
	}
	if !IsName(o.Metadata.Name) {
		d.Problem("metadata.name", "must be a name of letters, digits, dots, dashes and underscores")
	}
}
