// Package credential finds the secret behind a credentials_ref, on the node that is about to use it.
package credential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/text"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// The providers.
const (
	Local = "local"
	File  = "file"
	Vault = "vault"
)

// Ref names a secret. It holds none, so it may be shown.
type Ref struct{ Provider, Path, Key string }

// ParseRef reads provider:path or provider:path#key. Its errors do not repeat the text,
// which may be a password in the wrong place.
func ParseRef(text string) (Ref, error) {
	provider, rest, _ := strings.Cut(text, ":")
	path, key, hasKey := strings.Cut(rest, "#")
	odd := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	known := slices.Contains([]string{Local, File, Vault}, provider)
	incomplete := path == "" || hasKey && key == ""
	if !known || incomplete || len(text) > 500 || strings.ContainsFunc(text, odd) {
		return Ref{}, errors.New(
			"must name a secret as provider:path or provider:path#key, where the provider is local, file or vault")
	}
	if slices.Contains(strings.Split(path, "/"), "..") {
		return Ref{}, errors.New("must have no .. in its path")
	}
	return Ref{provider, path, key}, nil
}

func (r Ref) String() string {
	if r.Key == "" {
		return r.Provider + ":" + r.Path
	}
	return r.Provider + ":" + r.Path + "#" + r.Key
}

// keys is a secret's values by key. A secret that is one bare value has it under "".
type keys map[string]string

// keysIn reads content that is a JSON object, or else one value. A final line break is not part of that value.
func keysIn(content string) keys {
	decoded := text.Decode([]byte(content))
	var object map[string]json.RawMessage
	if json.Unmarshal(decoded, &object) != nil || len(object) == 0 {
		return keys{"": withoutLineEnd(string(decoded))}
	}
	return keysOf(object)
}

func withoutLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}

func keysOf(object map[string]json.RawMessage) keys {
	found := keys{}
	for key, raw := range object {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		found[key] = text
	}
	return found
}

// Config says where this node may look for secrets, besides its own store.
type Config struct {
	Node  string
	Store *store.Store
	Trail *audit.Trail
	Queue *reconcile.Queue
	// Folder is the only place that the file provider reads. Vault is nil for a node that has none.
	Folder string
	Vault  *VaultClient
}

// Service keeps the node's own secrets, and resolves references to any.
type Service struct {
	config Config
	store  *store.Store
}

// NewService returns the service, and has the node follow each rotation of the key.
func NewService(config Config) *Service {
	s := &Service{config: config, store: config.Store}
	follow := config.Queue.RegisterTask("keys", nil, func(ctx context.Context) (reconcile.Result, error) {
		return reconcile.Done, s.store.ResealLocal(ctx)
	})
	s.store.Watch(func(store.Change) { follow.Wake() }, store.KeysTable)
	return s
}

// Freshness says whether Vault's last answer will do.
type Freshness bool

// A failover must not wait for a Vault that may sit at the dead site.
// Validation asks anew, and so keeps the copy current.
const (
	Remembered Freshness = false
	Fresh      Freshness = true
)

// Resolve returns a secret's values for some fields, each of which must be among its keys.
// One value, whether a whole secret or a key that the reference names, is for the first field.
func (s *Service) Resolve(
	ctx context.Context, text string, fields []string, freshness Freshness,
) (map[string]secret.Value, error) {
	ref, err := ParseRef(text)
	if err != nil {
		return nil, fmt.Errorf("credentials_ref %w", err)
	}
	found, err := s.read(ctx, ref, freshness)
	if err != nil {
		return nil, fmt.Errorf("node %s cannot read the secret %s: %w", s.config.Node, ref, err)
	}
	if value, single := found[ref.Key]; single {
		found = (keys{fields[0]: value})
		if len(fields) > 1 {
			found = keysIn(value)
		}
	} else if ref.Key != "" {
		return nil, fmt.Errorf("the secret %s:%s has no key %s", ref.Provider, ref.Path, ref.Key)
	}
	values := map[string]secret.Value{}
	for _, field := range fields {
		values[field] = secret.New(found[field])
		if values[field].IsZero() {
			return nil, fmt.Errorf("the secret %s has nothing for %s; it needs the keys %s", ref, field,
				strings.Join(fields, ", "))
		}
	}
	return values, nil
}

// ReadValue returns a secret that is one value, as its provider has it now.
func (s *Service) ReadValue(ctx context.Context, ref string) (secret.Value, error) {
	const field = "value"
	values, err := s.Resolve(ctx, ref, []string{field}, Fresh)
	return values[field], err
}

func (s *Service) read(ctx context.Context, ref Ref, freshness Freshness) (keys, error) {
	switch {
	case ref.Provider == Local:
		return s.readLocal(ctx, ref.Path)
	case ref.Provider == File:
		return readFile(s.config.Folder, ref.Path)
	case s.config.Vault == nil:
		return nil, errors.New("it has no Vault; start it with --vault-addr")
	}
	return s.config.Vault.read(ctx, ref.Path, freshness)
}
