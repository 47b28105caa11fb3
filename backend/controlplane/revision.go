package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// revisionsKept is how many generations of a deployment can be rolled back to.
const revisionsKept = 20

// revision is a deployment's spec at one generation.
type revision struct {
	store.Row
	store.Sealed
	UUID       string
	Generation int64
	Spec       Spec `json:"spec" gorm:"serializer:json"`
	Cause      Cause
	Author     string
	Created    time.Time
}

// TableName implements store.Model.
func (revision) TableName() string { return "control_plane_revisions" }

func revisionRow(uuid string, generation int64) store.Row {
	return store.Row{ID: fmt.Sprintf("%s/%d", uuid, generation)}
}

func addRevision(ctx context.Context, tx *store.Tx, d *deployment, cause Cause) {
	tx.Put(&revision{
		Row: revisionRow(d.UUID, d.Generation), UUID: d.UUID, Generation: d.Generation,
		Spec: d.Spec, Cause: cause, Author: identity.From(ctx).Name, Created: tx.Now,
	})
	tx.Delete(&revision{Row: revisionRow(d.UUID, d.Generation-revisionsKept)})
}

// revisionsOf returns a deployment's revisions, newest first.
func revisionsOf(r store.Reader, d *deployment) ([]*revision, error) {
	all, err := store.Select[revision](r, store.Match{"uuid": d.UUID})
	slices.SortFunc(all, func(a, b *revision) int { return cmp.Compare(b.Generation, a.Generation) })
	return all, err
}

func revisionAt(r store.Reader, d *deployment, generation int64) (found *revision, err error) {
	if d != nil {
		found, err = store.Get[revision](r, revisionRow(d.UUID, generation).ID)
	}
	if found == nil && err == nil {
		err = fault.New(fault.NotFound, "there is no generation %d; holdfast controlplane history lists the last %d", generation, revisionsKept)
	}
	return found, err
}

func (s *Service) history(ctx context.Context, node string) (*deployment, []*revision, observation, error) {
	d, err := s.find(ctx, node)
	if err != nil {
		return nil, nil, observation{}, err
	}
	all, errAll := revisionsOf(s.store.Reader(ctx), d)
	told, err := s.reportOn(ctx, d)
	return d, all, told.Seen, cmp.Or(errAll, err)
}

// Revision is one generation of a ControlPlane's manifest, as users see it.
type Revision struct {
	Generation int64     `json:"generation"`
	Cause      Cause     `json:"cause"`
	Author     string    `json:"author"`
	CreatedAt  time.Time `json:"createdAt"`
	Image      string    `json:"image"`
	// Active marks the one that the container runs, and Served each whose container has ever answered.
	Active bool `json:"active"`
	Served bool `json:"served"`
	// Diff leads from the revision before, or from nothing for the oldest. It is masked, as is ManifestYAML.
	Diff         string `json:"diff"`
	ManifestYAML string `json:"manifestYaml"`
}

// Revisions returns the revisions of a node's ControlPlane, newest first.
func (s *Service) Revisions(ctx context.Context, node string) ([]*Revision, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane's revisions"); err != nil {
		return nil, err
	}
	d, stored, seen, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
	shown := make([]*Revision, len(stored))
	var before *Manifest
	for i, r := range slices.Backward(stored) {
		shown[i] = &Revision{
			Generation: r.Generation, Cause: r.Cause, Author: r.Author, CreatedAt: r.Created, Image: r.Spec.Controller.Image,
			Active: r.Generation == seen.activeGeneration(), Served: slices.Contains(seen.Served, r.Generation),
		}
		after := d.manifestWith(r.Spec)
		if shown[i].Diff, err = manifest.Diff(before, after); err != nil {
			return nil, err
		}
		if shown[i].ManifestYAML, err = manifest.YAML(after); err != nil {
			return nil, err
		}
		before = after
	}
	return shown, nil
}

// Rollback applies an earlier generation's manifest, as the next generation. With no generation it
// takes the newest one that has served and differs from the present one.
func (s *Service) Rollback(ctx context.Context, node string, generation int64, reason string, dryRun bool) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Operator, "roll the control plane back"); err != nil {
		return nil, err
	}
	d, all, seen, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
	if generation == 0 {
		at := slices.IndexFunc(all, func(r *revision) bool {
			return slices.Contains(seen.Served, r.Generation) && !manifest.Equal(&r.Spec, &d.Spec)
		})
		if at < 0 {
			return nil, fault.New(fault.NotFound, "no earlier manifest of %s is known to have served; holdfast controlplane history lists those that --to can name", d.ref())
		}
		generation = all[at].Generation
	}
	target, err := revisionAt(s.store.Reader(ctx), d, generation)
	if err != nil {
		return nil, err
	}
	text, err := manifest.YAML(d.manifestWith(target.Spec))
	if err != nil {
		return nil, err
	}
	file := manifest.File{Name: fmt.Sprint("generation ", generation), Content: []byte(text)}
	return s.config.Catalog.Apply(ctx, []manifest.File{file}, catalog.Options{Node: d.ID, Rollback: generation, Reason: reason, DryRun: dryRun})
}
