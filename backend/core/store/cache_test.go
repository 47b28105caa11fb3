package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

func TestACacheFollowsEveryWrite(t *testing.T) {
	st := clustertest.Start(t).Store
	cache := store.NewCache[cluster.Node](st)
	for _, site := range []string{"a", "b", ""} {
		require.NoError(t, st.Update(t.Context(), func(tx *store.Tx) error {
			row := (&cluster.Node{Row: store.Row{ID: "cached"}, Site: site})
			if site == "" {
				tx.Delete(row)
			} else {
				tx.Put(row)
			}
			return nil
		}))
		first, err := cache.Get(t.Context(), "cached")
		require.NoError(t, err)
		second, err := cache.Get(t.Context(), "cached")
		require.NoError(t, err)
		require.Same(t, first, second)
		require.True(t, site == "" && first == nil || first.Site == site, "site %q: %+v", site, first)
	}
}
