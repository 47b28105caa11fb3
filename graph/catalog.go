package graph

import (
	"context"
	"encoding/base64"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
	"holdfast/graph/generated/model"
)

func (q query) Progress(ctx context.Context, objects []*catalog.Ref) ([]*catalog.Progress, error) {
	refs := make([]catalog.Ref, len(objects))
	for i, object := range objects {
		refs[i] = *object
	}
	progress, err := q.services.Catalog.Progress(ctx, refs)
	return pointers(progress), err
}

func (m mutation) Apply(
	ctx context.Context, inputs []*model.FileInput, dryRun, force bool, node, reason, version string,
	prune, pruneNamespace, pruned string, waitSeconds int,
) (*wire.ApplyResult, error) {
	files, err := filesOf(inputs...)
	if err != nil {
		return nil, err
	}
	return m.services.Catalog.ApplyAndWait(ctx, files, wire.ApplyOptions{
		DryRun: dryRun, Force: force, Node: node, Reason: reason, Version: version,
		Prune: prune, PruneNamespace: pruneNamespace, Pruned: pruned,
	}, waitSeconds)
}

func filesOf(inputs ...*model.FileInput) ([]manifest.File, error) {
	files := make([]manifest.File, len(inputs))
	for i, input := range inputs {
		file, err := fileOf(input)
		if err != nil {
			return nil, err
		}
		files[i] = file
	}
	return files, nil
}

func (q query) FileText(ctx context.Context, input model.FileInput) (string, error) {
	file, err := fileOf(&input)
	if err != nil {
		return "", err
	}
	return q.services.Catalog.Text(ctx, file)
}

func fileOf(input *model.FileInput) (manifest.File, error) {
	if !input.Base64 {
		return manifest.File{Name: input.Name, Content: []byte(input.Content)}, nil
	}
	content, err := base64.StdEncoding.DecodeString(input.Content)
	if err != nil {
		return manifest.File{}, fault.New(fault.InvalidArgument, "the content of %s is not base64", input.Name)
	}
	return manifest.File{Name: input.Name, Content: content}, nil
}

func (m mutation) Delete(ctx context.Context, object catalog.Ref, reason string) (*catalog.Change, error) {
	change, err := m.services.Catalog.Delete(ctx, object, reason)
	return &change, err
}

func (m mutation) DeleteSelected(
	ctx context.Context, kind, namespace, selector string, dryRun bool, reason string,
) (*catalog.Result, error) {
	selected := catalog.Query{Ref: catalog.Ref{Kind: kind, Namespace: namespace}, Selector: selector}
	return m.services.Catalog.DeleteSelected(ctx, selected, catalog.Options{DryRun: dryRun, Reason: reason})
}

func (q query) Search(ctx context.Context, text string) ([]*catalog.Match, error) {
	return q.services.Catalog.Search(ctx, text)
}

func (q query) Editable(ctx context.Context, object catalog.Ref) (*wire.Editable, error) {
	return orNull(q.services.Catalog.Edit(ctx, object))
}

func (q query) Schema(ctx context.Context, kind string) (any, error) {
	return q.services.Catalog.Schema(ctx, kind)
}
