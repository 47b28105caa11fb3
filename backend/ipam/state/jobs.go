package state

import (
	"crypto/rand"
	"fmt"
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
}

// TableName implements store.Model.
func (Job) TableName() string { return JobsTable }

// HostIDs returns the job's hosts. A host that has not been rendered yet is left out, as it has a job of its own.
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
func (js *Jobs) AddNamespace(namespace string) { js.addOnce(&Job{Namespace: namespace}) }

// AddFailed queues the hosts whose last render failed.
func (js *Jobs) AddFailed() { js.addOnce(&Job{Failed: true}) }

func (js *Jobs) addOnce(job *Job) {
	same := func(other *Job) bool {
		return other.Hosts == nil && other.Namespace == job.Namespace && other.Failed == job.Failed
	}
	if !slices.ContainsFunc(js.queued, same) {
		js.queued = append(js.queued, job)
	}
}

// Flush writes the jobs, with ids that sort them after all earlier ones.
func (js *Jobs) Flush(tx *store.Tx) {
	batch := fmt.Sprintf("%020d %s", tx.Now.UnixNano(), rand.Text()[:8])
	for i, job := range js.queued {
		job.ID = fmt.Sprintf("%s %06d", batch, i)
		tx.Insert(job)
	}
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
