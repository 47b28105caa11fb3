package ipam

import (
	"context"
	"slices"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

var progressPhases = map[Phase]catalog.Phase{
	Rendering: catalog.Reconciling, AwaitingApproval: catalog.AwaitingApproval, Failed: catalog.Failed, Reverted: catalog.Failed,
	Ready: catalog.Ready, Rejected: catalog.Ready, RolledBack: catalog.Ready, Applying: catalog.Ready, Scheduled: catalog.Ready,
}

// Progress also reports on the hosts of the Subnets, templates and IPaddrs, if they need attention.
func (a applier) Progress(ctx context.Context, refs []catalog.Ref) (all []catalog.Progress, err error) {
	err = a.store.View(ctx, func(r store.Reader) error {
		jobs, err := store.Select[jobRow](r, nil)
		if err != nil {
			return err
		}
		if all = waitingFor(jobs, refs); len(all) == 0 {
			all, err = outcomeOf(r, refs)
		}
		return err
	})
	return all, err
}

// waitingFor reports on the objects while a job may still concern one of them, and is otherwise empty.
func waitingFor(jobs []*jobRow, refs []catalog.Ref) []catalog.Progress {
	queued, unsplit := map[string]bool{}, false
	for _, job := range jobs {
		unsplit = unsplit || job.Hosts == nil
		for _, id := range job.Hosts {
			queued[id] = true
		}
	}
	all := each(refs, func(ref catalog.Ref) catalog.Progress {
		if ref.Kind != kindHost && len(jobs) > 0 || unsplit || queued[idOf(ref.Namespace, ref.Name)] {
			return catalog.Progress{Ref: ref, Phase: catalog.Reconciling}
		}
		return catalog.Progress{Ref: ref, Phase: catalog.Ready}
	})
	return keep(all, func(p catalog.Progress) bool { return p.Phase == catalog.Reconciling })
}

func outcomeOf(r store.Reader, refs []catalog.Ref) ([]catalog.Progress, error) {
	var ids []string
	if err := r.DB().Table(StatesTable).Where("phase != ? OR warnings IS NOT NULL", Ready).Order("id").Pluck("id", &ids).Error; err != nil {
		return nil, err
	}
	notable, err := readHosts(r, ids)
	if err != nil {
		return nil, err
	}
	all, place, pinned := make([]catalog.Progress, len(refs)), map[catalog.Ref]int{}, []string{}
	for i, ref := range refs {
		all[i], place[refOf(ref.Kind, idOf(ref.Namespace, ref.Name))] = catalog.Progress{Ref: ref, Phase: catalog.Ready}, i
		if ref.Kind == kindIPaddr && len(notable) > 0 {
			pinned = append(pinned, idOf(ref.Namespace, ref.Name))
		}
	}
	pins, err := findIn[ipaddrRow](r, "id", pinned)
	targets := indexBy(pins, func(row *ipaddrRow) string { return row.Target })
	applied := func(kind, id string) bool {
		_, ok := place[refOf(kind, id)]
		return ok
	}
	for _, h := range notable {
		progress := catalog.Progress{Ref: refOf(kindHost, h.ID), Phase: progressPhases[h.state.Phase], Message: h.message()}
		if h.state.Phase == Ready {
			progress.Message = "warning: " + some(h.state.Warnings)
		}
		switch {
		case applied(kindHost, h.ID):
			all[place[progress.Ref]] = progress
		case applied(kindTemplate, h.state.Template),
			slices.ContainsFunc(h.state.Subnets, func(id string) bool { return applied(kindSubnet, id) }),
			slices.ContainsFunc(targetsOf(h.hostRow), func(target string) bool { return targets[target] != nil }):
			all = append(all, progress)
		}
	}
	return all, err
}
