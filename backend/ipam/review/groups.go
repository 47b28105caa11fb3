package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// groupChanges sorts hosts' pending changes into groups, high-risk ones first and then the largest. It leaves their
// diffs empty.
func groupChanges(changes map[string]*state.PendingChange) []*wire.HostGroup {
	byKey := map[string]*wire.HostGroup{}
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		change := changes[id]
		if byKey[change.GroupingKey] == nil {
			byKey[change.GroupingKey] = &wire.HostGroup{Risks: change.Risks}
		}
		g := byKey[change.GroupingKey]
		g.Hosts = append(g.Hosts, id)
		g.Pace = cmp.Or(g.Pace, change.Pace)
	}
	groups := slices.AppendSeq([]*wire.HostGroup{}, maps.Values(byKey))
	for _, g := range groups {
		g.Hash = state.Digest(
			state.Fingerprint(g.Hosts, lists.Map(g.Hosts, func(id string) string { return changes[id].Basis })))
	}
	slices.SortFunc(groups, func(a, b *wire.HostGroup) int {
		riskyFirst := min(len(b.Risks), 1) - min(len(a.Risks), 1)
		largestFirst := len(b.Hosts) - len(a.Hosts)
		return cmp.Or(riskyFirst, largestFirst, cmp.Compare(a.Hosts[0], b.Hosts[0]))
	})
	return groups
}

// Read returns the changes that wait among the selected hosts of a namespace, or of all when that is "".
func Read(r store.Reader, namespace, selector string) (*wire.HostReview, error) {
	waiting, err := waitingHosts(r, namespace, selector)
	if err != nil {
		return nil, err
	}
	return reviewOf(r, waiting)
}

// waitingHosts reads of each status only the request and the change.
func waitingHosts(r store.Reader, namespace, selector string) ([]*state.Status, error) {
	ids, err := state.SelectHosts(r, namespace, selector)
	if err != nil {
		return nil, err
	}
	var waiting []*state.Status
	err = r.DB().Select("id", "offer", "request").Where("phase = ?", wire.HostAwaitingApproval).
		Where("EXISTS (SELECT 1 FROM "+approval.Table+" a WHERE a.id = request AND a.state = ?)", approval.Pending).
		Find(&waiting).Error
	return lists.Filter(waiting, func(status *state.Status) bool {
		_, selected := slices.BinarySearch(ids, status.ID)
		return selected
	}), err
}

func changesOf(waiting []*state.Status) map[string]*state.PendingChange {
	changes := map[string]*state.PendingChange{}
	for _, status := range waiting {
		changes[status.ID] = status.Pending
	}
	return changes
}

func reviewOf(r store.Reader, waiting []*state.Status) (*wire.HostReview, error) {
	review := &wire.HostReview{Groups: groupChanges(changesOf(waiting))}
	if err := addApprovals(r, review.Groups, waiting); err != nil {
		return nil, err
	}
	review.Hash = state.Digest(
		state.Fingerprint(lists.Map(review.Groups, func(g *wire.HostGroup) string { return g.Hash })))
	if len(review.Groups) == 1 {
		review.Hash = review.Groups[0].Hash
	}
	firsts, err := state.ReadHosts(r, lists.Map(review.Groups, func(g *wire.HostGroup) string { return g.Hosts[0] }))
	hosts := lists.Index(firsts, func(h *state.Host) string { return h.ID })
	for _, g := range review.Groups {
		h := hosts[g.Hosts[0]]
		if h != nil && h.PendingFile() != nil {
			g.Diff = h.DiffTo(h.PendingFile())
		}
	}
	return review, err
}

// addApprovals says how far each group has come, which is as far as the least approved of its hosts.
func addApprovals(r store.Reader, groups []*wire.HostGroup, waiting []*state.Status) error {
	begun, err := store.Find[approval.Request](r, func(db *gorm.DB) *gorm.DB {
		return db.Select("id", "version", "decisions").
			Where("kind = ? AND state = ? AND json_array_length(decisions) > 0", ApprovalKind, approval.Pending)
	})
	approvers := map[string][]string{}
	for _, request := range begun {
		approvers[request.ID] = request.Approvers()
	}
	statuses := lists.Index(waiting, func(status *state.Status) string { return status.ID })
	for _, g := range groups {
		requests := lists.Map(g.Hosts, func(id string) string { return statuses[id].Request })
		g.Approval = slices.MinFunc(requests, func(a, b string) int { return len(approvers[a]) - len(approvers[b]) })
		g.ApprovedBy = approvers[g.Approval]
	}
	return err
}

// Reviewed returns the groups that a selection's hash stands for, and the same in one part or more.
func Reviewed(r store.Reader, selection wire.HostSelection) (groups []*wire.HostGroup, parts []Part, _ error) {
	waiting, err := waitingHosts(r, selection.Namespace, selection.Selector)
	if err != nil {
		return nil, nil, err
	}
	review, err := reviewOf(r, waiting)
	if err != nil {
		return nil, nil, err
	}
	groups = review.Groups
	if !strings.HasPrefix(review.Hash, selection.Hash) {
		groups = lists.Filter(groups, func(g *wire.HostGroup) bool { return strings.HasPrefix(g.Hash, selection.Hash) })
		groups = groups[:min(1, len(groups))]
	}
	if len(groups) == 0 {
		return nil, nil, fault.New(fault.Conflict,
			"no waiting change has the hash %s: its hosts or candidates have changed, or the selector differs; "+
				"look again with `holdfast host review`",
			wire.ShortHash(selection.Hash))
	}
	return groups, partsOf(groups, changesOf(waiting)), nil
}
