package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

func TestOnlyTheProvidersPeopleWhoLeftNoTraceAreForgotten(t *testing.T) {
	st := clustertest.Start(t).Store
	before := time.Now().UTC().Add(-24 * time.Hour)
	long := before.Add(-time.Hour)
	require.NoError(t, st.Update(t.Context(), func(tx *store.Tx) error {
		for _, user := range []*User{
			{Name: "gone", Kind: identity.OIDC, Created: long},
			{Name: "lapsed", Kind: identity.OIDC, Created: long},
			{Name: "active", Kind: identity.OIDC, Created: long},
			{Name: "holder", Kind: identity.OIDC, Created: long},
			{Name: "disabled", Kind: identity.OIDC, Created: long, Disabled: true},
			{Name: "new", Kind: identity.OIDC, Created: tx.Now},
			{Name: "local", Kind: identity.Local, Created: long},
		} {
			user.ID = user.Name
			tx.Put(user)
		}
		for account, expires := range map[string]time.Time{"lapsed": long, "holder": tx.Now.Add(time.Hour)} {
			tx.Put(&Token{Row: store.Row{ID: account}, Hash: account, Account: account, Expires: &expires})
		}
		audit.Write(identity.With(t.Context(), identity.Identity{Name: "active"}), tx, audit.Event{Action: "sign-in"})
		return nil
	}))
	require.NoError(t, st.Update(t.Context(), func(tx *store.Tx) error {
		_, err := TrimVisitors()(tx, before)
		return err
	}))
	left := func(table string) (ids []string) {
		require.NoError(t, st.Reader(t.Context()).DB().Table(table).Order("id").Pluck("id", &ids).Error)
		return ids
	}
	assert.Equal(t, []string{"active", "disabled", "holder", "local", "new"}, left(UsersTable))
	assert.Equal(t, []string{"holder"}, left(TokensTable))
}
