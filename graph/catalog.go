package graph

import (
	"context"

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

func (m mutation) Apply(ctx context.Context, inputs []*model.FileInput, dryRun, force bool, node, reason, version string) (*catalog.Result, error) {
	return m.services.Catalog.Apply(ctx, filesOf(inputs...), catalog.Options{DryRun: dryRun, Force: force, Node: node, Reason: reason, Version: version})
}

func filesOf(inputs ...*model.FileInput) []manifest.File {
	files := make([]manifest.File, len(inputs))
	for i, input := range inputs {
		files[i] = manifest.File{Name: input.Name, Content: []byte(input.Content)}
	}
	return files
}

func (m mutation) Delete(ctx context.Context, object catalog.Ref, reason string) (*catalog.Change, error) {
	change, err := m.services.Catalog.Delete(ctx, object, reason)
	return &change, err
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
