package layout

import (
	"cmp"
	"fmt"

	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Template is an L2Template's document.
type Template struct {
	state.Stored[spec.Template]
	parsed *netplan.Template
}

// TableName implements store.Model.
func (Template) TableName() string { return state.TemplatesTable }

// Cluster returns the cluster that the template belongs to, or "".
func (t *Template) Cluster() string { return t.Spec.Cluster(t.Labels) }

// StatusRef names this version of the template, in the form of a host's status.l2TemplateRef.
func (t *Template) StatusRef() string {
	return fmt.Sprintf("%s/%d/%d/%s", t.ID, t.Generation, t.Version, t.UID)
}

// Parsed returns the template's text, which it parses only once.
func (t *Template) Parsed() (*netplan.Template, error) {
	if t.parsed != nil {
		return t.parsed, nil
	}
	parsed, err := netplan.Parse(t.Spec.Text)
	t.parsed = parsed
	return parsed, err
}

// isNamespaceDefault also knows the older way to say so, which is to name the cluster "default".
func (t *Template) isNamespaceDefault() bool {
	return t.HasLabel(spec.NamespaceDefaultLabel) || cmp.Or(t.Labels[spec.OldClusterLabel], t.Spec.ClusterRef) == "default"
}

// TemplateFor returns a host's template. It is nil for a host that brings its own text and has no other.
func (l *Layout) TemplateFor(h *state.HostRow) (*Template, error) {
	selector := h.Spec.TemplateSelector
	if selector.Name != "" {
		id := spec.ID(h.Namespace, selector.Name)
		if t := l.Template(id); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("there is no L2Template %s; apply it, or correct l2TemplateSelector.name", id)
	}
	inNamespace := lists.Filter(l.Templates, func(t *Template) bool { return t.Namespace == h.Namespace })
	if selector.Label == "" {
		return defaultTemplate(h, inNamespace)
	}
	matches := withLabel(inNamespace, selector.Label)
	if len(matches) == 0 {
		return nil, fmt.Errorf("no L2Template in %s has the label %s; label one, or correct l2TemplateSelector.label",
			h.Namespace, selector.Label)
	}
	return only(matches, "have the label "+selector.Label)
}

// defaultTemplate returns the template of a host that selects none.
func defaultTemplate(h *state.HostRow, inNamespace []*Template) (*Template, error) {
	cluster := h.Cluster()
	ofCluster := lists.Filter(inNamespace, func(t *Template) bool { return cluster != "" && t.Cluster() == cluster })
	clusterDefaults := withLabel(ofCluster, spec.ClusterDefaultLabel)
	namespaceDefaults := lists.Filter(inNamespace, (*Template).isNamespaceDefault)
	switch {
	case len(clusterDefaults) > 0:
		return only(clusterDefaults, "are the default for the cluster "+cluster)
	case len(ofCluster) == 1:
		return ofCluster[0], nil
	case len(namespaceDefaults) > 0:
		return only(namespaceDefaults, "are the default for the namespace")
	case h.Spec.TemplateOverride != "":
		return nil, nil
	case len(ofCluster) > 0:
		return only(ofCluster, "belong to the cluster "+cluster+", and none has the label "+spec.ClusterDefaultLabel)
	}
	return nil, fmt.Errorf("no L2Template applies; name one in l2TemplateSelector, or give one in %s the label %s",
		h.Namespace, spec.NamespaceDefaultLabel)
}

func withLabel(templates []*Template, key string) []*Template {
	return lists.Filter(templates, func(t *Template) bool { return t.HasLabel(key) })
}

func only(templates []*Template, trait string) (*Template, error) {
	if len(templates) == 1 {
		return templates[0], nil
	}
	names := lists.Map(templates, func(t *Template) string { return t.Name })
	return nil, fmt.Errorf("the L2Templates %s %s; make it one, or set l2TemplateSelector.name", lists.Brief(names), trait)
}
