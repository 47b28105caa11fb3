package ipam

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// The labels that have a meaning.
const (
	clusterLabel          = "cluster.sigs.k8s.io/cluster-name"
	oldClusterLabel       = "ipam/Cluster"
	clusterDefaultLabel   = "ipam/DefaultForCluster"
	namespaceDefaultLabel = "ipam/DefaultForNamespace"
	uidLabel              = "ipam/UID"
	hostUIDLabel          = "ipam/IpamHostID"
	macLabelPrefix        = "ipam/MAC-"
	serviceLabelPrefix    = "ipam/SVC-"
	managementLabel       = serviceLabelPrefix + "k8s-lcm"
	loadBalancerLabel     = serviceLabelPrefix + "LBhost"
)

// Document is an object in Kubernetes' shape.
type Document[Spec any] struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   manifest.Metadata `json:"metadata"`
	Spec       Spec              `json:"spec"`
	Status     any               `json:"status,omitempty"`
}

// IgnoredKeys implements manifest.KeyIgnorer.
func (Document[Spec]) IgnoredKeys() []string { return []string{"status"} }

// Stored is what the rows of all kinds of document share.
type Stored[Spec any] struct {
	store.Row
	Namespace, Name  string
	UID              string
	Generation       int64
	Created, Updated time.Time
	Labels           map[string]string `gorm:"serializer:json"`
	Annotations      map[string]string `gorm:"serializer:json"`
	Spec             Spec              `gorm:"serializer:json"`
}

// declared returns the document as its author last saved it, or nil for a row that is new.
func (o *Stored[Spec]) declared(kind string) *Document[Spec] {
	if o.ID == "" {
		return nil
	}
	metadata := manifest.Metadata{Name: o.Name, Namespace: o.Namespace, Labels: o.Labels, Annotations: o.Annotations}
	return &Document[Spec]{APIVersion: APIVersion, Kind: kind, Metadata: metadata, Spec: o.Spec}
}

// shown returns the document with all that the server adds.
func (o *Stored[Spec]) shown(kind string, status any) *Document[Spec] {
	d := o.declared(kind)
	d.Metadata.UID, d.Metadata.Generation, d.Metadata.CreationTimestamp = o.UID, o.Generation, o.Created.UTC().Truncate(time.Second)
	d.Metadata.ResourceVersion, d.Status = strconv.FormatUint(o.Version, 10), status
	return d
}

func (o *Stored[Spec]) has(label string) bool {
	_, ok := o.Labels[label]
	return ok
}

func (o *Stored[Spec]) cluster() string {
	return cmp.Or(o.Labels[clusterLabel], o.Labels[oldClusterLabel])
}

// save makes the row say what the document does. The caller puts it, unless it is unchanged.
func (o *Stored[Spec]) save(tx *store.Tx, d *Document[Spec], force bool) catalog.Change {
	before := o.declared(d.Kind)
	change := o.assume(tx, d, force)
	tx.Fail(describe(&change, before, d))
	return change
}

func describe[Spec any](change *catalog.Change, before, after *Document[Spec]) (err error) {
	if change.Action != catalog.Unchanged {
		change.Diff, err = manifest.Diff(before, after)
	}
	return err
}

// assume is save without the diff.
func (o *Stored[Spec]) assume(tx *store.Tx, d *Document[Spec], force bool) catalog.Change {
	change := catalog.Change{Ref: catalog.Ref{Kind: d.Kind, Namespace: d.Metadata.Namespace, Name: d.Metadata.Name}, Action: catalog.Updated}
	before := o.declared(d.Kind)
	switch {
	case before == nil:
		change.Action = catalog.Created
		o.ID, o.Namespace, o.Name = idOf(change.Namespace, change.Name), change.Namespace, change.Name
		o.UID, o.Created = uuid.NewString(), tx.Now
	case !force && manifest.Equal(before, d):
		change.Action = catalog.Unchanged
		return change
	}
	o.Labels, o.Annotations, o.Spec = d.Metadata.Labels, d.Metadata.Annotations, d.Spec
	o.Generation, o.Updated = o.Generation+1, tx.Now
	return change
}

// deleted is the outcome of deleting the row.
func (o *Stored[Spec]) deleted(ref catalog.Ref) (catalog.Change, error) {
	diff, err := manifest.Diff(o.declared(ref.Kind), nil)
	return catalog.Change{Ref: ref, Action: catalog.Deleted, Diff: diff}, err
}

func newDocument[Spec any](kind, id string, labels map[string]string, spec Spec) *Document[Spec] {
	ref := refOf(kind, id)
	metadata := manifest.Metadata{Name: ref.Name, Namespace: ref.Namespace, Labels: labels}
	return &Document[Spec]{APIVersion: APIVersion, Kind: kind, Metadata: metadata, Spec: spec}
}

// incoming is a document of an apply.
type incoming[Spec any] struct {
	*manifest.Document
	id   string
	body Document[Spec]
}

// decode reads the documents of a kind, and has check look at each and put it in its normal form.
func decode[Spec any](documents []*manifest.Document, kind string, check func(*incoming[Spec])) []*incoming[Spec] {
	var all []*incoming[Spec]
	seen := map[string]*manifest.Document{}
	for _, document := range documents {
		if document.Kind != kind {
			continue
		}
		in := &incoming[Spec]{Document: document}
		document.Decode(&in.body)
		metadata := &in.body.Metadata
		metadata.Namespace = cmp.Or(metadata.Namespace, manifest.DefaultNamespace)
		in.id = idOf(metadata.Namespace, metadata.Name)
		if in.body.APIVersion != APIVersion {
			in.Problem("apiVersion", "must be %s", APIVersion)
		}
		switch first := seen[in.id]; {
		case metadata.Name == "":
			in.Problem("metadata.name", "is missing; give %s", nameRule)
		case !isName(metadata.Name):
			in.Problem("metadata.name", "must be %s", nameRule)
		case first != nil:
			in.Problem("metadata.name", "is also declared at %s; keep one", first.Place("metadata.name"))
		}
		if !manifest.IsDNSLabel(metadata.Namespace) {
			in.Problem("metadata.namespace", "must be %s", manifest.DNSLabelRule)
		}
		check(in)
		all, seen[in.id] = append(all, in), document
	}
	return all
}

// mostPerHost bounds the lists that each render goes through, and whose items are compared with one another.
const mostPerHost = 256

// few returns a list to check item by item, or refuses it as too long and returns none.
func few[T any](document *manifest.Document, path string, items []T) []T {
	if len(items) > mostPerHost {
		document.Problem(path, "has %d items, and may have %d", len(items), mostPerHost)
		return nil
	}
	return items
}

const nameRule = "a name of at most 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end"

var namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

func isName(name string) bool { return len(name) <= 253 && namePattern.MatchString(name) }

func idOf(namespace, name string) string {
	return cmp.Or(namespace, manifest.DefaultNamespace) + "/" + name
}

func refOf(kind, id string) catalog.Ref {
	namespace, name, _ := strings.Cut(id, "/")
	return catalog.Ref{Kind: kind, Namespace: namespace, Name: name}
}

// Label is one of an object's labels.
type Label struct{ Key, Value string }

func labelList(labels map[string]string) []Label {
	list := make([]Label, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		list = append(list, Label{key, labels[key]})
	}
	return list
}
