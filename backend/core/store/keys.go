package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"gorm.io/gorm"

	"holdfast/backend/base/secret"
)

// KeysTable holds the keys, wrapped by the cluster key.
const KeysTable = "keys"

type keyRow struct {
	Row
	Purpose secret.Purpose
	Wrapped []byte
}

func (keyRow) TableName() string { return KeysTable }

func (r *keyRow) key() secret.WrappedKey {
	return secret.WrappedKey{ID: r.ID, Purpose: r.Purpose, Wrapped: r.Wrapped}
}

func (r *keyRow) sealsData() bool {
	return r.Purpose == secret.ForData || r.Purpose == secret.ForOldData
}

// Keyring returns the cluster's keys. It is nil until EnsureKeys has run once in the cluster's life.
func (s *Store) Keyring() *secret.Keyring { return s.keyring.Load() }

// EnsureKeys makes the first keys that the cluster key wraps, unless they exist.
func (s *Store) EnsureKeys(ctx context.Context) error {
	if s.Keyring() != nil {
		return nil
	}
	clusterKey, err := s.ClusterKey()
	if err != nil {
		return err
	}
	return s.Update(ctx, func(tx *Tx) error {
		tx.Guard(KeysTable)
		if existing, err := Select[keyRow](tx, nil); err != nil || len(existing) > 0 {
			return err
		}
		for _, purpose := range []secret.Purpose{secret.ForData, secret.ForDigests} {
			if _, err := addKey(tx, clusterKey, purpose); err != nil {
				return err
			}
		}
		return nil
	})
}

// addKey puts a new key, and returns its id.
func addKey(tx *Tx, clusterKey []byte, purpose secret.Purpose) (id string, err error) {
	key, err := secret.NewWrappedKey(clusterKey, purpose)
	tx.Put(&keyRow{Row{ID: key.ID}, key.Purpose, key.Wrapped})
	return key.ID, err
}

// loadKeyring opens the stored keys with whichever cluster key wraps them.
func (s *Store) loadKeyring(ctx context.Context) error {
	rows, err := Find[keyRow](s.Reader(ctx), func(db *gorm.DB) *gorm.DB { return db.Order("version") })
	if err != nil || len(rows) == 0 {
		return err
	}
	held, _, errHeld := s.ClusterKeys()
	version, errVersion := GuardVersion(s.Reader(ctx), KeysTable)
	if err := errors.Join(errHeld, errVersion); err != nil {
		return err
	}
	keys := make([]secret.WrappedKey, len(rows))
	for i, row := range rows {
		keys[i] = row.key()
	}
	var keyring *secret.Keyring
	for _, clusterKey := range held {
		keyring, err = secret.NewKeyring(clusterKey, keys)
		if err == nil {
			keyring.Inherit(s.Keyring())
			s.keyring.Store(keyring)
			s.keyringVersion.Store(version)
			return s.useClusterKey(clusterKey, statusOf(rows).Old == 0)
		}
	}
	return fmt.Errorf("%s: %w", filepath.Join(s.dir, clusterKeyFile), err)
}

// dependOnKeyring comes before sealing. It makes the Update stale if the keys change, so that
// nothing that an old key has sealed can land after the search for such rows.
func (tx *Tx) dependOnKeyring() {
	guard := rowKey{guardsTable, KeysTable}
	if _, read := tx.read[guard]; !read {
		tx.read[guard] = tx.tracked.store.keyringVersion.Load()
	}
}
