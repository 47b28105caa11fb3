package store

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"gorm.io/gorm"

	"holdfast/backend/base/secret"
)

// Local returns the database of what is this node's alone. It is not replicated and
// needs no quorum: use GORM on it directly. It has one connection, and writes are durable.
func (s *Store) Local(ctx context.Context) *gorm.DB { return s.local.WithContext(ctx) }

func (s *Store) openLocal(ctx context.Context) error {
	path := filepath.Join(s.dir, localFile)
	damage, err := damageIn(ctx, path)
	if err != nil {
		return err
	}
	if damage != "" {
		return fmt.Errorf("%s is damaged (%s), and no log or peer holds what it did; move the data folder away, "+
			"then restore a backup, or in a cluster remove this node and let it join again", path, damage)
	}
	pool, err := s.openPool(path, forWriting+"&_pragma=synchronous(FULL)")
	if err != nil {
		return err
	}
	pool.SetMaxOpenConns(1)
	migrator, err := newMigrator(pool, "local")
	if err != nil {
		return err
	}
	current, newest, err := migrator.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read %s: %w", localFile, err)
	}
	if current > newest {
		return fmt.Errorf("%s was written by a newer Holdfast; run that version", localFile)
	}
	if current > 0 && current < newest {
		if err := s.keepCopy(ctx, pool, fmt.Sprintf("local-%d.db", current)); err != nil {
			return err
		}
	}
	if _, err := migrator.Up(ctx); err != nil {
		return fmt.Errorf("migrate %s: %w", localFile, err)
	}
	s.local, err = withGORM(pool)
	return err
}

// Setting returns a value that SetSetting saved on this node, or "".
func (s *Store) Setting(ctx context.Context, name string) (value string, err error) {
	err = s.Local(ctx).Raw("SELECT value FROM settings WHERE name = ?", name).Scan(&value).Error
	return value, err
}

// SetSetting saves a value on this node.
func (s *Store) SetSetting(ctx context.Context, name, value string) error {
	return s.Local(ctx).Exec("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value).Error
}

// localRecord is what SaveLocal encrypts. A value's JSON holds only masks, so its secrets go beside it.
type localRecord struct {
	Value   any               `json:"value"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// SaveLocal keeps the struct that value points to on this node, encrypted, secrets included. It needs no quorum.
func (s *Store) SaveLocal(ctx context.Context, name string, value any) error {
	plain, err := json.Marshal(localRecord{value, secret.Collect(value)})
	if err != nil {
		return err
	}
	// Sealed while it has the one connection, so that ResealLocal cannot pass between the sealing and the write.
	return s.Local(ctx).Transaction(func(db *gorm.DB) error {
		sealed := s.Keyring().Seal("records/"+name, plain)
		return db.Exec("INSERT OR REPLACE INTO records (id, secrets) VALUES (?, ?)", name, sealed).Error
	})
}

// LoadLocal reads what SaveLocal kept into a struct, which it leaves as it is if there is nothing.
func (s *Store) LoadLocal(ctx context.Context, name string, into any) error {
	var sealed string
	err := s.Local(ctx).Raw("SELECT secrets FROM records WHERE id = ?", name).Scan(&sealed).Error
	if err != nil || sealed == "" {
		return err
	}
	plain, err := s.Keyring().Open("records/"+name, sealed)
	if err != nil {
		return err
	}
	record := localRecord{Value: into}
	if json.Unmarshal(plain, &record) != nil || len(secret.Unmask(into, record.Secrets)) > 0 {
		return fmt.Errorf("this node's record %q is damaged", name)
	}
	return nil
}
