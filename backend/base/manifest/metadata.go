package manifest

import (
	"regexp"
	"time"
)

// DefaultNamespace is the namespace of a document that names none.
const DefaultNamespace = "default"

// Metadata is the metadata of a document in Kubernetes' shape.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`

	UID               string    `json:"uid,omitempty"`
	ResourceVersion   string    `json:"resourceVersion,omitempty"`
	Generation        int64     `json:"generation,omitempty"`
	CreationTimestamp time.Time `json:"creationTimestamp,omitzero"`
}

// IgnoredKeys lists what a server sets, whether Holdfast or Kubernetes.
func (Metadata) IgnoredKeys() []string {
	return []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields",
		"finalizers", "ownerReferences", "deletionTimestamp", "deletionGracePeriodSeconds",
	}
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// DNSLabelRule describes what IsDNSLabel accepts, for messages.
const DNSLabelRule = "at most 63 lower-case letters, digits and dashes, with no dash at either end"

// IsDNSLabel reports whether name is a label by RFC 1123.
func IsDNSLabel(name string) bool { return dnsLabel.MatchString(name) }

var plainName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)

// IsName reports whether name can be that of a node, a site, a plan or a controller.
func IsName(name string) bool { return plainName.MatchString(name) }
