package ipam

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func TestAfterARecoveryANewerFileOnAHostIsNotRolledBackUnseen(t *testing.T) {
	t.Parallel()
	f := startRack(t, 7)
	assert.Empty(t, f.round(nil))
	require.NoError(t, f.store.Update(f.ctx, func(tx *store.Tx) error { state.ForgetConfirmations(tx); return nil }))

	newer := "network: {version: 2, ethernets: {eno1: {addresses: [10.0.3.3/22]}}}"
	reply, err := f.Agents.Report(f.asAgent("h0"), running(f.host("h0"), state.Digest(newer), newer))
	require.NoError(t, err)
	assert.Nil(t, reply.Order)
	assert.Equal(t, wire.HostAwaitingApproval, reply.Phase)

	same := f.host("h1")
	reply, err = f.Agents.Report(f.asAgent("h1"), running(same, same.Effective.Hash, same.Effective.Content))
	require.NoError(t, err)
	assert.Nil(t, reply.Order)
	assert.Equal(t, wire.HostReady, reply.Phase)
}
