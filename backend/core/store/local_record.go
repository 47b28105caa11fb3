package store

import (
	"context"
	"encoding/json"
	"fmt"

	"holdfast/backend/base/secret"
)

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
	sealed := s.Keyring().Seal("records/"+name, plain)
	return s.Local(ctx).Exec("INSERT OR REPLACE INTO records (id, secrets) VALUES (?, ?)", name, sealed).Error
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
