package credential

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Table holds this node's own secrets, in its unreplicated file.
const Table = "local_secrets"

// Secret is one of this node's own, as people may see it: without its values.
type Secret struct {
	Name  string    `json:"name" gorm:"column:id;primaryKey"`
	Node  string    `json:"node" gorm:"-"`
	Keys  []string  `json:"keys" gorm:"-"`
	SetBy string    `json:"setBy"`
	SetAt time.Time `json:"setAt"`

	Sealed string `json:"-" gorm:"column:secrets"`
}

// TableName names the table for GORM.
func (Secret) TableName() string { return Table }

// open returns the values, and notes their keys.
func (s *Service) open(row *Secret) (found keys, err error) {
	if found = (keys{}); row.Sealed != "" {
		plain, err := s.store.Keyring().Open(Table+"/"+row.Name, row.Sealed)
		if err != nil || json.Unmarshal(plain, &found) != nil {
			return nil, cmp.Or(err, errors.New("it is damaged"))
		}
	}
	s.describe(row, found)
	return found, nil
}

func (s *Service) describe(row *Secret, found keys) {
	row.Node, row.Keys = s.config.Node, slices.DeleteFunc(slices.AppendSeq([]string{}, maps.Keys(found)), func(key string) bool { return key == "" })
	slices.Sort(row.Keys)
}

func (s *Service) readLocal(ctx context.Context, name string) (keys, error) {
	row := Secret{Name: name}
	if err := s.store.Local(ctx).Find(&row).Error; err != nil || row.Sealed == "" {
		return nil, cmp.Or(err, fmt.Errorf("it is not set there; run `holdfast secret set %s` against that node", name))
	}
	return s.open(&row)
}

// Set stores a secret on this node, or with NAME#KEY one of its keys. A whole secret that is a JSON object has that object's keys.
func (s *Service) Set(ctx context.Context, name string, value secret.Value) (*Secret, error) {
	if err := identity.Require(ctx, identity.Admin, "set secrets"); err != nil {
		return nil, err
	}
	text := withoutLineEnd(value.Reveal())
	if text == "" || len(text) > largestSecret || !utf8.ValidString(text) {
		return nil, fault.New(fault.InvalidArgument, "a secret is UTF-8 text of at most %d KB, and not empty", largestSecret>>10)
	}
	return s.amend(ctx, name, "set", func(ref Ref, found keys) (keys, error) {
		if ref.Key == "" {
			return keysIn(value.Reveal()), nil
		}
		if _, bare := found[""]; bare {
			return nil, fault.New(fault.Conflict, "the secret %s is one value with no keys; set it whole, or delete it first", ref.Path)
		}
		found[ref.Key] = text
		return found, nil
	})
}

// Delete removes a secret from this node, or with NAME#KEY one of its keys.
func (s *Service) Delete(ctx context.Context, name string) (*Secret, error) {
	if err := identity.Require(ctx, identity.Admin, "delete secrets"); err != nil {
		return nil, err
	}
	return s.amend(ctx, name, "delete", func(ref Ref, found keys) (keys, error) {
		if _, has := found[ref.Key]; len(found) == 0 || ref.Key != "" && !has {
			return nil, fault.New(fault.NotFound, "node %s has no secret %s", s.config.Node, ref)
		}
		maps.DeleteFunc(found, func(key, _ string) bool { return ref.Key == "" || key == ref.Key })
		return found, nil
	})
}

func (s *Service) amend(ctx context.Context, name, action string, change func(Ref, keys) (keys, error)) (*Secret, error) {
	ref, err := ParseRef(Local + ":" + strings.TrimPrefix(name, Local+":"))
	if err != nil || strings.Contains(ref.Path, ":") {
		return nil, fault.New(fault.InvalidArgument, "name the secret as NAME or NAME#KEY, with no spaces; Holdfast writes only to the provider local")
	}
	row := &Secret{Name: ref.Path}
	err = s.store.Local(ctx).Transaction(func(db *gorm.DB) error {
		if err := db.Find(row).Error; err != nil {
			return err
		}
		found, err := s.open(row)
		if err == nil {
			found, err = change(ref, found)
		}
		if s.describe(row, found); err != nil {
			return err
		} else if len(found) == 0 {
			return db.Delete(row).Error
		}
		plain, err := json.Marshal(found)
		row.Sealed, row.SetBy, row.SetAt = s.store.Keyring().Seal(Table+"/"+row.Name, plain), identity.From(ctx).Name, time.Now().UTC()
		return errors.Join(err, db.Save(row).Error)
	})
	if err != nil {
		return nil, err
	}
	s.store.Notify(store.Change{Table: Table, ID: row.Name})
	s.config.Trail.Spool(ctx, audit.Done, audit.Event{Action: action, Object: "Secret " + ref.String(), Detail: "On node " + s.config.Node + "."})
	return row, nil
}

// List returns this node's secrets, by name.
func (s *Service) List(ctx context.Context) (all []*Secret, err error) {
	if err := identity.Require(ctx, identity.Admin, "list secrets"); err != nil {
		return nil, err
	}
	err = s.store.Local(ctx).Order("id").Find(&all).Error
	for i := 0; i < len(all) && err == nil; i++ {
		_, err = s.open(all[i])
	}
	return all, err
}

// Kind describes this node's secrets to `get`.
func (s *Service) Kind() catalog.Kind {
	return catalog.Kind{
		Names: catalog.Names{Name: "Secret", Plural: "secrets"}, Columns: []string{"NODE", "KEYS", "SET BY", "SET AT"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			all, err := s.List(ctx)
			return catalog.Items(all, name, func(row *Secret) catalog.Item {
				return catalog.Item{Name: row.Name, Object: row, Cells: []string{row.Node, strings.Join(row.Keys, ","), row.SetBy, row.SetAt.UTC().Format(time.RFC3339)}}
			}), err
		},
	}
}
