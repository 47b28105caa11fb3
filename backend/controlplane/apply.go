package controlplane

import (
	"context"
	"slices"
	"strings"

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
	if options.Rollback != 0 { // a second person has approved it
		return s.prepareRollback(ctx, node, options), nil
	}
	for _, d := range documents {
		if d.Kind != spec.Kind {
			d.Problem("kind", "this is a file for potctl or iofogctl; Holdfast reads kind %s with apiVersion %s", spec.Kind,
				spec.APIVersion)
		}
	}
	read := spec.Resource.Read(documents)
	for _, in := range read {
		tlsRefused := slices.ContainsFunc(in.Problems, func(p fault.Problem) bool {
			return strings.HasPrefix(p.Path, "spec.tls")
		})
		err := s.checkFolder(in.Body.Spec.TLS, node)
		if err != nil && !tlsRefused {
			in.Problem("spec.tls.path", "%v", err)
		}
	}
	if !options.DryRun {
		s.nodes.catchUp(ctx)
	}
	return func(tx *store.Tx) ([]catalog.Change, error) {
		in := read[0] // a stage runs only if no document has a problem, and then there is exactly one
		whole, err := complete(tx, in.Document, in.Body, node)
		if err != nil || len(in.Problems) > 0 {
			return nil, err
		}
		change, err := s.stage(ctx, tx, edit{
			Node: node, Cause: wire.CausedByApply, Manifest: whole, Force: options.Force,
			Interrupt: options.Force || options.DryRun,
		})
		return []catalog.Change{change}, err
	}, nil
}

// prepareRollback returns the stage that makes an earlier revision's spec, with its secrets, the next generation.
func (s *Manifests) prepareRollback(ctx context.Context, node string, options catalog.Options) catalog.Stage {
	if !options.DryRun {
		s.nodes.catchUp(ctx)
	}
	return func(tx *store.Tx) ([]catalog.Change, error) {
		d, err := deployment.Of(tx, node)
		if err != nil {
			return nil, err
		}
		earlier, err := deployment.RevisionAt(tx, d, options.Rollback)
		if err != nil {
			return nil, err
		}
		if err := s.checkFolder(earlier.Spec.TLS, node); err != nil {
			return nil, fault.New(fault.InvalidArgument, "generation %d: spec.tls.path: %v", options.Rollback, err)
		}
		change, err := s.stage(ctx, tx, edit{
			Node: node, Cause: wire.CausedByRollback, Manifest: d.ManifestWith(earlier.Spec), From: options.Rollback,
			Interrupt: true,
		})
		return []catalog.Change{change}, err
	}
}

// checkFolder refuses a tls.path that this node lacks. Another node reports that in its status.
func (s *Manifests) checkFolder(tls spec.TLS, node string) error {
	if node != s.nodes.node {
		return nil
	}
	_, err := tls.InspectFolder()
	return err
}

// complete puts the stored secrets in place of a manifest's masks, and checks that its registry exists.
func complete(tx *store.Tx, d *manifest.Document, m spec.Manifest, node string) (*spec.Manifest, error) {
	stored, err := store.Get[deployment.Deployment](tx, node)
	if err != nil {
		return nil, err
	}
	secrets := secret.Collect(stored)
	if inline := m.Spec.TLS.Base64; inline != nil {
		m.Spec.TLS.Base64 = new(*inline) // unmasking must not reach the manifest that a retry reads again
	}
	for _, path := range secret.Unmask(&m, secrets) {
		d.Problem(path, "%s stands for the stored value, and there is none; write the secret itself", secret.Mask)
	}
	_, err = images.Locate(tx, m.Spec.Controller.Image, m.Spec.Controller.RegistryID())
	switch {
	case fault.Is(err, fault.NotFound):
		d.Problem("spec.controller.registry", "%v", err)
	case fault.Is(err, fault.InvalidArgument):
		d.Problem("spec.controller.image", "%v", err)
	case err != nil:
		return nil, err
	}
	return &m, nil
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
