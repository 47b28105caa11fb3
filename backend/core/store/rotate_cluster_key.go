package store

import (
	"errors"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
)

// KeysFormat is the first format in which the cluster key can change, and keys are dropped.
const KeysFormat = 2

// KeyStatus says how the stored keys stand.
type KeyStatus struct {
	// Current is the data key that seals, and Since the entry that last wrote it.
	Current string
	Since   uint64
	// Old counts the other data keys.
	Old int
	// Rotated is the entry that last changed the cluster key, or 0.
	Rotated uint64
}

// ReadKeyStatus reads it.
func ReadKeyStatus(r Reader) (KeyStatus, error) {
	rows, err := Select[keyRow](r, nil)
	return statusOf(rows), err
}

func statusOf(rows []*keyRow) (status KeyStatus) {
	dataKeys := 0
	for _, row := range rows {
		if row.sealsData() {
			dataKeys++
		}
		if row.Purpose == secret.ForData && row.Version >= status.Since {
			status.Current = row.ID
			status.Since = row.Version
		}
		if row.Purpose == secret.ForSessions {
			status.Rotated = row.Version
		}
	}
	status.Old = max(0, dataKeys-1)
	return status
}

// MoveToClusterKey wraps the stored keys in a new cluster key, which every member must hold already. It adds a data
// key and a key for sign-ins that the old cluster key never wrapped, and returns the data key's id.
func (s *Store) MoveToClusterKey(tx *Tx, next []byte) (id string, err error) {
	tx.dependOnKeyring()
	tx.BumpGuard(KeysTable)
	previous, err := s.ClusterKey()
	if err != nil {
		return "", err
	}
	rows, err := Select[keyRow](tx, nil)
	if err != nil {
		return "", err
	}
	for _, row := range rows {
		if row.Purpose == secret.ForSessions {
			tx.Delete(row)
			continue
		}
		// The rows of one entry have one version, which then could not say which data key is the newest.
		if row.Purpose == secret.ForData {
			row.Purpose = secret.ForOldData
		}
		row.Wrapped, err = row.key().Rewrap(previous, next)
		if err != nil {
			return "", err
		}
		tx.Put(row)
	}
	_, errSessions := addKey(tx, next, secret.ForSessions)
	id, err = addKey(tx, next, secret.ForData)
	return id, errors.Join(err, errSessions)
}

// ErrKeysChanged ends a step of one rotation that another has overtaken.
var ErrKeysChanged = fault.New(fault.Conflict, "the keys or the members changed meanwhile; try again")

// DropOldKeys deletes every data key but the current one, to which each member must have moved its local secrets.
// A node that applies this also erases its earlier cluster keys. It returns how many it deleted.
func (s *Store) DropOldKeys(tx *Tx, current string) (count int, err error) {
	tx.Guard(KeysTable)
	rows, err := Select[keyRow](tx, nil)
	if err != nil {
		return 0, err
	}
	if statusOf(rows).Current != current {
		return 0, ErrKeysChanged
	}
	if err := eachOutdated(tx.DB(), current, func(string, string) error { return ErrKeysChanged }); err != nil {
		return 0, err
	}
	for _, row := range rows {
		if row.sealsData() && row.ID != current {
			tx.Delete(row)
			count++
		}
	}
	return count, nil
}
