package manifest

// APIVersion is that of Holdfast's own kinds.
const APIVersion = "holdfast/v1"

// Envelope is a document in Kubernetes' shape. Kinds use it as an Object or as a Namespaced.
type Envelope[Meta, Spec any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   Meta   `json:"metadata"`
	Spec       Spec   `json:"spec"`
	Status     any    `json:"status,omitempty"`
}

// IgnoredKeys implements KeyIgnorer.
func (Envelope[Meta, Spec]) IgnoredKeys() []string { return []string{"status"} }

// NameOnly is the metadata of a kind that has no namespaces and no labels.
type NameOnly struct {
	Name string `json:"name"`
}

// Object is a document whose metadata is a name alone.
type Object[Spec any] = Envelope[NameOnly, Spec]

// Labeled is metadata with labels, and no namespace.
type Labeled struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Namespaced is a document with a namespace, labels and annotations.
type Namespaced[Spec any] = Envelope[Metadata, Spec]

// NewObject returns a document of one of Holdfast's own kinds, with no status.
func NewObject[Spec any](kind, name string, spec Spec) *Object[Spec] {
	return &Object[Spec]{APIVersion: APIVersion, Kind: kind, Metadata: NameOnly{Name: name}, Spec: spec}
}
