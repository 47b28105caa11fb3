package ipam

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// reconciler has the leader's passes. Each pass has one worker, and the fields below belong to one pass each.
type reconciler struct {
	store        *store.Store
	transactions *transactions
	limiter      *admission.Limiter
	roles        func(context.Context) (review.ActiveRoles, error)

	lastRender time.Time
	// followedRoles is the fingerprint of the active roles that followRoles last acted on.
	followedRoles string
}

// longestRenderDelay bounds how long renders give way to a failover.
const longestRenderDelay = 500 * time.Millisecond

// renderQueued does the oldest job. Deleting that job wakes the pass for the next.
func (r *reconciler) renderQueued(ctx context.Context) (reconcile.Result, error) {
	// Renders give way while a plan moves, because each of its commits would wait behind a batch of hosts.
	if r.limiter.IsPlanMoving() && time.Since(r.lastRender) < longestRenderDelay {
		return reconcile.After(admission.PlanStep / 2), nil
	}
	r.lastRender = time.Now()
	rendered, err := r.renderRun(ctx)
	if err != nil && !errors.Is(err, store.ErrStale) || rendered && err == nil {
		return reconcile.Done, err
	}
	return reconcile.Done, r.store.Update(ctx, func(tx *store.Tx) error {
		job, err := state.TakeJob(tx)
		if err != nil || job == nil {
			return err
		}
		return r.transactions.join(ctx, tx, func(t *transaction) error { return doJob(t, job) })
	})
}

// jobsPerRun bounds what a run holds, and how long it reads one moment of the state.
const jobsPerRun = 16

// renderRun does several jobs, if as many wait. It renders each while the one before is being committed.
func (r *reconciler) renderRun(ctx context.Context) (rendered bool, _ error) {
	jobs, err := state.NextJobs(r.store.Reader(ctx), jobsPerRun)
	if len(jobs) < 2 {
		return false, err
	}
	return true, r.store.UpdateInSteps(ctx, store.Steps{
		Passing: []string{
			state.JobsTable, state.HostsTable, state.StatesTable, state.RevisionsTable, state.AddressesTable,
			state.GapsTable, approval.Table,
		},
		Step: func(tx *store.Tx, _ *store.Step) (more bool, err error) {
			job := jobs[0]
			jobs = jobs[1:]
			if !tx.Unchanged(job) {
				return false, store.ErrStale
			}
			tx.Delete(job)
			err = r.transactions.join(ctx, tx, func(t *transaction) error {
				t.hosts.Forget()
				return doJob(t, job)
			})
			return len(jobs) > 0 && !r.limiter.IsPlanMoving(), err
		},
	})
}

// doJob renders a job's hosts, or splits a job that does not name them into jobs that do.
func doJob(t *transaction, job *state.Job) error {
	if job.Hosts == nil {
		ids, err := t.layout.HostsOf(t.tx.Peek(), job)
		t.jobs.AddHosts(ids, false)
		return err
	}
	hosts := t.hosts.Load(job.Hosts)
	if job.Reopen {
		t.requests.Reopen(hosts)
	}
	t.files.Refresh(hosts)
	return nil
}

// advanceRollouts takes each rollout's next step. Each change that it makes wakes the pass again.
func (r *reconciler) advanceRollouts(ctx context.Context) (reconcile.Result, error) {
	open, err := rollout.Open(r.store.Reader(ctx))
	if err != nil {
		return reconcile.Done, err
	}
	var deadlines []time.Time
	for _, id := range open {
		var deadline time.Time
		err := r.transactions.update(ctx, func(t *transaction) (err error) {
			deadline, err = t.rollouts.Advance(id)
			return err
		})
		if err != nil {
			return reconcile.Done, err
		}
		if !deadline.IsZero() {
			deadlines = append(deadlines, deadline)
		}
	}
	if len(deadlines) == 0 {
		return reconcile.Done, nil
	}
	soonest := slices.MinFunc(deadlines, time.Time.Compare)
	return reconcile.After(max(time.Until(soonest), time.Millisecond)), nil
}

// followRoles renews the requests of hosts whose active roles have changed, so that they show the risks of today.
func (r *reconciler) followRoles(ctx context.Context) (reconcile.Result, error) {
	roles, err := r.roles(ctx)
	fingerprint := state.Fingerprint(roles)
	if err != nil || fingerprint == r.followedRoles {
		return reconcile.Done, err
	}
	// A host is concerned if it has a role now, by its id or its name, or had one when its request was opened.
	const concerned = `id IN ? OR substr(id, instr(id, '/') + 1) IN ? OR instr(offer, '"duties"')`
	names := slices.Collect(maps.Keys(roles))
	err = r.transactions.update(ctx, func(t *transaction) error {
		var ids []string
		err := t.tx.DB().Table(state.StatesTable).
			Where("phase = ? AND ("+concerned+")", wire.HostAwaitingApproval, names, names).Pluck("id", &ids).Error
		if err != nil {
			return err
		}
		t.files.Refresh(t.hosts.Load(ids))
		return nil
	})
	if err != nil {
		return reconcile.Done, err
	}
	r.followedRoles = fingerprint
	return reconcile.Done, nil
}
