package credential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"holdfast/backend/base/text"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Table holds this node's own secrets, in its unreplicated file.
const Table = "local_secrets"

// localSecret is a row of Table.
type localSecret struct {
	Name  string `gorm:"column:id;primaryKey"`
	SetBy string
	SetAt time.Time
	// Sealed holds the values, encrypted.
	Sealed string `gorm:"column:secrets"`
}

func (localSecret) TableName() string { return Table }

// open decrypts a secret's values.
func (s *Service) open(row *localSecret) (keys, error) {
	found := keys{}
	if row.Sealed == "" {
		return found, nil
	}
	plain, err := s.store.Keyring().Open(Table+"/"+row.Name, row.Sealed)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(plain, &found) != nil {
		return nil, errors.New("it is damaged") // the parser's error could quote a value
	}
	return found, nil
}

// describe returns what people may see of a secret.
func (s *Service) describe(row *localSecret, found keys) *wire.Secret {
	names := []string{}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		if key != "" {
			names = append(names, key)
		}
	}
	return &wire.Secret{Name: row.Name, Node: s.config.Node, Keys: names, SetBy: row.SetBy, SetAt: row.SetAt}
}

func (s *Service) readLocal(ctx context.Context, name string) (keys, error) {
	row := localSecret{Name: name}
	if err := s.store.Local(ctx).Find(&row).Error; err != nil {
		return nil, err
	}
	if row.Sealed == "" {
		return nil, fmt.Errorf("it is not set there; run `holdfast secret set %s` against that node", name)
	}
	return s.open(&row)
}

// Set stores a secret on this node, or with NAME#KEY one of its keys.
// A whole secret that is a JSON object has that object's keys.
func (s *Service) Set(ctx context.Context, name string, value secret.Value) (*wire.Secret, error) {
	if err := identity.Require(ctx, identity.Admin, "set secrets"); err != nil {
		return nil, err
	}
	if err := text.Check([]byte(value.Reveal())); err != nil {
		return nil, fault.New(fault.InvalidArgument, "the secret %v", err)
	}
	line := withoutLineEnd(value.Reveal())
	if line == "" || len(line) > largestSecret || !utf8.ValidString(line) {
		return nil, fault.New(fault.InvalidArgument,
			"a secret is UTF-8 text of at most %d KB, and not empty", largestSecret>>10)
	}
	return s.amend(ctx, name, "set", func(ref Ref, found keys) (keys, error) {
		if ref.Key == "" {
			return keysIn(value.Reveal()), nil
		}
		if _, bare := found[""]; bare {
			return nil, fault.New(fault.Conflict,
				"the secret %s is one value with no keys; set it whole, or delete it first", ref.Path)
		}
		found[ref.Key] = line
		return found, nil
	})
}

// Delete removes a secret from this node, or with NAME#KEY one of its keys.
func (s *Service) Delete(ctx context.Context, name string) (*wire.Secret, error) {
	if err := identity.Require(ctx, identity.Admin, "delete secrets"); err != nil {
		return nil, err
	}
	return s.amend(ctx, name, "delete", func(ref Ref, found keys) (keys, error) {
		_, has := found[ref.Key]
		if len(found) == 0 || ref.Key != "" && !has {
			return nil, fault.New(fault.NotFound, "node %s has no secret %s", s.config.Node, ref)
		}
		maps.DeleteFunc(found, func(key, _ string) bool { return ref.Key == "" || key == ref.Key })
		return found, nil
	})
}

// editKeys gets the keys that a secret has, and returns those that it is to have.
type editKeys func(ref Ref, found keys) (keys, error)

func (s *Service) amend(ctx context.Context, name, action string, edit editKeys) (*wire.Secret, error) {
	ref, err := ParseRef(Local + ":" + strings.TrimPrefix(name, Local+":"))
	if err != nil || strings.Contains(ref.Path, ":") {
		return nil, fault.New(fault.InvalidArgument,
			"name the secret as NAME or NAME#KEY, with no spaces; Holdfast writes only to the provider local")
	}
	row := &localSecret{Name: ref.Path}
	var edited keys
	err = s.store.Local(ctx).Transaction(func(db *gorm.DB) error {
		if err := db.Find(row).Error; err != nil {
			return err
		}
		found, err := s.open(row)
		if err != nil {
			return err
		}
		edited, err = edit(ref, found)
		if err != nil {
			return err
		}
		return s.save(ctx, db, row, edited)
	})
	if err != nil {
		return nil, err
	}
	s.store.Notify(store.Change{Table: Table, ID: row.Name})
	event := audit.Event{Action: action, Object: "Secret " + ref.String(), Detail: "On node " + s.config.Node + "."}
	s.config.Trail.Spool(ctx, audit.Done, event)
	return s.describe(row, edited), nil
}

// save stores a secret's keys, or deletes the secret if none is left.
func (s *Service) save(ctx context.Context, db *gorm.DB, row *localSecret, values keys) error {
	if len(values) == 0 {
		return db.Delete(row).Error
	}
	plain, err := json.Marshal(values)
	if err != nil {
		return err
	}
	row.Sealed = s.store.Keyring().Seal(Table+"/"+row.Name, plain)
	row.SetBy = identity.From(ctx).Name
	row.SetAt = time.Now().UTC()
	return db.Save(row).Error
}

// List returns this node's secrets, by name.
func (s *Service) List(ctx context.Context) ([]*wire.Secret, error) {
	if err := identity.Require(ctx, identity.Admin, "list secrets"); err != nil {
		return nil, err
	}
	var rows []*localSecret
	if err := s.store.Local(ctx).Order("id").Find(&rows).Error; err != nil {
		return nil, err
	}
	all := make([]*wire.Secret, len(rows))
	for i, row := range rows {
		found, err := s.open(row)
		if err != nil {
			return nil, err
		}
		all[i] = s.describe(row, found)
	}
	return all, nil
}

// Kind describes this node's secrets to `get`.
func (s *Service) Kind() catalog.Kind {
	item := func(one *wire.Secret) catalog.Item {
		cells := []string{one.Node, strings.Join(one.Keys, ","), one.SetBy, one.SetAt.UTC().Format(time.RFC3339)}
		return catalog.Item{Name: one.Name, Object: one, Cells: cells}
	}
	return catalog.Kind{
		Names:   catalog.Names{Name: "Secret", Plural: "secrets"},
		Columns: []string{"NODE", "KEYS", "SET BY", "SET AT"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			all, err := s.List(ctx)
			return catalog.Items(all, name, item), err
		},
	}
}
