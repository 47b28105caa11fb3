package cluster_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

func admin(t *testing.T) context.Context { return identity.With(t.Context(), identity.System) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 10*time.Millisecond, what)
}

const timeout = 500 * time.Millisecond

// member starts a node on a port of its own, which differs at each start.
func member(t *testing.T, dir, name, invite string) (*clustertest.Node, error) {
	config := cluster.Config{Dir: dir, Name: name, Site: name, Listen: "127.0.0.1:0", Timeout: timeout}
	if invite != "" {
		config.Invite = func() (string, error) { return invite, nil }
	}
	return clustertest.StartWith(t, config)
}

func restart(t *testing.T, node *clustertest.Node) *clustertest.Node {
	node, err := member(t, node.Dir, node.Cluster.Name(), "")
	require.NoError(t, err)
	return node
}

func invite(t *testing.T, node *clustertest.Node, lifetime time.Duration) string {
	made, err := node.Cluster.Invite(admin(t), lifetime)
	require.NoError(t, err)
	return made.Text
}

// catchUp waits until a node has every write so far, through an election if need be.
func catchUp(t *testing.T, node *clustertest.Node) {
	t.Helper()
	eventually(t, "it catches up", func() bool { return node.Cluster.CatchUp(t.Context()) == nil })
}

// grow has each new node invited by the one before, which seldom leads. In the end each knows of all the others.
func grow(t *testing.T, size int) (nodes []*clustertest.Node) {
	t.Parallel()
	for i, text := 0, ""; i < size; i++ {
		node, err := member(t, t.TempDir(), fmt.Sprint("n", i), text)
		require.NoError(t, err)
		nodes = append(nodes, node)
		text = invite(t, node, time.Hour)
	}
	for _, node := range nodes {
		catchUp(t, node)
	}
	return nodes
}

func status(t *testing.T, node *clustertest.Node) *wire.ClusterStatus {
	status, err := node.Cluster.Status(admin(t))
	require.NoError(t, err)
	return status
}

func TestFiveVotersOutliveTwoAndRefuseWritesAfterAThird(t *testing.T) {
	nodes := grow(t, 5)
	var writers sync.WaitGroup
	for i, node := range nodes {
		writers.Go(func() {
			assert.NoError(t, write(t, node, fmt.Sprint(i)))
			assert.Contains(t, written(t, node), fmt.Sprint(i), "a node reads its own write")
		})
	}
	writers.Wait()
	assert.Equal(t, 2, status(t, nodes[4]).Spare)

	nodes[0].Stop()
	nodes[1].Stop()
	eventually(t, "three of five take writes", func() bool { return write(t, nodes[4], "5") == nil })
	assert.Len(t, written(t, nodes[4]), 6)

	nodes[2].Stop()
	eventually(t, "quorum is lost", func() bool {
		return status(t, nodes[4]).Trouble != "" && nodes[4].Cluster.WithoutQuorum() > time.Second
	})
	err := write(t, nodes[4], "6")
	require.True(t, fault.Is(err, fault.Unavailable), err)
	assert.ErrorContains(t, err, "it takes 3 of the 5 voters, and n0, n1 and n2 cannot be reached")
	assert.Len(t, written(t, nodes[4]), 6)

	restart(t, nodes[0])
	eventually(t, "a node that is back at another address restores quorum", func() bool {
		return write(t, nodes[4], "6") == nil
	})
}

func TestANewNodeAndALongAbsentOneCatchUpFromASnapshot(t *testing.T) {
	nodes := grow(t, 3)
	nodes[2].Stop()
	mustWrite(t, nodes[1], "being-sent")
	mustWrite(t, nodes[1], "missed")
	catchUp(t, nodes[0])
	require.NoError(t, nodes[0].Cluster.ForgetLog())
	require.NoError(t, nodes[1].Cluster.ForgetLog())
	fresh, err := member(t, t.TempDir(), "n3", invite(t, nodes[0], time.Hour))
	require.NoError(t, err)
	for _, node := range []*clustertest.Node{fresh, restart(t, nodes[2])} {
		eventually(t, "it has the write", func() bool { return slices.Contains(written(t, node), "missed") })
		snapshots, err := os.ReadDir(filepath.Join(node.Dir, "raft", "snapshots"))
		require.NoError(t, err)
		assert.NotEmpty(t, snapshots)
	}
}

func TestAnInviteAdmitsOneNodeOnceAndInTime(t *testing.T) {
	founder := grow(t, 1)[0]
	stranger, err := member(t, t.TempDir(), "stranger", "")
	require.NoError(t, err)
	brief := invite(t, founder, time.Second)
	text := invite(t, founder, time.Hour)
	dir := t.TempDir()
	made := time.Now()

	_, err = member(t, dir, "n0", text)
	require.ErrorContains(t, err, "the cluster has a node n0")
	_, err = member(t, dir, "n1", text[:len(text)/2])
	require.ErrorContains(t, err, "does not hold a whole invite")
	second, err := member(t, dir, "n1", " "+text[:40]+"\r\n"+text[40:]+"\n")
	require.NoError(t, err, "a refusal does not use the invite up")
	_, err = member(t, t.TempDir(), "n2", text)
	require.ErrorContains(t, err, "node n1 has used this invite")
	eventually(t, "the brief invite expires", func() bool { return time.Since(made) > time.Second })
	_, err = member(t, t.TempDir(), "n2", brief)
	require.ErrorContains(t, err, "the invite expired")

	second.Stop()
	second, err = member(t, dir, "n1", invite(t, stranger, time.Hour))
	require.NoError(t, err)
	eventually(t, "a member ignores an invite", func() bool { return write(t, second, "x") == nil })
	assert.Len(t, status(t, stranger).Nodes, 1)

	anonymous := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	answer, err := anonymous.Post("https://"+status(t, founder).Nodes[0].Address+"/commit", "application/json", nil)
	require.NoError(t, err)
	defer answer.Body.Close()
	assert.Equal(t, http.StatusUnauthorized, answer.StatusCode)
}

func TestARemovedNodeStopsAndStaysOut(t *testing.T) {
	nodes := grow(t, 3)
	nodes[2].Stop()
	eventually(t, "n2 is missed", func() bool { return status(t, nodes[0]).Spare == 0 })
	require.ErrorContains(t, nodes[0].Cluster.Remove(admin(t), "n1"), "no quorum while n2 is away")
	require.NoError(t, nodes[0].Cluster.Remove(admin(t), "n2"))

	successor, err := member(t, t.TempDir(), "n2", invite(t, nodes[0], time.Hour))
	require.NoError(t, err, "its name is free")
	staysOut := func(gone *clustertest.Node) {
		eventually(t, "it hears that it was removed", func() bool {
			select {
			case <-gone.Cluster.Removed():
				return true
			default:
				return false
			}
		})
		gone.Stop()
		_, err = member(t, gone.Dir, gone.Cluster.Name(), "")
		require.ErrorContains(t, err, "was removed")
	}
	// Only a leader tells it, and it never asks its namesake, who may lead once n0 has gone.
	staysOut(restart(t, nodes[2]))
	eventually(t, "n1 hears the successor", func() bool { return status(t, nodes[1]).Spare == 1 })
	require.NoError(t, nodes[1].Cluster.Remove(admin(t), "n0"), "even the leader can go")
	staysOut(nodes[0])
	eventually(t, "the rest go on", func() bool { return write(t, successor, "x") == nil })
	assert.Len(t, status(t, successor).Nodes, 2)
}

func TestRecoveryKeepsTheDataAndShutsTheOldPeersOut(t *testing.T) {
	nodes := grow(t, 3)
	mustWrite(t, nodes[1], "kept")
	for _, node := range nodes {
		node.Stop()
	}
	st, err := store.Open(t.Context(), nodes[1].Dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	require.NoError(t, cluster.PrepareRecovery(t.Context(), st))
	require.NoError(t, st.Close())

	survivor := restart(t, nodes[1])
	require.NoError(t, write(t, survivor, "later"))
	fresh, err := member(t, t.TempDir(), "n0", invite(t, survivor, time.Hour))
	require.NoError(t, err)
	catchUp(t, fresh)
	assert.Equal(t, []string{"kept", "later"}, written(t, fresh))
	assert.Len(t, status(t, fresh).Nodes, 2)
	require.Error(t, write(t, restart(t, nodes[2]), "stray"))
}

func TestAMemberThatLostItsLogMustJoinAnew(t *testing.T) {
	for _, node := range grow(t, 2) {
		node.Stop()
		require.NoError(t, os.RemoveAll(filepath.Join(node.Dir, "raft")))
		require.NoError(t, os.Remove(filepath.Join(node.Dir, "state.db")))
		_, err := member(t, node.Dir, node.Cluster.Name(), "")
		require.ErrorContains(t, err, "is gone")
	}
}
