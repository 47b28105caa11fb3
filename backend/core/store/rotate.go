package store

import (
	"context"
	"errors"

	"github.com/fxamacker/cbor/v2"
	"gorm.io/gorm"

	"holdfast/backend/base/secret"
)

// AddDataKey makes a key that seals all secrets from this Update on, and returns its id.
// The older keys stay until DropOldKeys, as nodes that are away still need them.
func (s *Store) AddDataKey(tx *Tx) (id string, err error) {
	tx.dependOnKeyring() // and so on the cluster key
	tx.BumpGuard(KeysTable)
	clusterKey, err := s.ClusterKey()
	if err != nil {
		return "", err
	}
	return addKey(tx, clusterKey, secret.ForData)
}

// Reseal moves every replicated secret to the newest key, and returns how many rows it rewrote.
func (s *Store) Reseal(ctx context.Context) (count int, err error) {
	err = eachOutdated(s.reader.WithContext(ctx), s.Keyring().CurrentID(), func(table, id string) error {
		count++
		return s.Update(ctx, func(tx *Tx) error { return tx.reseal(table, id) })
	})
	return count, err
}

func (tx *Tx) reseal(table, id string) error {
	key := rowKey{table, id}
	columns := map[string]any{}
	if tx.depend(key) == 0 {
		return nil
	}
	err := tx.DB().Table(table).Where("id = ?", id).Take(&columns).Error
	for name, value := range columns {
		var errColumn error
		columns[name], errColumn = columnValue(value)
		err = errors.Join(err, errColumn)
	}
	sealed, _ := columns["secrets"].(string)
	if err != nil || sealed == "" {
		return err
	}
	tx.dependOnKeyring()
	delete(columns, "id")
	delete(columns, "version")
	columns["secrets"], err = tx.tracked.store.Keyring().Reseal(table+"/"+id, sealed)
	if err != nil {
		return err
	}
	encoded, err := cbor.Marshal(columns)
	tx.pending[table] = map[string]*pendingWrite{id: {columns: encoded}}
	return err
}

// ResealLocal moves this node's own secrets to the newest key.
func (s *Store) ResealLocal(ctx context.Context) error {
	return eachOutdated(s.Local(ctx), s.Keyring().CurrentID(), func(table, id string) error {
		return s.Local(ctx).Transaction(func(db *gorm.DB) error {
			var sealed string
			if err := db.Table(table).Where("id = ?", id).Select("secrets").Scan(&sealed).Error; err != nil || sealed == "" {
				return err
			}
			sealed, err := s.Keyring().Reseal(table+"/"+id, sealed)
			return errors.Join(err, db.Table(table).Where("id = ?", id).Update("secrets", sealed).Error)
		})
	})
}

// eachOutdated visits the rows that an older key sealed. In either file, what is sealed
// is in a column named secrets, and its owner is the table and the id with a slash between.
func eachOutdated(db *gorm.DB, currentKey string, visit func(table, id string) error) error {
	var tables []string
	err := db.Raw("SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = " +
		"'secrets'").Scan(&tables).Error
	if err != nil {
		return err
	}
	return each(tables, func(table string) error {
		var ids []string
		underOldKeys := db.Table(table).Where("secrets != '' AND secrets NOT LIKE ?", currentKey+":%")
		if err := underOldKeys.Pluck("id", &ids).Error; err != nil {
			return err
		}
		return each(ids, func(id string) error { return visit(table, id) })
	})
}
