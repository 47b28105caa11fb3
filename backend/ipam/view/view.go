// Package view answers questions about hosts, Subnets, pools, templates and addresses. It changes nothing.
package view

import (
	"context"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/store"
)

// Read checks that the caller is a viewer, and reads the state of one moment.
func Read[T any](ctx context.Context, st *store.Store, read func(store.Reader) (T, error)) (result T, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return result, err
	}
	err = st.View(ctx, func(r store.Reader) (err error) {
		result, err = read(r)
		return err
	})
	return result, err
}

// ReadBulk is Read for an answer that grows with the fleet. A node holds few of those at once.
func ReadBulk[T any](ctx context.Context, st *store.Store, read func(store.Reader) (T, error)) (result T, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return result, err
	}
	if err := admission.Bulk(ctx); err != nil {
		return result, err
	}
	return Read(ctx, st, read)
}
