package credential

import (
	"context"
	"errors"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// RotateKey makes a new encryption key, and moves all stored secrets to it.
// Each other node moves its own when it hears.
func (s *Service) RotateKey(ctx context.Context) (rotation wire.KeyRotation, err error) {
	if err := identity.Require(ctx, identity.Admin, "rotate the encryption key"); err != nil {
		return rotation, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) (err error) {
		rotation.Key, err = s.store.AddDataKey(tx)
		audit.Write(ctx, tx, audit.Event{Action: "rotate-key", Object: "Key " + rotation.Key})
		return err
	})
	if err != nil {
		return rotation, err
	}
	rotation.Resealed, err = s.store.Reseal(ctx)
	return rotation, errors.Join(err, s.store.ResealLocal(ctx))
}
