package controlplane

import (
	"context"
	"maps"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Manifests stores the changes to what each node is to run. It is the catalog's Applier for ControlPlanes.
type Manifests struct {
	nodes *nodes
	store *store.Store
}

// Kinds implements catalog.Applier. The second is another tool's file, which users may well bring.
func (s *Manifests) Kinds() []string { return []string{spec.Kind, "LocalControlPlane"} }

// Prepare implements catalog.Applier.
func (s *Manifests) Prepare(
	ctx context.Context, documents []*manifest.Document, options catalog.Options,
) (catalog.Stage, error) {
	node, err := s.nodes.resolveNode(ctx, options.Node)
	if err != nil {
		return nil, err
	}
	if !options.DryRun {
		s.nodes.catchUp(ctx)
	}
	at, err := s.nodes.standingOf(ctx, node)
	if err != nil {
		return nil, err
	}
	if options.Rollback != 0 || options.Image != "" || options.Backup != nil { // a second person has approved it
		e, err := s.commandOf(ctx, at, options)
		return s.stageOf(ctx, e), err
	}
	for _, d := range documents {
		if d.Kind != spec.Kind {
			d.Problem("kind", "this is a file for potctl or iofogctl; Holdfast reads kind %s with apiVersion %s", spec.Kind,
				spec.APIVersion)
		}
	}
	read := spec.Resource.Read(documents)
	if len(read) != 1 || len(read[0].Problems) > 0 {
		return nil, nil // a stage runs only if no document has a problem
	}
	in := read[0]
	e, err := s.editOf(ctx, at, in, options)
	return func(tx *store.Tx) ([]catalog.Change, error) {
		if err := checkRegistry(tx, in.Document, in.Body.Spec.Controller); err != nil || len(in.Problems) > 0 {
			return nil, err
		}
		return s.stageOf(ctx, e)(tx)
	}, err
}

func (s *Manifests) stageOf(ctx context.Context, e edit) catalog.Stage {
	return func(tx *store.Tx) ([]catalog.Change, error) {
		change, err := s.stage(ctx, tx, e)
		return []catalog.Change{change}, err
	}
}

// editOf returns the edit that a document asks for, and reports what the document's node finds wrong with it.
func (s *Manifests) editOf(
	ctx context.Context, at *standing, in *catalog.Incoming[spec.Manifest], options catalog.Options,
) (e edit, err error) {
	whole := in.Body
	e = edit{Node: at.node, Cause: wire.CausedByApply, Manifest: &whole, Standing: at}
	e.Interrupt = options.Force || options.DryRun
	// A form names the version that it began from. What it sends again after a failure is meant as another try.
	e.ByHand = options.Version != ""
	e.Force = options.Force || e.ByHand && at.gaveUp()
	e.RestsOnStanding = slices.Contains(slices.Collect(maps.Values(whole.Spec.Secrets())), secret.Mask)
	whole.Spec, e.Notes = at.unmask(in.Document, whole.Spec)
	if len(in.Problems) > 0 || !e.Force && at.stored != nil && manifest.Equal(&at.stored.Spec, &whole.Spec) {
		return e, nil
	}
	if at.namesNewSecret(whole.Spec) {
		if err := images.MayNameSecret(ctx, s.store.Reader(ctx)); err != nil {
			return e, err
		}
	}
	e.Pin.Image, err = s.preflight(ctx, in.Document, at, whole.Spec, "")
	return e, err
}

// checkRegistry checks that a manifest's registry exists, and can hold its image.
func checkRegistry(tx *store.Tx, d *manifest.Document, c spec.Controller) error {
	_, err := images.Locate(tx, c.Image, c.RegistryID())
	switch {
	case fault.Is(err, fault.NotFound):
		d.Problem("spec.controller.registry", "%v", err)
	case fault.Is(err, fault.InvalidArgument):
		d.Problem("spec.controller.image", "%v", err)
	default:
		return err
	}
	return nil
}

// UserOfRegistry names a ControlPlane that pulls from a registry, or returns "".
func UserOfRegistry(tx *store.Tx, registry int) (string, error) {
	tx.ReadGuard(deployment.Table)
	all, err := store.Select[deployment.Deployment](tx, nil)
	for _, d := range all {
		if d.Spec.Controller.RegistryID() == registry {
			return d.Ref().String(), nil
		}
	}
	return "", err
}
