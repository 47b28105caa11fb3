package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"gorm.io/gorm/schema"

	"holdfast/backend/base/secret"
)

// Row is embedded in every replicated model.
type Row struct {
	ID string `json:"id" gorm:"primaryKey"`
	// Version is the index of the entry that last wrote the row, and 0 before it is stored.
	Version uint64 `json:"-"`
}

func (r *Row) row() *Row { return r }

// Sealed is embedded in a model that has secret.Value fields. Its JSON columns hold
// only masks; the column "secrets" holds the plain texts, encrypted together.
type Sealed struct {
	Secrets string `json:"-"`
}

func (s *Sealed) sealed() *Sealed { return s }

// Model is a pointer to a GORM model that embeds Row.
type Model interface {
	TableName() string
	row() *Row
}

// pointerTo lets a generic function name the struct, and still call Model's methods.
type pointerTo[T any] interface {
	*T
	Model
}

type sealedModel interface{ sealed() *Sealed }

func ownerOf(m Model) string { return m.TableName() + "/" + m.row().ID }

func (s *Store) seal(m Model) error {
	secrets := secret.Collect(m)
	holder, ok := m.(sealedModel)
	switch {
	case len(secrets) == 0:
		if ok {
			holder.sealed().Secrets = ""
		}
		return nil
	case !ok:
		return fmt.Errorf("%s has secrets, and its model does not embed store.Sealed", ownerOf(m))
	}
	for path, plain := range secrets {
		if plain == secret.Mask {
			return fmt.Errorf("%s: %s is a mask, and storing it would lose the secret", ownerOf(m), path)
		}
	}
	plain, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	holder.sealed().Secrets = s.Keyring().Seal(ownerOf(m), plain)
	return nil
}

func (s *Store) unseal(m Model) error {
	holder, ok := m.(sealedModel)
	if !ok || holder.sealed().Secrets == "" {
		return nil
	}
	plain, err := s.Keyring().Open(ownerOf(m), holder.sealed().Secrets)
	if err != nil {
		return err
	}
	var secrets map[string]string
	if json.Unmarshal(plain, &secrets) != nil {
		return fmt.Errorf("the secrets of %s are damaged", ownerOf(m))
	}
	missing := secret.Unmask(m, secrets)
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks the secrets %v", ownerOf(m), missing)
	}
	return nil
}

var schemas sync.Map

// columnsOf returns a model's finished columns, apart from id and version.
func columnsOf(m Model) (map[string]any, error) {
	parsed, err := schema.Parse(m, &schemas, schema.NamingStrategy{})
	if err != nil {
		return nil, err
	}
	columns := make(map[string]any, len(parsed.DBNames))
	model := reflect.ValueOf(m)
	for name, field := range parsed.FieldsByDBName {
		if name == "id" || name == "version" || !field.Creatable {
			continue
		}
		// This tag is for a column that a cluster at an earlier format lacks.
		if field.Tag.Get("store") == "omitempty" && field.ReflectValueOf(context.Background(), model).IsZero() {
			continue
		}
		value, _ := field.ValueOf(context.Background(), model)
		columns[name], err = columnValue(value)
		if err != nil {
			return nil, fmt.Errorf("%s: column %s: %w", ownerOf(m), name, err)
		}
	}
	return columns, nil
}

// columnValue reduces a Go value to one of SQLite's: nil, int64, float64, string or []byte.
func columnValue(value any) (any, error) {
	value, err := driver.DefaultParameterConverter.ConvertValue(value)
	switch v := value.(type) {
	case bool:
		if v {
			return int64(1), nil
		}
		return int64(0), nil
	case time.Time:
		return v.UTC().Format(timeLayout), nil
	}
	return value, err
}
