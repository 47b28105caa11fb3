package view

import (
	"context"
	"slices"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

var progressPhases = map[wire.HostPhase]catalog.Phase{
	wire.HostRendering: catalog.Reconciling, wire.HostAwaitingApproval: catalog.AwaitingApproval,
	wire.HostFailed: catalog.Failed, wire.HostReverted: catalog.Failed,
	wire.HostReady: catalog.Ready, wire.HostRejected: catalog.Ready, wire.HostRolledBack: catalog.Ready,
	wire.HostApplying: catalog.Ready, wire.HostScheduled: catalog.Ready,
}

// Progress reports on objects that were applied. It also reports on the hosts of the Subnets, templates and
// IPaddrs, if they need attention.
func Progress(ctx context.Context, st *store.Store, refs []catalog.Ref) (all []catalog.Progress, err error) {
	err = st.View(ctx, func(r store.Reader) error {
		jobs, err := store.Select[state.Job](r, nil)
		if err != nil {
			return err
		}
		all = waitingFor(jobs, refs)
		if len(all) == 0 {
			all, err = outcomeOf(r, refs)
		}
		return err
	})
	return all, err
}

// waitingFor reports on the objects while a job may still concern one of them, and is otherwise empty.
func waitingFor(jobs []*state.Job, refs []catalog.Ref) []catalog.Progress {
	queued, unsplit := map[string]bool{}, false
	for _, job := range jobs {
		unsplit = unsplit || job.Hosts == nil
		for _, id := range job.Hosts {
			queued[id] = true
		}
	}
	all := lists.Map(refs, func(ref catalog.Ref) catalog.Progress {
		if ref.Kind != spec.KindHost && len(jobs) > 0 || unsplit || queued[spec.ID(ref.Namespace, ref.Name)] {
			return catalog.Progress{Ref: ref, Phase: catalog.Reconciling}
		}
		return catalog.Progress{Ref: ref, Phase: catalog.Ready}
	})
	return lists.Filter(all, func(p catalog.Progress) bool { return p.Phase == catalog.Reconciling })
}

func outcomeOf(r store.Reader, refs []catalog.Ref) ([]catalog.Progress, error) {
	ids, err := notableHosts(r, refs)
	if err != nil {
		return nil, err
	}
	all := make([]catalog.Progress, len(refs))
	place := map[catalog.Ref]int{}
	pinned := []string{}
	for i, ref := range refs {
		all[i] = catalog.Progress{Ref: ref, Phase: catalog.Ready}
		place[spec.Ref(ref.Kind, spec.ID(ref.Namespace, ref.Name))] = i
		if ref.Kind == spec.KindIPaddr && len(ids) > 0 {
			pinned = append(pinned, spec.ID(ref.Namespace, ref.Name))
		}
	}
	pins, err := state.FindIn[state.IPaddr](r, "id", pinned)
	if err != nil {
		return nil, err
	}
	targets := lists.Index(pins, func(row *state.IPaddr) string { return row.Target })
	applied := func(kind, id string) bool {
		_, ok := place[spec.Ref(kind, id)]
		return ok
	}
	err = state.EachHost(r, ids, func(h *state.Host) {
		progress := catalog.Progress{Ref: h.Ref(), Phase: progressPhases[h.Status.Phase], Message: h.Message()}
		if h.Status.Phase == wire.HostReady {
			progress.Message = "warning: " + lists.Brief(h.Status.Warnings)
		}
		switch {
		case applied(spec.KindHost, h.ID):
			all[place[progress.Ref]] = progress
		case applied(spec.KindTemplate, h.Status.Template),
			slices.ContainsFunc(h.Status.Subnets, func(id string) bool { return applied(spec.KindSubnet, id) }),
			slices.ContainsFunc(h.Targets(), func(target string) bool { return targets[target] != nil }):
			all = append(all, progress)
		}
	})
	return all, err
}

// fewRefs is up to where hosts are looked up one by one, rather than found in the whole fleet.
const fewRefs = 500

// notableHosts returns the ids of the hosts that need attention, among those that the objects may concern.
func notableHosts(r store.Reader, refs []catalog.Ref) (ids []string, err error) {
	query := r.DB().Table(state.StatesTable).Where("phase != ? OR warnings IS NOT NULL", wire.HostReady)
	hosts := lists.Filter(refs, func(ref catalog.Ref) bool { return ref.Kind == spec.KindHost })
	if len(hosts) == len(refs) && len(hosts) <= fewRefs {
		idOf := func(ref catalog.Ref) string { return spec.ID(ref.Namespace, ref.Name) }
		query = query.Where("id IN ?", lists.Map(hosts, idOf))
	}
	err = query.Order("id").Pluck("id", &ids).Error
	return ids, err
}
