package controlplane

import (
	"context"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Kinds implements catalog.Applier. The second is another tool's file, which users may well bring.
func (s *Service) Kinds() []string { return []string{Kind, "LocalControlPlane"} }

// Prepare implements catalog.Applier.
func (s *Service) Prepare(ctx context.Context, documents []*manifest.Document, options catalog.Options) (catalog.Stage, error) {
	node, err := s.resolveNode(ctx, options.Node)
	if err != nil {
		return nil, err
	}
	var first *manifest.Document
	var wanted *Manifest
	for _, d := range documents {
		switch {
		case d.Kind != Kind:
			d.Problem("kind", "this is a file for potctl or iofogctl; Holdfast reads kind %s with apiVersion %s", Kind, APIVersion)
		case first != nil:
			d.Problem("kind", "a node runs one ControlPlane, and %s declares one already; keep one", first.Place("kind"))
		default:
			first, wanted = d, readManifest(d)
			s.checkFolder(d, wanted.Spec.TLS, node)
		}
	}
	if !options.DryRun {
		s.catchUp(ctx)
	}
	return func(tx *store.Tx) ([]catalog.Change, error) {
		whole, err := complete(tx, first, *wanted, node, options.Rollback)
		if err != nil || len(first.Problems) > 0 {
			return nil, err
		}
		e := edit{Node: node, Cause: ByApply, Manifest: whole, Force: options.Force, Interrupt: options.Force || options.DryRun}
		if options.Rollback != 0 {
			e.Cause, e.Interrupt, e.From = ByRollback, true, options.Rollback
		}
		change, err := s.stage(ctx, tx, e)
		return []catalog.Change{change}, err
	}, nil
}

// checkFolder refuses a tls.path that this node lacks. Another node reports that in its status.
func (s *Service) checkFolder(d *manifest.Document, tls TLS, node string) {
	refused := slices.ContainsFunc(d.Problems, func(p fault.Problem) bool { return strings.HasPrefix(p.Path, "spec.tls") })
	if node != s.node || refused {
		return
	}
	if _, err := tls.inspectFolder(); err != nil {
		d.Problem("spec.tls.path", "%v", err)
	}
}

// catchUp lets an apply that follows hard on another change find the node done with that one, if it
// can be at once. It also ends the wait after a failed pull: whoever applies again has mended something.
func (s *Service) catchUp(ctx context.Context) {
	if d, seen, err := s.own(ctx); err == nil && (seen.ObservedGeneration != d.Generation || d.DesiredState == DesiredDeleted) && seen.Stage == AtRest {
		s.lookAgain(ctx)
	}
	s.ask(retryPulls)
}

// complete puts the stored secrets in place of a manifest's masks, and checks that its registry exists.
func complete(tx *store.Tx, d *manifest.Document, m Manifest, node string, rollback int64) (*Manifest, error) {
	stored, err := store.Get[deployment](tx, node)
	if err != nil {
		return nil, err
	}
	secrets := secret.Collect(stored)
	if rollback != 0 {
		earlier, err := revisionAt(tx, stored, rollback)
		if err != nil {
			return nil, err
		}
		secrets = secret.Collect(earlier)
	}
	if inline := m.Spec.TLS.Base64; inline != nil {
		m.Spec.TLS.Base64 = new(*inline) // unmasking must not reach the manifest that a retry reads again
	}
	for _, path := range secret.Unmask(&m, secrets) {
		d.Problem(path, "%s stands for the stored value, and there is none; write the secret itself", secret.Mask)
	}
	switch _, err := images.Locate(tx, m.Spec.Controller.Image, m.Spec.Controller.registry()); {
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
	tx.ReadGuard(Table)
	all, err := store.Select[deployment](tx, nil)
	for _, d := range all {
		if d.Spec.Controller.registry() == registry {
			return d.ref().String(), nil
		}
	}
	return "", err
}
