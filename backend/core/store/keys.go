package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
			key, err := secret.NewWrappedKey(clusterKey, purpose)
			if err != nil {
				return err
			}
			tx.Put(&keyRow{Row{ID: key.ID}, key.Purpose, key.Wrapped})
		}
		return nil
	})
}

func (s *Store) loadKeyring(ctx context.Context) error {
	rows, err := Find[keyRow](s.Reader(ctx), func(db *gorm.DB) *gorm.DB { return db.Order("version") })
	if err != nil || len(rows) == 0 {
		return err
	}
	clusterKey, err := s.ClusterKey()
	if err != nil {
		return err
	}
	keys := make([]secret.WrappedKey, len(rows))
	for i, row := range rows {
		keys[i] = secret.WrappedKey{ID: row.ID, Purpose: row.Purpose, Wrapped: row.Wrapped}
	}
	keyring, err := secret.NewKeyring(clusterKey, keys)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(s.dir, clusterKeyFile), err)
	}
	s.keyring.Store(keyring)
	return nil
}

// SetClusterKey saves the key of the cluster that this node founds or joins.
func (s *Store) SetClusterKey(key []byte) error {
	return secret.WriteFile(filepath.Join(s.dir, clusterKeyFile), []byte(base64.StdEncoding.EncodeToString(key)+"\n"))
}

// ClusterKey returns the key that wraps all others.
func (s *Store) ClusterKey() ([]byte, error) {
	path := filepath.Join(s.dir, clusterKeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the stored secrets cannot be read without the cluster key; put the file back from a copy: %w",
			err)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != secret.KeySize {
		return nil, fmt.Errorf("%s does not hold a key", path)
	}
	return key, nil
}
