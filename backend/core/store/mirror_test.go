package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
)

func (l *lease) Key() string { return l.ID }

func TestAMirrorEqualsItsTableAndReadsOnlyWhatChanged(t *testing.T) {
	s, _ := newStore(t)
	var asked []string
	mirror := NewMirror(s, func(r Reader, ids []string) ([]*lease, error) {
		return Find[lease](r, func(db *gorm.DB) *gorm.DB {
			asked = ids
			if ids != nil {
				db = db.Where("id IN ?", ids)
			}
			return db.Order("id")
		})
	}, "test_leases")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		writes := 1 + random.IntN(5)
		among := 20
		if round == 50 {
			writes = 2 * mostChanged
			among = 1_000_000
		}
		require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
			for range writes {
				id := fmt.Sprint(random.IntN(among))
				row := (&lease{Row: Row{ID: id}, Address: id, Count: round})
				if random.IntN(3) == 0 {
					tx.Delete(row)
				} else {
					tx.Put(row)
				}
			}
			return nil
		}))
		asked = []string{}
		held, err := mirror.Get(t.Context())
		require.NoError(t, err)
		stored, err := Select[lease](s.Reader(t.Context()), nil)
		require.NoError(t, err)
		require.Equal(t, stored, held)
		require.Equal(t, round == 0 || round == 50, asked == nil)
		require.LessOrEqual(t, len(asked), writes)
	}
}
