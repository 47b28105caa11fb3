// Package secrets keeps the values of the stored secrets that templates name.
//
// A value is read when its template is applied, and is then replicated, encrypted. So every node renders and serves the
// same file, whichever of them can reach the provider. Earlier values stay, as earlier files and rollbacks need them.
package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/state"
)

// Row is one value of a secret.
type Row struct {
	store.Row
	store.Sealed
	Ref    string
	ReadAt time.Time
	Salt   string
	Value  secret.Value `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Row) TableName() string { return state.SecretsTable }

func (r *Row) forFile() netplan.Secret { return netplan.Secret{ID: r.ID, Value: r.Value, Salt: r.Salt} }

// folder must be a part of a secret's path. An operator can read what a template names, and must not get at the
// passwords of BMCs in that way.
const folder = "netplan"

var plainRef = regexp.MustCompile(`^[\w./:#-]+$`)

// RefOf returns the reference for what a template calls a secret. One that names no provider is local.
func RefOf(name string) (string, error) {
	if !strings.Contains(name, ":") {
		name = credential.Local + ":" + name
	}
	ref, err := credential.ParseRef(name)
	if err != nil || !plainRef.MatchString(name) || !slices.Contains(strings.Split(ref.Path, "/"), folder) {
		return "", errors.New(`a template can name only a secret with netplan as a part of its path, ` +
			`such as "netplan/wifi" or "vault:kv/netplan/wifi#psk"`)
	}
	return ref.String(), nil
}

// IsOf reports whether a reference that RefOf gave is in a namespace's own folder.
func IsOf(namespace, reference string) bool {
	ref, err := credential.ParseRef(reference)
	parts := strings.Split(ref.Path, "/")
	below := parts[slices.Index(parts, folder)+1:]
	return err == nil && len(below) > 1 && below[0] == namespace && !slices.Contains(parts, "..")
}

// NewRow returns the row for a value.
func NewRow(keys *secret.Keyring, ref string, value secret.Value) Row {
	digest := keys.Digest("netplan secret "+ref, []byte(value.Reveal()))
	return Row{Row: store.Row{ID: ref + "@" + digest[:12]}, Ref: ref, Salt: digest[32:], Value: value}
}

// Reveal puts the values of stored secrets into a file.
func Reveal(r store.Reader, content string) (string, error) {
	return netplan.Reveal(content, func(id string) (netplan.Secret, error) {
		row, err := store.Get[Row](r, id)
		if row == nil {
			return netplan.Secret{}, cmp.Or(err, fmt.Errorf("the secret %s is missing", id))
		}
		return row.forFile(), nil
	})
}

// Secrets holds the newest values within one transaction. A read that fails fails the transaction.
type Secrets struct {
	tx     *store.Tx
	newest map[string]*Row // by reference; nil for one that has no value
}

// New returns the secrets of a transaction.
func New(tx *store.Tx) *Secrets { return &Secrets{tx: tx, newest: map[string]*Row{}} }

// Newest returns the value that was read last, or nil.
func (s *Secrets) Newest(ref string) *Row {
	row, known := s.newest[ref]
	if known || !state.IsFormat2(s.tx) {
		return row
	}
	s.tx.ReadGuard(state.SecretsTable)
	rows, err := store.Select[Row](s.tx.Peek(), store.Match{"ref": ref})
	s.tx.Fail(err)
	if len(rows) > 0 {
		row = slices.MaxFunc(rows, func(a, b *Row) int { return a.ReadAt.Compare(b.ReadAt) })
	}
	s.newest[ref] = row
	return row
}

// Put makes a value the newest, and reports whether it takes the place of another.
func (s *Secrets) Put(row Row) (replaces bool) {
	before := s.Newest(row.Ref)
	if before != nil && before.ID == row.ID {
		return false
	}
	row.ReadAt = s.tx.Now
	if before != nil && !row.ReadAt.After(before.ReadAt) {
		row.ReadAt = before.ReadAt.Add(time.Second) // another node's clock is ahead
	}
	s.newest[row.Ref] = &row
	s.tx.Put(&row)
	s.tx.BumpGuard(state.SecretsTable)
	return before != nil
}

// Named returns the newest value of what a template calls name.
func (s *Secrets) Named(name string) (netplan.Secret, error) {
	ref, err := RefOf(name)
	if err != nil {
		return netplan.Secret{}, err
	}
	row := s.Newest(ref)
	if row == nil {
		return netplan.Secret{}, fmt.Errorf("the secret %s has not been read; apply the template again", ref)
	}
	return row.forFile(), nil
}
