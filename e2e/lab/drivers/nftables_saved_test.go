//go:build lab

package drivers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/e2e/harness"
)

// These tests load a file that `nft list ruleset` has written, and that so holds Holdfast's tables as they once were.

func (f *firewalled) save() string { return "flush ruleset\n" + f.nft("list ruleset") }

// openPorts returns the elements of the set "open", or "" if it has none.
func (f *firewalled) openPorts() string {
	_, elements, _ := strings.Cut(f.nft("list set inet holdfast open"), "elements = ")
	return elements
}

// awaitClosed waits, with no call to the driver, until the dead-man's port is closed.
func (f *firewalled) awaitClosed() {
	f.t.Helper()
	harness.Eventually(f.t, "the port is closed", func() bool { return !strings.Contains(f.openPorts(), "5432") })
}

func (f *firewalled) awaitGone(text string) {
	f.t.Helper()
	harness.Eventually(f.t, text+" is gone", func() bool { return !strings.Contains(f.ruleset(), text) })
}

// savedDeadMen returns a file for each way in which the port can be open. It leaves the dead-man disarmed.
func (f *firewalled) savedDeadMen(deadMan driver.Call) (readers, armed, disarmed string) {
	f.reload(withDeadMan)
	require.NoError(f.t, f.keeper.OpenToReaders(guardedPort, time.Hour, func() bool { return true }))
	readers = f.save()
	require.Contains(f.t, readers, `comment "standby"`)
	f.do(deadMan, driver.Arm)
	armed = f.save()
	f.do(deadMan, driver.Disarm)
	return readers, armed, f.save()
}

var guardedPort = nftables.Port{Number: 5432}

func TestLabNftablesASavedFileOpensNoTrippedDeadMan(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	readers, armed, disarmed := f.savedDeadMen(deadMan)
	brief := deadMan
	brief.DurationSeconds = 0.05
	f.do(brief, driver.Arm)
	f.awaits(deadMan, "tripped")

	for _, saved := range []string{readers, armed, disarmed} {
		f.reload(saved)
		f.awaitClosed()

		// A call may come before the keeper has noticed.
		f.stopKeeper()
		f.reload(saved)
		assert.Equal(t, "tripped", f.sees(deadMan))
		f.reload(saved)
		assert.Equal(t, driver.Tripped, f.do(deadMan, driver.Feed).State)
		f.reload(saved)
		require.NoError(t, f.keeper.GuardClosed(guardedPort))
		assert.Empty(t, f.openPorts())

		f.reload(saved)
		f.startKeeper()
		f.awaitClosed()
	}
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))
}

func TestLabNftablesASavedFileChangesNoOpenDeadMansTime(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	readers, armed, disarmed := f.savedDeadMen(deadMan)
	for _, saved := range []string{readers, armed} {
		f.reload(saved)
		f.awaitRuleset("flags timeout\n\t\telements = { 5432 }")
		assert.Equal(t, "disarmed", f.sees(deadMan))
	}

	// The file that was saved while it was armed has 600 seconds.
	for _, length := range []time.Duration{300 * time.Second, 900 * time.Second} {
		deadMan.DurationSeconds = length.Seconds()
		f.do(deadMan, driver.Arm)
		latest := time.Now().Add(length)
		for _, saved := range []string{readers, armed, disarmed} {
			f.reload(saved)
			harness.Eventually(t, "the port has its own time", func() bool {
				limit := time.Until(latest) + 10*time.Millisecond // the kernel counts in ticks
				left := f.timeLeft()
				return left <= limit && left > length-200*time.Second
			})
			assert.Equal(t, "armed", f.sees(deadMan))
		}
	}
}

func TestLabNftablesASavedFileOpensNoDeadManAtBoot(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	_, _, disarmed := f.savedDeadMen(deadMan)
	for _, action := range []driver.Action{driver.Arm, driver.Disarm} {
		f.do(deadMan, action)
		f.boot(disarmed)
		f.awaitClosed()
		assert.Equal(t, "tripped", f.sees(deadMan), action)
	}

	// The manual's way to save a ruleset needs no node.
	f.do(deadMan, driver.Disarm)
	f.stopKeeper()
	f.reload(disarmed + "\n" + `include "` + deadManFile + `"` + "\n")
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))

	// Nobody would open a port again whose plan has gone.
	f.do(deadMan, driver.Disarm)
	f.bound.Clear()
	f.boot(disarmed)
	harness.Eventually(t, "the dead-man is forgotten", func() bool {
		files, err := os.ReadDir(f.journal)
		return err == nil && len(files) == 0
	})
	f.dial(f.peer, ownAddress+":5432")
}

func TestLabNftablesLetsReadersInOnlyForTheirTime(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	f.reload(withDeadMan)
	require.NoError(t, f.keeper.OpenToReaders(guardedPort, time.Hour, func() bool { return true }))
	saved := f.save()
	f.stopKeeper()
	f.startKeeper()
	assert.Equal(t, "tripped", f.sees(deadMan))
	f.dial(f.peer, ownAddress+":5432")

	require.NoError(t, f.keeper.CloseToReaders(guardedPort))
	f.reload(saved)
	f.awaitClosed()
}

func TestLabNftablesAnArmThatFailsLeavesThePortDisarmed(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	f.reload(withDeadMan)
	f.do(deadMan, driver.Disarm)
	late := deadMan
	late.Action = driver.Arm
	_, err := within(f.controller, 0, func(ctx context.Context, d driver.Driver) (driver.Answer, error) {
		return d.Call(ctx, late)
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	f.stopKeeper()
	f.startKeeper()
	assert.Equal(t, "disarmed", f.sees(deadMan))
}

func TestLabNftablesASavedFileBringsNoLiftedBlockBack(t *testing.T) {
	f := startFirewalled(t)
	fence := f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`)
	shield := f.bind("shield", driver.RoleShield, peerAddress, `{"ports": [22]}`)
	f.do(fence, driver.Fence)
	f.do(shield, driver.Raise)
	saved := f.save()
	f.do(fence, driver.Unfence)
	f.reload(saved)
	f.awaitGone("holdfast-fence")
	assert.Equal(t, "raised", f.sees(shield))
	f.dial(f.peer, ownAddress+":5432")

	f.do(shield, driver.Lower)
	f.stopKeeper()
	f.reload(saved)
	assert.Equal(t, "lowered", f.sees(shield), "a call may come before the keeper has noticed")
	f.bound.Clear()
	f.reload(saved)
	f.startKeeper()
	f.awaitGone("holdfast-")

	// A fence that is set again stays, also if the node died before it could write that down.
	fence = f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`)
	f.do(fence, driver.Fence)
	f.stopKeeper()
	files, err := filepath.Glob(f.journal + "/holdfast-fence-*")
	require.NoError(t, err)
	require.NoError(t, os.Remove(files[0]))
	f.reload(saved)
	f.startKeeper()
	f.awaitGone("holdfast-shield")
	assert.Equal(t, "fenced", f.sees(fence))
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))
}

func TestLabNftablesTellsAnEarlierReleasesFenceFromASavedOne(t *testing.T) {
	f := startFirewalled(t)
	fence := f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`)
	f.do(fence, driver.Fence)
	saved := f.save()
	f.do(fence, driver.Unfence)

	// That release had no journal, so nothing says that it has lifted the fence.
	f.stopKeeper()
	require.NoError(t, os.RemoveAll(f.journal))
	f.startKeeper()
	assert.Equal(t, "unfenced", f.sees(fence))
	f.reload(saved)
	f.awaitGone("holdfast-fence")

	// The node goes back to that release, fences, and is upgraded again.
	f.stopKeeper()
	f.reload(saved)
	f.reliedOn.Store(true)
	f.startKeeper()
	assert.Equal(t, "fenced", f.sees(fence))
}

func TestLabNftablesRemembersOnlySoManyLiftedBlocks(t *testing.T) {
	f := startFirewalled(t)
	f.stopKeeper()
	require.NoError(t, os.MkdirAll(f.journal, 0o700))
	for i := range 1000 {
		harness.WriteFile(t, f.journal, fmt.Sprintf("lifted-holdfast-shield-%012x", i), "")
	}
	oldest := filepath.Join(f.journal, "lifted-holdfast-shield-000000000007")
	require.NoError(t, os.Chtimes(oldest, time.Time{}, time.Now().Add(-time.Hour)))
	f.startKeeper()
	f.do(bind("fence", driver.RoleFence, ownAddress, ""), driver.Unfence)
	files, err := os.ReadDir(f.journal)
	require.NoError(t, err)
	assert.Len(t, files, 1000)
	assert.NoFileExists(t, oldest)
}

func TestLabNftablesPutsAFenceBackBeforeItOpensAPort(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	f.reload(withDeadMan)
	f.do(f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`), driver.Fence)
	f.stopKeeper()
	for i, open := range []func(){
		func() {
			require.NoError(t, f.keeper.OpenToReaders(guardedPort, time.Hour, func() bool { return true }))
		},
		func() { f.do(deadMan, driver.Arm) },
		func() { f.do(deadMan, driver.Feed) },
		func() { f.do(deadMan, driver.Observe) },
		func() { require.NoError(t, f.keeper.GuardClosed(guardedPort)) },
		func() { f.do(deadMan, driver.Disarm) },
	} {
		f.reload(withDeadMan)
		open()
		assert.Contains(t, f.openPorts(), "5432", i)
		assert.Contains(t, f.ruleset(), "holdfast-fence", i)
	}
}
