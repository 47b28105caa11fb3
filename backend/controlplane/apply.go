package controlplane

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"holdfast/backend/catalog"
	"holdfast/backend/fault"
	"holdfast/backend/manifest"
	"holdfast/backend/policy"
	"holdfast/backend/secret"
	"holdfast/backend/store"
)

// refusedKinds are ioFog's other files, which users may well bring.
var refusedKinds = map[string]string{
	"LocalControlPlane": "this is a file for potctl or iofogctl; Holdfast reads kind " + Kind + " with apiVersion " + APIVersion,
	"Registry":          "registries are not supported yet; fetch a private image with docker pull, and leave spec.controller.registry out",
}

// Kinds implements catalog.Applier.
func (s *Service) Kinds() []string {
	return append([]string{Kind}, slices.Sorted(maps.Keys(refusedKinds))...)
}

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
			d.Problem("kind", "%s", refusedKinds[d.Kind])
		case first != nil:
			d.Problem("kind", "a node runs one ControlPlane, and %s declares one already; keep one", first.Place("kind"))
		default:
			first, wanted = d, read(d)
			s.checkFolder(d, wanted.Spec.TLS, node)
		}
	}
	s.finishDelete(ctx, node)
	return func(tx *store.Tx) ([]catalog.Change, error) {
		change, err := stage(tx, first, wanted, node, options.Force)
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

// finishDelete lets an apply that follows hard on a delete find the node free.
func (s *Service) finishDelete(ctx context.Context, node string) {
	if d, _ := store.Get[deployment](s.store.Reader(ctx), node); d != nil && d.DesiredState == DesiredDeleted {
		s.lookAgain(ctx)
	}
}

func stage(tx *store.Tx, d *manifest.Document, wanted *Manifest, node string, force bool) (catalog.Change, error) {
	stored, err := store.Get[deployment](tx, node)
	if err != nil {
		return catalog.Change{}, err
	}
	next, err := successor(stored, wanted, node, tx.Now)
	if err != nil {
		return catalog.Change{}, err
	}
	for _, path := range secret.Unmask(next, secret.Collect(stored)) {
		d.Problem(path, "%s stands for the stored value, and there is none; write the secret itself", secret.Mask)
	}

	change := catalog.Change{Ref: next.ref(), Action: catalog.Created}
	if stored != nil {
		if manifest.Equal(stored.manifest(), next.manifest()) && !force {
			change.Action = catalog.Unchanged
			return change, nil
		}
		change.Action = catalog.Updated
		if !sameContainer(stored.Spec, next.Spec) {
			change.Notes = []string{"The Controller is down while its container is replaced. The volumes stay."}
		}
	}
	if len(d.Problems) == 0 {
		tx.Put(next)
	}
	change.NeedsTwo = needsTwo(tx)
	change.Diff, err = manifest.Diff(stored.manifest(), next.manifest())
	return change, err
}

// needsTwo says why a change to a ControlPlane takes two people, if it does.
func needsTwo(tx *store.Tx) string {
	rules, err := policy.Read(tx)
	if tx.Fail(err); rules.Approvals.ControlPlane > 1 {
		return "the policy says so of every change to a ControlPlane"
	}
	return ""
}

// successor returns the deployment that a manifest makes of the stored one, which may be nil.
func successor(stored *deployment, wanted *Manifest, node string, now time.Time) (*deployment, error) {
	next := deployment{
		Row:          store.Row{ID: node},
		UUID:         uuid.NewString(),
		Namespace:    wanted.Metadata.Namespace,
		Name:         wanted.Metadata.Name,
		DesiredState: DesiredRunning,
		Created:      now,
	}
	switch {
	case stored == nil:
	case stored.DesiredState == DesiredDeleted:
		return nil, fault.New(fault.Conflict, "node %s is still deleting %s; holdfast controlplane get says what it waits for", node, stored.ref())
	case stored.ref() != next.ref():
		return nil, fault.New(fault.Conflict, "node %s runs %s, whose name and namespace cannot change; "+
			"keep them, or first remove it and its data with holdfast controlplane delete", node, stored.ref())
	default:
		next = *stored
	}
	next.Generation++
	next.Spec = wanted.Spec
	if inline := wanted.Spec.TLS.Base64; inline != nil {
		next.Spec.TLS.Base64 = new(*inline) // unmasking must not reach the manifest, which a retry reads again
	}
	return &next, nil
}

func sameContainer(a, b Spec) bool {
	return manifest.Equal(new(a.forContainer()), new(b.forContainer()))
}
