package failover

import (
	"context"
	"errors"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// Entries applies one plan or one controller at a time, given in JSON or YAML as a configuration file lists it.
type Entries struct {
	catalog *catalog.Catalog
	cache   *state.Cache
}

// PutPlan applies one plan.
func (e *Entries) PutPlan(ctx context.Context, id string, entry []byte, opts catalog.Options) (*catalog.Result, error) {
	if err := identity.RequireOn(ctx, "change plans", identity.Plan(id)); err != nil {
		return nil, err
	}
	return e.put(ctx, map[string]string{"kind": spec.KindPlan, "id": id}, entry, opts)
}

// PutController applies one controller. Without a category it stays in its list, and a new one is infrastructure.
func (e *Entries) PutController(
	ctx context.Context, id, category string, entry []byte, opts catalog.Options,
) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Admin, "register or change controllers"); err != nil {
		return nil, err
	}
	stored, err := e.cache.Controller(ctx, id)
	if err != nil {
		return nil, err
	}
	if category == "" && stored != nil {
		category = stored.Category
	}
	if category == "" {
		category = spec.Infrastructure
	}
	return e.put(ctx, map[string]string{"kind": spec.KindController, "id": id, "category": category}, entry, opts)
}

func (e *Entries) put(
	ctx context.Context, header map[string]string, entry []byte, opts catalog.Options,
) (*catalog.Result, error) {
	file := manifest.File{Name: "body", Content: entry, Wrapper: &manifest.Wrapper{Header: header, Key: "config"}}
	result, err := e.catalog.Apply(ctx, []manifest.File{file}, opts)
	// The caller sent the entry alone, so its paths start there.
	if invalid, ok := errors.AsType[*fault.Error](err); ok {
		for i, problem := range invalid.Problems {
			invalid.Problems[i].Path = strings.TrimPrefix(problem.Path, "config.")
		}
	}
	return result, err
}
