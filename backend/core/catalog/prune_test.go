package catalog

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

// pumpRow borrows a table that needs no service.
type pumpRow struct {
	store.Row
	Expires time.Time
}

func (pumpRow) TableName() string { return "revoked_sessions" }

func TestPruningSparesAnObjectThatChangedAfterItsLabelsWereRead(t *testing.T) {
	st, ctx := clustertest.Start(t).Store, identity.With(t.Context(), identity.System)
	save := func() error {
		return st.Update(ctx, func(tx *store.Tx) error {
			tx.Put(&pumpRow{store.Row{ID: "old"}, tx.Now})
			return nil
		})
	}
	require.NoError(t, save())
	prune := func(afterListing func() error) (changes []Change, err error) {
		c := &Catalog{store: st, kinds: []Kind{{
			Names: Names{Name: "Pump", Plural: "pumps"}, StoredIn: pumpRow{}.TableName(),
			List: func(context.Context, string, string) ([]Item, error) {
				return []Item{{Name: "old", Labels: map[string]string{"repo": "a"}}}, afterListing()
			},
			Delete: func(_ context.Context, _ *store.Tx, ref Ref) (Change, error) {
				return Change{Ref: ref, Action: Deleted}, nil
			},
		}}}
		stage, err := c.pruning(ctx, Options{Prune: "repo=a"}, func(*store.Tx) ([]Change, error) {
			return []Change{{Ref: Ref{Kind: "Pump", Name: "new"}, Action: Created}}, nil
		})
		require.NoError(t, err)
		err = st.DryRun(ctx, func(tx *store.Tx) (err error) {
			changes, err = stage(tx)
			return err
		})
		return changes, err
	}

	_, err := prune(save)
	assert.True(t, fault.Is(err, fault.Conflict), "%v", err)
	changes, err := prune(func() error { return nil })
	require.NoError(t, err)
	assert.Equal(t, "Pump new, Pump old", subjectOf(changes))
}
