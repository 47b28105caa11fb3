package ipam

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
)

// jobRow asks for hosts to be rendered. It is committed with the change that calls for it, so a
// restart loses none; and it is only ever added, so an apply does not conflict with the reconciler.
type jobRow struct {
	store.Row
	// A job names its hosts. Or it means those of a namespace, or those that failed,
	// or with neither all of them; the reconciler then splits it into jobs that name them.
	Hosts     []string `gorm:"serializer:json"`
	Namespace string
	Failed    bool
	// Reopen offers a candidate again that was rejected or rolled back.
	Reopen bool
}

func (jobRow) TableName() string { return jobsTable }

// hostsPerJob keeps the reconciler's entries small, so that a failover never waits long behind one.
const hostsPerJob = 100

func (d *draft) enqueue(job *jobRow) {
	same := func(other *jobRow) bool {
		return other.Hosts == nil && other.Namespace == job.Namespace && other.Failed == job.Failed
	}
	if job.Hosts != nil || !slices.ContainsFunc(d.jobs, same) {
		d.jobs = append(d.jobs, job)
	}
}

func (d *draft) enqueueHosts(ids []string, reopen bool) {
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), hostsPerJob) {
		d.enqueue(&jobRow{Hosts: chunk, Reopen: reopen})
	}
}

// layoutChanged queues the hosts that can see a namespace's objects. Any host can use a Subnet of the default one.
func (d *draft) layoutChanged(namespace string, isSubnet bool) {
	d.tx.BumpGuard(layoutGuard)
	if isSubnet && namespace == manifest.DefaultNamespace {
		namespace = ""
	}
	d.enqueue(&jobRow{Namespace: namespace})
}

func (d *draft) flushJobs() {
	batch := fmt.Sprintf("%020d %s", d.tx.Now.UnixNano(), rand.Text()[:8])
	for i, job := range d.jobs {
		job.ID = fmt.Sprintf("%s %06d", batch, i)
		d.tx.Insert(job)
	}
}

// hostsOf returns the ids of a job's hosts. One that has not been rendered yet has a job of its own.
func hostsOf(r store.Reader, job *jobRow) (ids []string, err error) {
	if job.Hosts != nil {
		return job.Hosts, nil
	}
	query := named(r.DB().Table(StatesTable), job.Namespace, "")
	if job.Failed {
		query = query.Where("phase = ?", Failed)
	}
	return ids, query.Order("id").Pluck("id", &ids).Error
}

// runOnLeader registers a pass that is woken by changes to the tables.
func (s *Service) runOnLeader(name string, pass func(context.Context) (reconcile.Result, error), tables ...string) {
	task := s.config.Queue.RegisterTask(name, s.config.IsLeader, pass)
	s.store.Watch(func(store.Change) { task.Wake() }, tables...)
}

// renderQueued does the oldest job. Deleting that wakes it for the next.
func (s *Service) renderQueued(ctx context.Context) (reconcile.Result, error) {
	if s.courtesy.due(s.store.SinceUrgency()) {
		return reconcile.After(store.UrgentStep / 2), nil
	}
	return reconcile.Done, s.store.Update(ctx, func(tx *store.Tx) error {
		job, err := nextJob(tx)
		if err != nil || job == nil {
			return err
		}
		return s.within(ctx, tx, func(d *draft) error { return d.do(job) })
	})
}

// nextJob takes the oldest job. When there is none, it makes one of the hosts whose requests were closed.
func nextJob(tx *store.Tx) (*jobRow, error) {
	jobs, err := store.Find[jobRow](tx, func(db *gorm.DB) *gorm.DB { return db.Order("id").Limit(1) })
	if len(jobs) > 0 {
		tx.Delete(jobs[0])
		return jobs[0], nil
	}
	var closed []string
	if err == nil {
		err = tx.DB().Raw("SELECT s.id FROM "+StatesTable+" s LEFT JOIN "+approval.Table+" a ON a.id = s.request "+
			"WHERE s.phase = ? AND a.state IS NOT ? LIMIT ?", AwaitingApproval, approval.Pending, hostsPerJob).Scan(&closed).Error
	}
	if len(closed) == 0 {
		return nil, err
	}
	return &jobRow{Hosts: closed}, nil
}

func (d *draft) do(job *jobRow) error {
	if job.Hosts == nil {
		ids, err := hostsOf(d.tx, job)
		d.enqueueHosts(ids, false)
		return err
	}
	hosts := d.hosts(job.Hosts)
	if job.Reopen {
		d.reopen(hosts)
	}
	d.settle(hosts)
	return nil
}

func (d *draft) reopen(hosts []*host) {
	for _, h := range hosts {
		d.noteVerdict(h)
		h.state.Declined, h.state.DeclinedAs = "", ""
	}
}
