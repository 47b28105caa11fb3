package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// adminAccount is the id and the name of the account behind the tokens in the nodes' data folders.
const adminAccount = "admin"

// registeredToken is the local setting that holds the hash of the file's token, once the cluster has it.
const registeredToken = "admin-token"

func keepFileTokens(token *Token) bool { return strings.HasPrefix(token.Name, adminAccount+"@") }

// AdminToken is the token in a node's data folder.
type AdminToken struct {
	text, node string
	// IsNew says that the cluster has not been told of it.
	IsNew bool
	// replaces says that the folder has held another, which this one ends.
	replaces bool
}

// ReadAdminToken reads the node's admin token, and writes a new one if the file is missing. So whoever has the
// data folder can always get in, by deleting the file. A token that has been revoked stays so until then.
func (s *Service) ReadAdminToken(ctx context.Context, path, node string) (AdminToken, error) {
	text, err := readOrWriteToken(path)
	if err != nil {
		return AdminToken{}, err
	}
	registered, err := s.store.Setting(ctx, registeredToken)
	return AdminToken{text: text, node: node, IsNew: registered != hashOf(text), replaces: registered != ""}, err
}

// KeepAdminToken is for a folder that was restored, and so has lost its token's file. The token stays valid
// beside the one that the next start writes, until that one is replaced or the node is removed.
func KeepAdminToken(ctx context.Context, st *store.Store) error {
	return st.SetSetting(ctx, registeredToken, "")
}

// Identity is who the token stands for, once it is registered.
func (t AdminToken) Identity() identity.Identity {
	return identity.Identity{Name: adminAccount, Role: identity.Admin, Credential: &proof{Token: hashOf(t.text)[:12]}}
}

// RegisterAdminToken puts a new token in the place of the node's last, and enables the admin account.
func (s *Service) RegisterAdminToken(ctx context.Context, file AdminToken) error {
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		token := newToken(file.text, adminAccount+"@"+file.node, tx.Now)
		token.Account = adminAccount
		token.Owner = adminAccount
		token.Role = identity.Admin
		if file.replaces {
			RevokeAdminToken(tx, file.node)
		}
		admin, err := store.Get[User](tx, adminAccount)
		if err != nil {
			return err
		}
		if admin == nil {
			admin = &User{
				Row:     store.Row{ID: adminAccount},
				Name:    adminAccount,
				Kind:    identity.Local,
				Role:    identity.Admin,
				Created: tx.Now,
			}
		}
		event := audit.Event{Action: "create", Object: token.object(), Detail: token.describe()}
		if admin.Disabled {
			event.Topic = audit.Alerts
			event.Detail = "The disabled account admin was enabled from the data folder of node " + file.node + "."
		}
		admin.Disabled = false
		admin.Since = tx.Now
		tx.Put(admin)
		tx.Put(token)
		audit.Write(ctx, tx, event)
		return nil
	})
	if err != nil {
		return err
	}
	return s.store.SetSetting(ctx, registeredToken, hashOf(file.text))
}

// RevokeAdminToken ends the token in a node's data folder.
func RevokeAdminToken(tx *store.Tx, node string) {
	tokens, err := store.Select[Token](tx, store.Match{"name": adminAccount + "@" + node})
	tx.Fail(err)
	for _, token := range tokens {
		tx.Delete(token)
	}
}

func readOrWriteToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text := newTokenText()
		return text, secret.WriteFile(path, []byte(text+"\n"))
	}
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(content))
	if !strings.HasPrefix(text, tokenPrefix) || len(text) < len(newTokenText()) {
		return "", fmt.Errorf("%s does not hold a token; delete it, and the node writes a new one", path)
	}
	return text, nil
}
