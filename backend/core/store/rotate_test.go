package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

func TestRotationMovesEverySecretToTheNewKeyAndChangesNothingElse(t *testing.T) {
	s, _ := newStore(t)
	ctx := t.Context()
	stored := newLease("a", "10.0.0.1")
	stored.Count = 7
	stored.Login.Password = secret.New("hidden")
	require.NoError(t, s.Update(ctx, func(tx *Tx) error { tx.Put(stored); tx.Put(newLease("b", "10.0.0.2")); return nil }))
	require.NoError(t, s.Local(ctx).Exec("INSERT INTO local_secrets VALUES ('own', ?, '', '')",
		s.Keyring().Seal("local_secrets/own", []byte("mine"))).Error)

	var key string
	require.NoError(t, s.Update(ctx, func(tx *Tx) (err error) { key, err = s.AddDataKey(tx); return err }))
	count, err := s.Reseal(ctx)
	require.NoError(t, err)
	require.NoError(t, s.ResealLocal(ctx))

	moved, err := Get[lease](s.Reader(ctx), "a")
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(moved.Secrets, key+":") && !strings.HasPrefix(stored.Secrets, key))
	assert.Equal(t, []any{1, "10.0.0.1", 7, "hidden"}, []any{
		count, moved.Address, moved.Count, moved.Login.Password.Reveal(),
	})
	var own string
	require.NoError(t, s.Local(ctx).Raw("SELECT secrets FROM local_secrets").Scan(&own).Error)
	plain, err := s.Keyring().Open("local_secrets/own", own)
	require.NoError(t, err)
	assert.Equal(t, key+" mine", own[:len(key)]+" "+string(plain))
}

func TestNothingThatAnOldKeySealedLandsAfterThatKeyIsDropped(t *testing.T) {
	s, _ := newStore(t)
	ctx := t.Context()
	var key string
	require.NoError(t, s.Update(ctx, func(tx *Tx) error {
		tx.Put(withPassword(newLease("late", "1"), password))
		if key != "" {
			return nil
		}
		require.NoError(t, s.Update(ctx, func(tx *Tx) (err error) { key, err = s.AddDataKey(tx); return err }))
		return s.Update(ctx, func(tx *Tx) error { _, err := s.DropOldKeys(tx, key); return err })
	}))
	assert.True(t, strings.HasPrefix(leases(t, s)[0].Secrets, key+":"))

	require.NoError(t, s.Update(ctx, func(tx *Tx) (err error) { key, err = s.AddDataKey(tx); return err }))
	err := s.Update(ctx, func(tx *Tx) error { _, err := s.DropOldKeys(tx, key); return err })
	assert.ErrorIs(t, err, ErrKeysChanged, "a row still needs the old key")
}
