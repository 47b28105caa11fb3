package controlplane

import (
	"context"
	_ "embed"
	"strconv"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

//go:embed fields.txt
var fields string

// CatalogKind describes ControlPlanes to `get` and `delete`.
func (s *Service) CatalogKind() catalog.Kind {
	return catalog.Kind{
		Names:   catalog.Names{Name: Kind, Plural: "controlplanes", Namespaced: true},
		Columns: []string{"NODE", "STATE", "IMAGE", "RESTARTS", "ERROR"},
		Schema:  manifest.SchemaOf(Manifest{}, fields), StoredIn: Table, PerNode: true,
		List:   s.items,
		Delete: s.markDeleted,
	}
}

func (s *Service) items(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
	deployments, err := store.Select[deployment](s.store.Reader(ctx), nil)
	if err != nil {
		return nil, err
	}
	var items []catalog.Item
	for _, d := range deployments {
		if namespace != "" && namespace != d.Namespace || name != "" && name != d.Name {
			continue
		}
		status, err := s.status(ctx, d)
		if err != nil {
			return nil, err
		}
		object := d.manifest()
		object.Metadata.UID, object.Metadata.Generation, object.Metadata.CreationTimestamp = d.UUID, d.Generation, d.Created
		object.Status = &status
		items = append(items, catalog.Item{
			Namespace: d.Namespace,
			Name:      d.Name,
			Cells:     []string{d.ID, string(status.RuntimeState), status.Image, strconv.Itoa(status.RestartCount), status.LastError},
			Object:    object,
			Node:      d.ID,
			Declared:  d.manifest(),
		})
	}
	return items, nil
}
