package state

import (
	"context"

	"holdfast/backend/core/store"
)

// Cache keeps decoded rows in memory until they change. Nobody may alter what it returns.
type Cache struct {
	plans       *store.Cache[Plan, *Plan]
	statuses    *store.Cache[Status, *Status]
	controllers *store.Cache[Controller, *Controller]
	graph       *store.Derived[*Graph]
	changed     *store.Derived[map[string]string]
}

// NewCache returns an empty cache of a store.
func NewCache(st *store.Store) *Cache {
	return &Cache{
		plans:       store.NewCache[Plan](st),
		statuses:    store.NewCache[Status](st),
		controllers: store.NewCache[Controller](st),
		graph:       store.NewDerived(st, readGraph, PlansTable, ControllersTable),
		changed:     store.NewDerived(st, readChangedManifests, FailuresTable),
	}
}

// Controller returns a controller, or nil.
func (c *Cache) Controller(ctx context.Context, id string) (*Controller, error) {
	return c.controllers.Get(ctx, id)
}

// Graph returns the same graph for as long as no plan or controller changes.
func (c *Cache) Graph(ctx context.Context) (*Graph, error) { return c.graph.Get(ctx) }

// ChangedManifests says, by id, why the controllers that no longer offer what was registered are failing.
func (c *Cache) ChangedManifests(ctx context.Context) (map[string]string, error) {
	return c.changed.Get(ctx)
}

func readChangedManifests(r store.Reader) (map[string]string, error) {
	failures, err := store.Select[Failure](r, nil)
	reasons := map[string]string{}
	for _, failure := range failures {
		if failure.ManifestChanged {
			reasons[failure.ID] = failure.Reason
		}
	}
	return reasons, err
}
