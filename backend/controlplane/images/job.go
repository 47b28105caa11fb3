package images

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// JobsTable holds this node's jobs. Its watchers hear of each one's end.
const JobsTable = "image_jobs"

// jobsKept bounds the jobs that have ended, and those that have not.
const jobsKept = 100

// Job is a pull or a load as the node stores it. Its columns are the fields of the answer.
type Job wire.ImageJob

// TableName names the table for GORM.
func (Job) TableName() string { return JobsTable }

// StartPull begins to pull an image. No registry means Docker Hub, or the host in the image's name.
func (s *Service) StartPull(ctx context.Context, image string, registryID int, platform string) (*Job, error) {
	if err := identity.RequireOn(ctx, "pull an image", identity.ControlPlane); err != nil {
		return nil, err
	}
	job := &Job{Image: strings.TrimSpace(image), RegistryID: cmp.Or(registryID, DockerHub), Platform: platform}
	source, err := Locate(s.store.Reader(ctx), job.Image, job.RegistryID)
	if err == nil && !source.CanPull() {
		err = errNeverPulls
	}
	if err != nil {
		return nil, err
	}
	job.ResolvedImage = source.Name
	return job, s.begin(ctx, job, audit.Event{Action: "pull", Object: "Image " + source.Name})
}

// StartLoad begins to load an archive from a path on the node.
func (s *Service) StartLoad(ctx context.Context, path string) (*Job, error) {
	if err := identity.Require(ctx, identity.Admin, "load an image from a file on the node"); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); !filepath.IsAbs(path) || err != nil || !info.Mode().IsRegular() {
		return nil, fault.New(fault.InvalidArgument,
			"path must be the absolute path of a .tar or .tar.gz file that the node can read; "+
				"holdfast image load sends one from elsewhere")
	}
	job := &Job{Path: path}
	return job, s.begin(ctx, job, audit.Event{Action: "load", Object: "Image archive " + path})
}

// Load loads the archive that a client sends.
func (s *Service) Load(ctx context.Context, archive io.Reader) ([]wire.LoadedImage, error) {
	if err := identity.RequireOn(ctx, "load an image", identity.ControlPlane); err != nil {
		return nil, err
	}
	loaded, err := s.load(ctx, archive)
	for _, image := range loaded {
		s.trail.Spool(ctx, audit.Done, audit.Event{Action: "load", Object: "Image " + image.Name, Detail: image.ID})
	}
	s.store.Notify(store.Change{Table: JobsTable})
	return loaded, Explain(err)
}

func (s *Service) load(ctx context.Context, archive io.Reader) (loaded []wire.LoadedImage, _ error) {
	names, err := s.client.Engine.Load(ctx, archive)
	if err != nil && !docker.IsAway(err) {
		return nil, fault.New(fault.InvalidArgument, "%v; it must be a whole .tar or .tar.gz file, as docker save writes it",
			err)
	}
	for _, name := range names {
		id, err := s.client.Engine.ImageID(ctx, name)
		if err != nil {
			id = "" // the image is loaded all the same
		}
		loaded = append(loaded, wire.LoadedImage{Name: name, ID: id})
	}
	return loaded, err
}

func (s *Service) begin(ctx context.Context, job *Job, event audit.Event) error {
	job.ID = "image_" + strings.ToLower(rand.Text()[:12])
	job.Status = wire.JobRunning
	job.StartedAt = time.Now().UTC()
	err := s.store.Local(ctx).Transaction(func(db *gorm.DB) error {
		var unfinished int64
		err := db.Model(&Job{}).Where("status = ?", wire.JobRunning).Count(&unfinished).Error
		if err != nil || unfinished >= jobsKept {
			return cmp.Or[error](err,
				fault.New(fault.Refused, "%d pulls and loads are under way or waiting on this node; let some end first",
					unfinished))
		}
		return cmp.Or(db.Create(job).Error,
			db.Exec("DELETE FROM image_jobs WHERE status != ? AND rowid <= (SELECT max(rowid) FROM image_jobs) - ?",
				wire.JobRunning, jobsKept).Error)
	})
	if err == nil {
		s.trail.Spool(ctx, audit.Done, event)
		s.jobs.Wake(job.ID)
	}
	return err
}

// Job returns a pull or a load.
func (s *Service) Job(ctx context.Context, id string) (*Job, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow a pull or a load"); err != nil {
		return nil, err
	}
	var job Job
	if err := s.store.Local(ctx).Where("id = ?", id).Find(&job).Error; err != nil || job.ID == "" {
		return nil, cmp.Or[error](err,
			fault.New(fault.NotFound, "there is no operation %q; the node keeps the last %d", id, jobsKept))
	}
	if percent, ok := s.percents.Load(id); ok {
		job.Progress = percent.(int)
	}
	if job.Status == wire.JobSucceeded {
		job.Progress = 100
	}
	return &job, nil
}

// AwaitJob returns a job once it has ended. One that has failed is an error.
func (s *Service) AwaitJob(ctx context.Context, id string) (*Job, error) {
	ended := make(chan struct{}, 1)
	defer s.store.Watch(func(store.Change) {
		select {
		case ended <- struct{}{}:
		default:
		}
	}, JobsTable)()
	for {
		job, err := s.Job(ctx, id)
		switch {
		case err != nil || job.Status == wire.JobSucceeded:
			return job, err
		case job.Status == wire.JobFailed:
			return nil, fault.New(fault.Failed, "%s", job.Error)
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Service) unfinishedJobs(ctx context.Context) (ids []string, _ error) {
	err := s.store.Local(ctx).Model(&Job{}).Where("status = ?", wire.JobRunning).Pluck("id", &ids).Error
	return ids, err
}

func (s *Service) runJob(ctx context.Context, id string) (reconcile.Result, error) {
	job, err := s.Job(ctx, id)
	if err != nil || job.Status != wire.JobRunning {
		return reconcile.Done, err
	}
	defer s.percents.Delete(id)
	job.Status = wire.JobSucceeded
	if job.Path != "" {
		err = s.loadFile(ctx, job)
	} else {
		err = s.pull(ctx, job)
	}
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	if err != nil {
		job.Status = wire.JobFailed
		job.Error = err.Error()
	}
	job.EndedAt = new(time.Now().UTC())
	defer s.store.Notify(store.Change{Table: JobsTable, ID: id})
	return reconcile.Done, s.store.Local(ctx).Save(job).Error
}

func (s *Service) pull(ctx context.Context, job *Job) error {
	source, err := Locate(s.store.Reader(ctx), job.Image, job.RegistryID)
	if err != nil {
		return err
	}
	return s.client.Pull(ctx, source, job.Platform, func(percent int) { s.percents.Store(job.ID, percent) })
}

func (s *Service) loadFile(ctx context.Context, job *Job) error {
	file, err := os.Open(job.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	job.Loaded, err = s.load(ctx, file)
	return err
}
