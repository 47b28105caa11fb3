package ipam

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/netplan"
)

// TemplateSpec is an L2Template's.
type TemplateSpec struct {
	ClusterRef string `json:"clusterRef,omitempty"`
	// NICNames numbers the NICs by name, and NICPrefixes by the starts of their names.
	NICNames    []string      `json:"ifMapping,omitempty"`
	NICPrefixes []string      `json:"autoIfMappingPrio,omitempty"`
	Layout      []LayoutEntry `json:"l3Layout,omitempty"`
	Text        string        `json:"npTemplate"`
}

// LayoutEntry says which Subnet a name in a template stands for.
type LayoutEntry struct {
	SubnetName    string            `json:"subnetName"`
	Scope         string            `json:"scope,omitempty"`
	LabelSelector map[string]string `json:"labelSelector,omitempty"`
	SubnetPool    string            `json:"subnetPool,omitempty"`
}

const (
	scopeNamespace = "namespace"
	scopeGlobal    = "global"
	scopeCluster   = "cluster"
)

func (e LayoutEntry) namespace(t *template) string {
	if e.Scope == scopeGlobal {
		return manifest.DefaultNamespace
	}
	return t.Namespace
}

// blockName is the name of the Subnet that a pool cuts for the entry. Each cluster gets its own.
func (e LayoutEntry) blockName(t *template) string {
	if e.SubnetPool != "" && e.Scope == scopeCluster && t.cluster() != "" {
		return e.SubnetName + "-" + t.cluster()
	}
	return e.SubnetName
}

type template struct {
	Stored[TemplateSpec]
	parsed *netplan.Template
}

func (template) TableName() string { return TemplatesTable }

func (t *template) cluster() string { return cmp.Or(t.Stored.cluster(), t.Spec.ClusterRef) }

// isNamespaceDefault also knows the older way to say so, which is to name the cluster "default".
func (t *template) isNamespaceDefault() bool {
	return t.has(namespaceDefaultLabel) || cmp.Or(t.Labels[oldClusterLabel], t.Spec.ClusterRef) == "default"
}

// ref has the form of a host's l2TemplateRef.
func (t *template) ref() string {
	return fmt.Sprintf("%s/%d/%d/%s", t.ID, t.Generation, t.Version, t.UID)
}

func checkTemplate(in *incoming[TemplateSpec]) {
	spec := &in.body.Spec
	if strings.TrimSpace(spec.Text) == "" {
		in.Problem("spec.npTemplate", "is missing; give the netplan text to render")
	} else if _, err := netplan.Parse(spec.Text); err != nil {
		in.Problem("spec.npTemplate", "%v", err)
	}
	checkNICNames(in.Document, "spec.ifMapping", spec.NICNames)
	if len(few(in.Document, "spec.autoIfMappingPrio", spec.NICPrefixes)) > 0 && len(spec.NICNames) > 0 {
		in.Warn("spec.autoIfMappingPrio", "has no effect beside ifMapping; remove one of them")
	}
	for i := range few(in.Document, "spec.l3Layout", spec.Layout) {
		entry, path := &spec.Layout[i], fmt.Sprintf("spec.l3Layout[%d]", i)
		switch {
		case entry.SubnetName == "" || strings.Contains(entry.SubnetName, ":"):
			in.Problem(path+".subnetName", "must be the name, without a colon, by which the template asks for the Subnet")
		case slices.ContainsFunc(spec.Layout[:i], func(other LayoutEntry) bool { return other.SubnetName == entry.SubnetName }):
			in.Problem(path+".subnetName", "%s is in the list already; keep one", entry.SubnetName)
		case entry.SubnetPool != "" && !isName(entry.blockName(&template{Stored: Stored[TemplateSpec]{Labels: in.body.Metadata.Labels, Spec: *spec}})):
			in.Problem(path+".subnetName", "names a new Subnet, so it must be %s", nameRule)
		}
		if entry.Scope = strings.ToLower(entry.Scope); !slices.Contains([]string{"", scopeNamespace, scopeGlobal, scopeCluster}, entry.Scope) {
			in.Problem(path+".scope", "must be namespace, global or cluster")
		}
		if entry.SubnetPool != "" && len(entry.LabelSelector) > 0 {
			in.Problem(path+".subnetPool", "does not go with labelSelector; keep one")
		}
	}
}

func checkNICNames(document *manifest.Document, path string, names []string) {
	for i, name := range few(document, path, names) {
		if err := netplan.CheckName(name); err != nil {
			document.Problem(fmt.Sprintf("%s[%d]", path, i), "%v", err)
		} else if slices.Contains(names[:i], name) {
			document.Problem(fmt.Sprintf("%s[%d]", path, i), "%s is in the list already; keep one", name)
		}
	}
}

func (d *draft) stageTemplates(all []*incoming[TemplateSpec], force bool) (changes []catalog.Change) {
	for _, in := range all {
		t := d.template(in.id)
		if t == nil {
			t = &template{}
			d.templates = append(d.templates, t)
		}
		change := t.save(d.tx, &in.body, force)
		if change.Action != catalog.Unchanged {
			d.tx.Insert(t)
			d.layoutChanged(t.Namespace, false)
		}
		if force {
			var declined []string
			d.tx.Fail(d.tx.DB().Table(StatesTable).Where("template = ? AND declined != ''", t.ID).Pluck("id", &declined).Error)
			d.enqueueHosts(declined, true)
		}
		changes = append(append(changes, change), d.cutBlocks(in)...)
	}
	return changes
}

func (d *draft) deleteTemplate(ref catalog.Ref) (catalog.Change, error) {
	t := d.template(idOf(ref.Namespace, ref.Name))
	if t == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	d.tx.ReadGuard(hostsGuard)
	hosts, err := findNamed[hostRow](d.tx.Peek(), t.Namespace, "")
	if err != nil {
		return catalog.Change{}, err
	}
	users := keep(hosts, func(h *hostRow) bool {
		used, _ := d.templateFor(h)
		return used == t
	})
	if len(users) > 0 {
		return catalog.Change{}, fault.New(fault.Refused, "%s is in use by %s; give them another template first",
			ref, some(each(users, func(h *hostRow) string { return h.Name })))
	}
	d.tx.Delete(t)
	d.layoutChanged(t.Namespace, false)
	return t.deleted(ref)
}
