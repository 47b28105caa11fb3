package ipam

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
)

// Review is the changes that wait for approval, with like ones grouped.
type Review struct {
	// Hash covers every host and candidate in the review.
	Hash   string   `json:"hash"`
	Groups []*Group `json:"groups"`
}

// Group is hosts whose diffs differ only in their own names, MACs and addresses.
type Group struct {
	Hash  string   `json:"hash"`
	Hosts []string `json:"hosts"`
	// Diff and Risks are the first host's.
	Diff  string   `json:"diff"`
	Risks []string `json:"risks,omitempty"`
}

// Selection is a set of hosts, and the hash with which a review showed them.
type Selection struct {
	// Namespace is empty for all.
	Namespace string `json:"namespace,omitempty"`
	Selector  string `json:"selector,omitempty"`
	// Hash is the review's, or that of one of its groups.
	Hash string `json:"hash"`
}

// groupOffers sorts hosts' offers into groups, high-risk ones first and then the largest. It leaves their diffs empty.
func groupOffers(offers map[string]*offer) []*Group {
	byLikeness := map[string]*Group{}
	for _, id := range slices.Sorted(maps.Keys(offers)) {
		o := offers[id]
		if byLikeness[o.Likeness] == nil {
			byLikeness[o.Likeness] = &Group{Risks: o.Risks}
		}
		byLikeness[o.Likeness].Hosts = append(byLikeness[o.Likeness].Hosts, id)
	}
	groups := slices.AppendSeq([]*Group{}, maps.Values(byLikeness))
	for _, g := range groups {
		g.Hash = digestOf(fingerprint(g.Hosts, each(g.Hosts, func(id string) string { return offers[id].Basis })))
	}
	slices.SortFunc(groups, func(a, b *Group) int {
		return cmp.Or(min(len(b.Risks), 1)-min(len(a.Risks), 1), len(b.Hosts)-len(a.Hosts), cmp.Compare(a.Hosts[0], b.Hosts[0]))
	})
	return groups
}

func readReview(r store.Reader, namespace, selector string) (*Review, error) {
	ids, err := selectHosts(r, namespace, selector)
	if err != nil {
		return nil, err
	}
	var waiting []*stateRow
	err = r.DB().Select("id", "offer").Where("phase = ?", AwaitingApproval).
		Where("EXISTS (SELECT 1 FROM "+approval.Table+" a WHERE a.id = request AND a.state = ?)", approval.Pending).Find(&waiting).Error
	if err != nil {
		return nil, err
	}
	offers := map[string]*offer{}
	for _, state := range waiting {
		if _, selected := slices.BinarySearch(ids, state.ID); selected {
			offers[state.ID] = state.Offer
		}
	}
	review := &Review{Groups: groupOffers(offers)}
	review.Hash = digestOf(fingerprint(each(review.Groups, func(g *Group) string { return g.Hash })))
	if len(review.Groups) == 1 {
		review.Hash = review.Groups[0].Hash
	}
	firsts, err := readHosts(r, each(review.Groups, func(g *Group) string { return g.Hosts[0] }))
	hosts := indexBy(firsts, func(h *host) string { return h.ID })
	for _, g := range review.Groups {
		if h := hosts[g.Hosts[0]]; h != nil && h.offered() != nil {
			g.Diff = h.diffTo(h.offered())
		}
	}
	return review, err
}

// Review returns the changes that wait among the selected hosts of a namespace, or of all when that is "".
func (s *Service) Review(ctx context.Context, namespace, selector string) (review *Review, err error) {
	if err := identity.Require(ctx, identity.Viewer, "review hosts"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		review, err = readReview(r, namespace, selector)
		return err
	})
	return review, err
}

// reviewed returns the groups that a selection's hash stands for.
func (d *draft) reviewed(selection Selection) ([]*Group, error) {
	review, err := readReview(d.tx.Peek(), selection.Namespace, selection.Selector)
	if err != nil {
		return nil, err
	}
	if len(review.Groups) > 0 && strings.HasPrefix(review.Hash, selection.Hash) {
		return review.Groups, nil
	}
	if g := first(review.Groups, func(g *Group) bool { return strings.HasPrefix(g.Hash, selection.Hash) }); g != nil {
		return []*Group{g}, nil
	}
	return nil, fault.New(fault.Conflict,
		"no waiting change has the hash %s: its hosts or candidates have changed, or the selector differs; look again with `holdfast host review`",
		Short(selection.Hash))
}

func hostsIn(groups []*Group) (ids []string) {
	for _, g := range groups {
		ids = append(ids, g.Hosts...)
	}
	return ids
}

// FleetDecision is what an approval of many hosts did.
type FleetDecision struct {
	Items []*Decision `json:"items"`
	// Rollout is set if two or more of the hosts have agents.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// ApproveAll gives the caller's approval to every host of a review or of a group, or to none.
// If it is the last that they need, their agents apply the files at the pace given.
func (s *Service) ApproveAll(ctx context.Context, selection Selection, consent approval.Consent, pace Pace) (decided *FleetDecision, err error) {
	if err := cmp.Or(identity.Require(ctx, identity.Operator, "approve hosts' networks"), checkHash(selection.Hash), pace.check()); err != nil {
		return nil, err
	}
	err = s.update(ctx, func(d *draft) error {
		groups, err := d.reviewed(selection)
		if err != nil {
			return err
		}
		decided = &FleetDecision{}
		for _, h := range d.hosts(hostsIn(groups)) {
			decision, err := d.approve(h, consent)
			if err != nil {
				if public := fault.Public(err); public.Code != fault.Internal {
					return fault.New(public.Code, "IpamHost %s: %s", h.ID, public.Message)
				}
				return err
			}
			decided.Items = append(decided.Items, decision)
		}
		decided.Rollout = d.startRollout(groups, pace)
		return nil
	})
	return decided, err
}
