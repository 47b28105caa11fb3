package auth

import (
	"context"
	"time"

	"holdfast/backend/core/catalog"
)

// Kinds returns users and tokens, for `get` and `delete`.
func (s *Service) Kinds() []catalog.Kind {
	return []catalog.Kind{{
		Names: catalog.Names{Name: "User", Plural: "users"}, Columns: []string{"KIND", "ROLE", "STATE"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			users, err := s.Users(ctx)
			return catalog.Items(users, name, userItem), err
		},
		Delete: deleteUser,
	}, {
		Names: catalog.Names{Name: "Token", Plural: "tokens"}, Columns: []string{"PURPOSE", "OWNER", "ROLE", "EXPIRES"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			tokens, err := s.Tokens(ctx)
			return catalog.Items(tokens, id, tokenItem), err
		},
	}}
}

func userItem(u *User) catalog.Item {
	state := "enabled"
	if u.Disabled {
		state = "disabled"
	}
	return catalog.Item{Name: u.Name, Object: u.Wire(), Cells: []string{string(u.Kind), string(u.Role), state}}
}

func tokenItem(t *Token) catalog.Item {
	expires := "never"
	if t.Expires != nil {
		expires = t.Expires.UTC().Format(time.RFC3339)
	}
	return catalog.Item{Name: t.ID, Object: t.Wire(), Cells: []string{t.Name, t.Owner, t.rights(), expires}}
}
