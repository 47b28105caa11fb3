package catalog

import "strings"

// The subject of a held apply or delete is the list of its objects' keys. It is stored with the request, and nodes of
// every version compare it, so its form must stay. No key holds the separator, because no name holds a comma.
const keySeparator = ", "

// keyOf tells an object from all others: "Subnet default/lcm", or "ControlPlane default/main on node-1".
func keyOf(ref Ref) string {
	if ref.Node != "" {
		return ref.String() + " on " + ref.Node
	}
	return ref.String()
}

func subjectOf(changes []Change) string {
	keys := make([]string, len(changes))
	for i, change := range changes {
		keys[i] = keyOf(change.Ref)
	}
	return strings.Join(keys, keySeparator)
}

// objectSet holds the keys of some objects.
type objectSet map[string]bool

func objectSetOf(changes []Change) objectSet {
	set := objectSet{}
	for _, change := range changes {
		set[keyOf(change.Ref)] = true
	}
	return set
}

// overlaps reports whether a request's subject lists any of the objects.
func (s objectSet) overlaps(subject string) bool {
	for key := range strings.SplitSeq(subject, keySeparator) {
		if s[key] {
			return true
		}
	}
	return false
}

// refsOf reads a request's subject.
func refsOf(subject string) (refs []Ref) {
	for key := range strings.SplitSeq(subject, keySeparator) {
		var ref Ref
		ref.Kind, ref.Name, _ = strings.Cut(key, " ")
		ref.Name, ref.Node, _ = strings.Cut(ref.Name, " on ")
		if namespace, name, isNamespaced := strings.Cut(ref.Name, "/"); isNamespaced {
			ref.Namespace, ref.Name = namespace, name
		}
		refs = append(refs, ref)
	}
	return refs
}
