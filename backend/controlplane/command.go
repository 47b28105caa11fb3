package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

// A command makes a generation without a document: a rollback, another image of the same name, or a restore.
// The apply's options say which, so that a request for approval can hold it as it holds any apply.

// command carries a command out, or opens the request that it waits for.
func (s *Service) command(ctx context.Context, options catalog.Options) (*catalog.Result, error) {
	if options.Rollback == 0 && s.store.Format() < deployment.PinFormat {
		return nil, fault.New(fault.Refused, "a node of the earlier version cannot do this; upgrade every node first")
	}
	if !options.DryRun {
		s.nodes.catchUp(ctx)
	}
	at, err := s.nodes.standingOf(ctx, options.Node)
	if err != nil {
		return nil, err
	}
	e, err := s.Manifests.commandOf(ctx, at, options)
	if err != nil {
		return nil, err
	}
	// The request keeps a file, which is what leads its approval back to this package.
	text, err := manifest.YAML(e.Manifest)
	if err != nil {
		return nil, err
	}
	kept := manifest.File{Name: string(e.Cause), Content: []byte(text)}
	return s.catalog.ApplyStage(ctx, options, s.Manifests.stageOf(ctx, e), kept)
}

func (s *Manifests) commandOf(ctx context.Context, at *standing, options catalog.Options) (e edit, err error) {
	switch {
	case at.stored == nil:
		return e, deployment.ErrNone(at.node)
	case options.Rollback != 0:
		e, err = s.rollbackTo(ctx, at, options.Rollback)
	case options.Backup != nil:
		e, err = s.restoreOf(ctx, at, options.Backup)
	default:
		e = edit{Cause: wire.CausedByPull, Manifest: at.stored.Manifest(), Force: true, RestsOnStanding: true}
		e.Pin.Image = options.Image
	}
	e.Node, e.Standing = at.node, at
	return e, err
}

func (s *Manifests) rollbackTo(ctx context.Context, at *standing, generation int64) (edit, error) {
	earlier, err := deployment.RevisionAt(s.store.Reader(ctx), at.stored, generation)
	if err != nil {
		return edit{}, err
	}
	e := edit{Cause: wire.CausedByRollback, Manifest: at.stored.ManifestWith(earlier.Spec), Interrupt: true}
	pin, err := s.imageOf(ctx, at, generation)
	if err != nil {
		return e, err
	}
	var findings spec.Findings
	e.Pin.Image, err = s.preflight(ctx, &findings, at, earlier.Spec, pin)
	if refusal := findings.Err(); refusal != nil {
		return e, fault.New(fault.InvalidArgument, "generation %d: %v", generation, refusal)
	}
	e.Force = at.gaveUp() || at.runsOtherThan(pin)
	e.Notes = []string{fmt.Sprintf(
		"This brings back the manifest of generation %d, and not its data: the volumes stay as they are now.", generation)}
	if older := otherSecrets(at.live(), earlier.Spec); len(older) > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf(
			"It also brings back the earlier value of %s, which may have been changed for a reason.",
			strings.Join(older, " and ")))
	}
	return e, err
}

// otherSecrets lists the secret fields of a spec whose values another spec lacks.
func otherSecrets(present, wanted spec.Spec) (paths []string) {
	had, values := present.Secrets(), wanted.Secrets()
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if values[path] != had[path] {
			paths = append(paths, "spec."+path)
		}
	}
	return paths
}

// imageOf returns the pin that goes back to a generation's own image, or "" if the image's name is to decide.
func (s *Manifests) imageOf(ctx context.Context, at *standing, generation int64) (string, error) {
	reader := s.store.Reader(ctx)
	pin, err := deployment.PinOf(reader, at.stored, generation)
	if err != nil || pin.Image != "" && pin.Image != deployment.NoImage {
		return pin.Image, err
	}
	pinned, err := s.isPinned(ctx, at.stored)
	if err != nil || !pinned || s.store.Format() < deployment.PinFormat {
		return "", err
	}
	return at.seen.ServedImages[generation], nil
}

// isPinned reports whether it takes a new generation for a deployment to run another image of the same name.
func (s *Manifests) isPinned(ctx context.Context, d *deployment.Deployment) (bool, error) {
	pin, err := deployment.PinOf(s.store.Reader(ctx), d, d.Generation)
	if err != nil || pin.Image != "" {
		return err == nil, err
	}
	return images.TakesTwo(s.store.Reader(ctx))
}

// runsOtherThan reports whether a pin names another image than the one that is serving.
func (at *standing) runsOtherThan(pin string) bool {
	serving := at.seen.Serving()
	return pin != "" && serving != nil && pin != serving.ImageID && pin != serving.Pin
}

// restoreOf changes nothing but the data: the manifest and the image stay those that are serving.
func (s *Manifests) restoreOf(ctx context.Context, at *standing, backup *wire.StagedBackup) (e edit, err error) {
	e = edit{Cause: wire.CausedByRestore, Manifest: at.stored.ManifestWith(at.live()), Force: true, RestsOnStanding: true}
	e.Pin, err = deployment.PinOf(s.store.Reader(ctx), at.stored, at.stored.Generation)
	if serving := at.seen.Serving(); serving != nil {
		e.Pin.Image = serving.ImageID
	}
	e.Pin.Backup = backup.Digest
	e.Notes = []string{fmt.Sprintf(
		"The Controller's database goes back to the backup of %s (SHA-256 %s), and loses what it has stored since.",
		backup.Taken.Format(time.RFC3339), backup.Digest)}
	return e, err
}
