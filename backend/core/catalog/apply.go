package catalog

import (
	"context"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// Applier is a domain that takes documents.
type Applier interface {
	// Kinds lists the kinds of document that it takes, or refuses with a message of its own.
	Kinds() []string
	// Prepare gets all of an apply's documents of those kinds, in the order given. It decodes
	// and checks them, reporting through each Document's Problem. The catalog has checked
	// for the role operator on each document's Target.
	Prepare(ctx context.Context, documents []*manifest.Document, options Options) (Stage, error)
	// Progress reports on objects that were applied. It may add others that
	// the apply left waiting or failing, such as the hosts of a template.
	Progress(ctx context.Context, refs []Ref) ([]Progress, error)
}

// Stage checks prepared documents against the stored state, and puts them. Like any
// store.Update function it may run more than once. It runs only if no document has a problem,
// and nothing is stored if it reports one. The catalog writes each Change's audit record.
type Stage func(tx *store.Tx) ([]Change, error)

// Apply stores every document in the files, or none. It deletes only with Options.Prune.
func (c *Catalog) Apply(ctx context.Context, files []manifest.File, options Options) (*Result, error) {
	if err := identity.RequireOn(ctx, "apply documents"); err != nil {
		return nil, err
	}
	documents, stage, err := c.prepare(ctx, files, options)
	if err != nil {
		return nil, err
	}
	result := &Result{DryRun: options.DryRun, Warnings: []fault.Problem{}}
	if options.DryRun {
		err = c.store.DryRun(ctx, func(tx *store.Tx) (err error) {
			result.Changes, err = stage(tx)
			return err
		})
	} else {
		result.Changes, result.Approval, err = c.commit(ctx, submission{Files: files, Options: options}, stage)
	}
	if err != nil {
		return nil, err
	}
	result.Forecast = forecastOf(result.Changes)
	if options.Prune != "" {
		result.Pruned = prunedDigest(result.Changes)
	}
	for _, document := range documents {
		result.Warnings = append(result.Warnings, document.Warnings...)
	}
	return result, nil
}

func forecastOf(changes []Change) (forecast []string) {
	for _, change := range changes {
		forecast = append(forecast, change.Forecast...)
	}
	return forecast
}

func (c *Catalog) prepare(
	ctx context.Context, files []manifest.File, options Options,
) ([]*manifest.Document, Stage, error) {
	documents, problems := manifest.Read(files...)
	if len(documents)+len(problems) == 0 {
		return nil, nil, fault.New(fault.InvalidArgument, "there is nothing to apply: the input holds no documents")
	}
	var stages []Stage
	var known []string
	for _, applier := range c.appliers {
		kinds := applier.Kinds()
		known = append(known, kinds...)
		own := slices.DeleteFunc(slices.Clone(documents), func(d *manifest.Document) bool {
			return !slices.Contains(kinds, d.Kind)
		})
		if len(own) == 0 {
			continue
		}
		if err := c.mayApply(ctx, applier, own); err != nil {
			return nil, nil, err
		}
		stage, err := applier.Prepare(ctx, own, options)
		if err != nil {
			return nil, nil, err
		}
		stages = append(stages, stage)
	}
	for _, document := range documents {
		if !slices.Contains(known, document.Kind) {
			refuseKind(document, known)
		} else if options.Only != "" && document.Kind != options.Only && len(document.Problems) == 0 {
			document.Problem("kind", "this route takes kind %s alone; holdfast apply takes any", options.Only)
		}
	}
	stage := c.scoped(ctx, joined(stages, documents))
	stage, err := c.pruning(ctx, options, stage)
	if err != nil {
		return nil, nil, err
	}
	if options.Version != "" {
		stage = c.onlyAt(options.Version, stage)
	}
	return documents, stage, fault.Invalid(append(problems, manifest.ProblemsOf(documents)...))
}

// joined runs the stages in turn, and fails if any finds a problem.
func joined(stages []Stage, documents []*manifest.Document) Stage {
	return func(tx *store.Tx) ([]Change, error) {
		all := []Change{}
		for _, stage := range stages {
			changes, err := stage(tx)
			if err != nil {
				return nil, err
			}
			all = append(all, changes...)
		}
		return all, fault.Invalid(manifest.ProblemsOf(documents))
	}
}

func refuseKind(document *manifest.Document, known []string) {
	if nearest := manifest.Nearest(document.Kind, known); nearest != "" {
		document.Problem("kind", "unknown kind; did you mean %s?", nearest)
		return
	}
	document.Problem("kind", "unknown kind; Holdfast reads %s", strings.Join(known, ", "))
}
