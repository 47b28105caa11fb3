package cluster_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

type ownSecret struct{ Value secret.Value }

func keyRisks(t *testing.T, node *clustertest.Node) cluster.KeyRisks {
	risks, err := node.Cluster.KeyRisks(t.Context())
	require.NoError(t, err)
	return risks
}

func requireOwnSecret(t *testing.T, node *clustertest.Node) {
	var own ownSecret
	require.NoError(t, node.Store.LoadLocal(t.Context(), "own", &own))
	require.Equal(t, "hidden", own.Value.Reveal())
}

func TestAfterARotationAStolenClusterKeyIsOfNoUse(t *testing.T) {
	nodes := grow(t, 4)
	stolen, err := nodes[3].Store.ClusterKey()
	require.NoError(t, err)
	require.NoError(t, nodes[1].Store.SaveLocal(t.Context(), "own", &ownSecret{secret.New("hidden")}))
	signature := nodes[0].Store.Keyring().Sign("session", nil)
	digest := nodes[0].Store.Keyring().Digest("held", nil)
	nodes[3].Stop()
	_, err = nodes[1].Cluster.RotateKey(admin(t))
	require.ErrorContains(t, err, "the key is unchanged, as node n3")
	require.NoError(t, nodes[1].Cluster.Remove(admin(t), "n3"))
	assert.True(t, keyRisks(t, nodes[1]).Departed)
	thief, nodes := nodes[2].Cluster, nodes[:3]
	open, err := thief.DialWith(stolen, nodes[0].Cluster)
	require.NoError(t, err)
	defer open.Close()

	for range 2 {
		eventually(t, "the key is rotated", func() bool { _, err := nodes[1].Cluster.RotateKey(admin(t)); return err == nil })
	}
	for _, node := range nodes {
		mustWrite(t, node, "after")
		assert.Zero(t, keyRisks(t, node))
		held, _, err := node.Store.ClusterKeys()
		require.NoError(t, err)
		require.Len(t, held, 1)
		assert.NotEqual(t, stolen, held[0])
		assert.NotEqual(t, signature, node.Store.Keyring().Sign("session", nil))
		assert.Equal(t, digest, node.Store.Keyring().Digest("held", nil))
	}
	require.NoError(t, open.SetDeadline(time.Now().Add(time.Minute)))
	_, err = open.Read(make([]byte, 1))
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "a connection from before is cut")
	later, err := thief.DialWith(stolen, nodes[0].Cluster)
	require.NoError(t, err)
	defer later.Close()
	_, err = later.Read(make([]byte, 1))
	require.ErrorContains(t, err, "remote error")

	// Neither a rebuild from the older snapshot nor a new node needs an erased key.
	nodes[1].Stop()
	spoilSnapshots(t, nodes[1].Dir, 1)
	require.NoError(t, os.Remove(filepath.Join(nodes[1].Dir, "state.db")))
	nodes[1] = restart(t, nodes[1])
	mustWrite(t, nodes[1], "rebuilt")
	requireOwnSecret(t, nodes[1])
	fresh, err := member(t, t.TempDir(), "n4", invite(t, nodes[0], time.Hour))
	require.NoError(t, err)
	mustWrite(t, fresh, "joined")
}

func TestAnOldDataKeyStaysUntilTheLastNodeHasLeftIt(t *testing.T) {
	nodes := grow(t, 3)
	require.NoError(t, nodes[2].Store.SaveLocal(t.Context(), "own", &ownSecret{secret.New("hidden")}))
	nodes[2].Stop()
	require.NoError(t, nodes[0].Store.Update(t.Context(), func(tx *store.Tx) error {
		_, err := nodes[0].Store.AddDataKey(tx)
		return err
	}))
	require.ErrorContains(t, nodes[0].Cluster.DropOldKeys(), "node n2")
	assert.Equal(t, 1, keyRisks(t, nodes[0]).OldKeys)

	back := restart(t, nodes[2])
	eventually(t, "the leader drops it", func() bool { return keyRisks(t, nodes[0]).OldKeys == 0 })
	mustWrite(t, back, "after")
	back.Stop()
	requireOwnSecret(t, restart(t, back))
}
