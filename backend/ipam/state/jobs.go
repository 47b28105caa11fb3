package state

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Job asks for hosts to be rendered. It is committed with the change that calls for it, so a restart loses none.
// An apply only ever adds jobs, so it does not conflict with the reconciler.
type Job struct {
	store.Row
	// A job names its hosts. Or else it means those of a namespace, or those that failed, or with neither of those
	// all hosts. The reconciler then splits it into jobs that name them.
	Hosts     []string `gorm:"serializer:json"`
	Namespace string
	Failed    bool
	// Reopen puts a candidate that was rejected or rolled back up for approval again.
	Reopen bool
	// Changed narrows the hosts of a namespace to those that depend on it. A cluster has it from format 2 on.
	Changed *LayoutChange `gorm:"serializer:json" store:"omitempty"`
}

// LayoutChange names the Subnets and templates that were saved or deleted.
type LayoutChange struct {
	Subnets   []string `json:"subnets,omitempty"`
	Templates []string `json:"templates,omitempty"`
	// Networks holds the Subnets' networks, and Routers their gateways and name servers, before and after.
	Networks []netip.Prefix `json:"networks,omitempty"`
	Routers  []netip.Addr   `json:"routers,omitempty"`
}

// largestChange is up to how many objects it is quicker to look for their hosts than to render all.
const largestChange = 200

// TableName implements store.Model.
func (Job) TableName() string { return JobsTable }

// HostIDs returns the job's hosts, whether or not they depend on what has changed.
// A host that has not been rendered yet is left out, as it has a job of its own.
func (j *Job) HostIDs(r store.Reader) ([]string, error) {
	if j.Hosts != nil {
		return j.Hosts, nil
	}
	query := Named(r.DB().Table(StatesTable), j.Namespace, "")
	if j.Failed {
		query = query.Where("phase = ?", wire.HostFailed)
	}
	var ids []string
	err := query.Order("id").Pluck("id", &ids).Error
	return ids, err
}

// hostsPerJob keeps the reconciler's entries small, so that a failover never waits long behind one.
const hostsPerJob = 100

// Jobs collects the jobs of one transaction. Its zero value is ready.
type Jobs struct{ queued []*Job }

// Queued returns the jobs so far.
func (js *Jobs) Queued() []*Job { return js.queued }

// AddHosts queues hosts by their ids.
func (js *Jobs) AddHosts(ids []string, reopen bool) {
	unique := slices.Compact(slices.Sorted(slices.Values(ids)))
	for chunk := range slices.Chunk(unique, hostsPerJob) {
		js.queued = append(js.queued, &Job{Hosts: chunk, Reopen: reopen})
	}
}

// AddNamespace queues the hosts of a namespace, or of all when that is "".
func (js *Jobs) AddNamespace(namespace string) { js.addOnce(&Job{Namespace: namespace}).Changed = nil }

// AddDependents is AddNamespace for only those hosts that depend on a change.
func (js *Jobs) AddDependents(namespace string, change LayoutChange) {
	job := js.addOnce(&Job{Namespace: namespace, Changed: &LayoutChange{}})
	all := job.Changed
	if all == nil {
		return
	}
	all.Subnets = append(all.Subnets, change.Subnets...)
	all.Templates = append(all.Templates, change.Templates...)
	all.Networks = append(all.Networks, change.Networks...)
	all.Routers = append(all.Routers, change.Routers...)
	if len(all.Subnets)+len(all.Templates) > largestChange {
		job.Changed = nil
	}
}

// AddFailed queues the hosts whose last render failed.
func (js *Jobs) AddFailed() { js.addOnce(&Job{Failed: true}) }

// addOnce returns the job that is queued for the same hosts, which may be this one.
func (js *Jobs) addOnce(job *Job) *Job {
	for _, other := range js.queued {
		if other.Hosts == nil && other.Namespace == job.Namespace && other.Failed == job.Failed {
			return other
		}
	}
	js.queued = append(js.queued, job)
	return job
}

// Flush writes the jobs, with ids that sort them after all earlier ones.
func (js *Jobs) Flush(tx *store.Tx) {
	batch := fmt.Sprintf("%020d %s", tx.Now.UnixNano(), rand.Text()[:8])
	for i, job := range js.queued {
		job.ID = fmt.Sprintf("%s %06d", batch, i)
		if !IsFormat2(tx) {
			job.Changed = nil
		}
		tx.Insert(job)
	}
	js.queued = nil
}

// NextJobs returns up to limit of the oldest jobs. It stops before one that does not name its hosts,
// or that names a host of an earlier one.
func NextJobs(r store.Reader, limit int) ([]*Job, error) {
	jobs, err := store.Find[Job](r, func(db *gorm.DB) *gorm.DB { return db.Order("id").Limit(limit) })
	seen := map[string]bool{}
	for i, job := range jobs {
		if job.Hosts == nil || slices.ContainsFunc(job.Hosts, func(id string) bool { return seen[id] }) {
			return jobs[:i], nil
		}
		for _, id := range job.Hosts {
			seen[id] = true
		}
	}
	return jobs, err
}

// TakeJob removes the oldest job and returns it. When there is none, it makes one of the hosts whose approval
// requests were closed. It returns nil if there is nothing to do.
func TakeJob(tx *store.Tx) (*Job, error) {
	jobs, err := store.Find[Job](tx, func(db *gorm.DB) *gorm.DB { return db.Order("id").Limit(1) })
	if err != nil {
		return nil, err
	}
	if len(jobs) > 0 {
		tx.Delete(jobs[0])
		return jobs[0], nil
	}
	const query = "SELECT s.id FROM " + StatesTable + " s LEFT JOIN " + approval.Table + " a ON a.id = s.request " +
		"WHERE s.phase = ? AND a.state IS NOT ? LIMIT ?"
	var closed []string
	err = tx.DB().Raw(query, wire.HostAwaitingApproval, approval.Pending, hostsPerJob).Scan(&closed).Error
	if err != nil || len(closed) == 0 {
		return nil, err
	}
	return &Job{Hosts: closed}, nil
}
