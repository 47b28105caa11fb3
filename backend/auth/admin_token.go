package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"holdfast/backend/audit"
	"holdfast/backend/identity"
	"holdfast/backend/secret"
	"holdfast/backend/store"
)

// EnsureAdminToken makes the token in a file the node's admin token, and writes a new one if the
// file is missing. So whoever has the data folder can always get in, and deleting the file
// revokes the old token at the next start. It reports whether the token is new.
func (s *Service) EnsureAdminToken(ctx context.Context, path, node string) (admin identity.Identity, isNew bool, err error) {
	text, err := readOrWriteToken(path)
	if err != nil {
		return admin, false, err
	}
	hash := hashOf(text)
	current := token{Row: store.Row{ID: hash[:12]}, Name: "admin@" + node, Hash: hash, Owner: "admin", Role: identity.Admin}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		stored, err := store.Select[token](tx, store.Match{"name": current.Name})
		if isNew = len(stored) == 0 || stored[0].Hash != hash; err != nil || !isNew {
			return err
		}
		for _, old := range stored {
			tx.Delete(old)
		}
		tx.Put(&current)
		audit.Write(ctx, tx, audit.Event{Action: "create", Object: "Token " + current.Name})
		return nil
	})
	return current.identity(), isNew, err
}

func readOrWriteToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text := newTokenText()
		return text, secret.WriteFile(path, []byte(text+"\n"))
	}
	text := strings.TrimSpace(string(content))
	if err == nil && (!strings.HasPrefix(text, tokenPrefix) || len(text) < len(newTokenText())) {
		err = fmt.Errorf("%s does not hold a token; delete it, and the node writes a new one", path)
	}
	return text, err
}
