// Package spec holds the documents that describe hosts and addresses, and the checks that each must pass by itself.
// It reads no stored state.
package spec

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

// APIVersion is that of every kind here.
const APIVersion = "ipam.mirantis.com/v1alpha1"

// The kinds.
const (
	KindHost     = "IpamHost"
	KindSubnet   = "Subnet"
	KindPool     = "SubnetPool"
	KindTemplate = "L2Template"
	KindIPaddr   = "IPaddr"
)

// The labels that have a meaning.
const (
	ClusterLabel          = "cluster.sigs.k8s.io/cluster-name"
	OldClusterLabel       = "ipam/Cluster"
	ClusterDefaultLabel   = "ipam/DefaultForCluster"
	NamespaceDefaultLabel = "ipam/DefaultForNamespace"
	UIDLabel              = "ipam/UID"
	HostUIDLabel          = "ipam/IpamHostID"
	MACLabelPrefix        = "ipam/MAC-"
	ServiceLabelPrefix    = "ipam/SVC-"
	ManagementLabel       = ServiceLabelPrefix + "k8s-lcm"
	LoadBalancerLabel     = ServiceLabelPrefix + "LBhost"
	// SourceLabel is on an IPaddr that Holdfast made by itself, and LeftByLabel on one that outlives a deleted host.
	SourceLabel = "ipam/Source"
	LeftByLabel = "ipam/LeftBy"
)

// The values of SourceLabel.
const (
	SourceAdopted  = "adopted"
	SourceImported = "imported"
)

// The annotations that have a meaning.
const (
	DescriptionAnnotation = "description"
	// SucceedsAnnotation lists, with spaces between, the Subnets whose addresses a Subnet has taken over.
	SucceedsAnnotation = "ipam/Succeeds"
	// SharedWithAnnotation lists the namespaces, or has a * for all, whose teams may use a Subnet or a SubnetPool.
	SharedWithAnnotation = "ipam/SharedWith"
)

// Document is an object of one of the kinds.
type Document[Spec any] = manifest.Namespaced[Spec]

// Incoming is a document of an apply, with the means to report a problem in it.
type Incoming[Spec any] = catalog.Incoming[Document[Spec]]

// NewDocument returns a document for the object with an id.
func NewDocument[Spec any](kind, id string, labels map[string]string, spec Spec) *Document[Spec] {
	ref := Ref(kind, id)
	metadata := manifest.Metadata{Name: ref.Name, Namespace: ref.Namespace, Labels: labels}
	return &Document[Spec]{APIVersion: APIVersion, Kind: kind, Metadata: metadata, Spec: spec}
}

// ID returns an object's id, which is "namespace/name".
func ID(namespace, name string) string {
	return cmp.Or(namespace, manifest.DefaultNamespace) + "/" + name
}

// IDOf returns the id of the object that a document declares.
func IDOf[Spec any](in *Incoming[Spec]) string { return ID(in.Ref.Namespace, in.Ref.Name) }

// Ref splits an id.
func Ref(kind, id string) catalog.Ref {
	namespace, name, _ := strings.Cut(id, "/")
	return catalog.Ref{Kind: kind, Namespace: namespace, Name: name}
}

// NameRule describes what IsName takes, for a message.
const NameRule = "a name of at most 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end"

var namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

// IsName reports whether an object may have a name.
func IsName(name string) bool { return len(name) <= 253 && namePattern.MatchString(name) }

// ClusterOf returns the cluster that labels name, or "".
func ClusterOf(labels map[string]string) string {
	return cmp.Or(labels[ClusterLabel], labels[OldClusterLabel])
}

// SortedLabels lists labels by key.
func SortedLabels(labels map[string]string) []wire.Label {
	sorted := make([]wire.Label, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		sorted = append(sorted, wire.Label{Key: key, Value: labels[key]})
	}
	return sorted
}

// MostPerHost bounds the lists that each render goes through, and whose items are compared with one another.
const MostPerHost = 256

// bounded returns a list to check item by item, or refuses it as too long and returns none.
func bounded[T any](document *manifest.Document, path string, items []T) []T {
	if len(items) > MostPerHost {
		document.Problem(path, "has %d items, and may have %d", len(items), MostPerHost)
		return nil
	}
	return items
}

// TargetOf returns what one must be an operator of to change the object with an id.
func TargetOf(id string) identity.Target { return identity.Namespace(Ref("", id).Namespace) }
