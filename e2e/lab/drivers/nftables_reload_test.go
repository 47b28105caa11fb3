//go:build lab

package drivers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

var deadManFile = harness.Root("examples", "postgresql", "dead-man.nft")

// The two ways in which a host's file may be written.
var (
	withoutDeadMan = "flush ruleset\ntable inet filter { chain input { type filter hook input priority 0; }; }\n"
	withDeadMan    = withoutDeadMan + `include "` + deadManFile + `"` + "\n"
)

func (f *firewalled) reload(content string) {
	f.nft("-f", harness.WriteFile(f.t, f.t.TempDir(), "nftables.conf", content))
}

// boot does to the dead-man what a restart of the host does.
func (f *firewalled) boot(content string) {
	f.stopKeeper()
	file := filepath.Join(f.journal, "dead-man-5432.json")
	noted, err := os.ReadFile(file)
	require.NoError(f.t, err)
	earlierBoot := strings.Replace(string(noted), `"boot":"`, `"boot":"earlier-`, 1)
	require.NoError(f.t, os.WriteFile(file, []byte(earlierBoot), 0o600))
	f.reload(content)
	f.startKeeper()
}

// awaitRuleset waits, with no call to the driver, until the firewall has some text.
func (f *firewalled) awaitRuleset(text string) {
	f.t.Helper()
	harness.Eventually(f.t, "the firewall has "+text, func() bool { return strings.Contains(f.ruleset(), text) })
}

// timeLeft returns how long the kernel will keep the dead-man's port open, once it is open.
func (f *firewalled) timeLeft() time.Duration {
	f.awaitRuleset("5432 timeout")
	found := regexp.MustCompile(`5432 timeout \w+ expires (\w+)`).FindStringSubmatch(f.nft("list ruleset"))
	left, err := time.ParseDuration(found[1])
	require.NoError(f.t, err)
	return left
}

func TestLabNftablesPutsBackAFenceAndAShield(t *testing.T) {
	f := startFirewalled(t)
	fence := f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`)
	shield := f.bind("shield", driver.RoleShield, peerAddress, `{"ports": [22]}`)
	f.reload(withoutDeadMan)
	f.do(fence, driver.Fence)
	f.do(shield, driver.Raise)
	table := "inet " + regexp.MustCompile(`holdfast-fence-\w+`).FindString(f.ruleset())
	whole := f.nft("list table " + table)
	lastRule := func() string {
		handles := regexp.MustCompile(`drop .* # handle (\d+)`).FindAllStringSubmatch(f.nft("-a", "list table "+table), -1)
		return handles[len(handles)-1][1]
	}
	for _, damage := range []func(){
		func() { f.reload(withoutDeadMan) },
		func() { f.nft("delete table " + table) },
		func() { f.nft("flush chain " + table + " in; delete chain " + table + " in") },
		func() { f.nft("delete rule " + table + " out handle " + lastRule()) },
		func() { f.nft("insert rule " + table + " in ct state established accept") },
		func() { f.nft("add table " + table + " { flags dormant; }") },
	} {
		damage()
		f.awaitRuleset(whole)
		f.awaitRuleset("holdfast-shield")
	}
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))
	assert.True(t, f.isClosed(f.peer, ownAddress+":22"))

	f.stopKeeper()
	f.reload(withoutDeadMan)
	f.startKeeper()
	f.awaitRuleset(whole)

	// The shield shows that the keeper has done its work, and so that it leaves the lifted fence alone.
	f.do(fence, driver.Unfence)
	f.stopKeeper()
	f.startKeeper()
	f.reload(withoutDeadMan)
	f.awaitRuleset("holdfast-shield")
	assert.Equal(t, "unfenced", f.sees(fence))
	f.dial(f.peer, ownAddress+":5432")
}

func TestLabNftablesKeepsWhatItFindsAndOnlyWhatIsBound(t *testing.T) {
	f := startFirewalled(t)
	unbound := bind("fence", driver.RoleFence, ownAddress, `{"ports": [22]}`)
	shield := f.bind("shield", driver.RoleShield, peerAddress, `{"ports": [5432]}`)
	f.do(shield, driver.Raise)

	// A release that had no journal leaves the firewall like this.
	f.stopKeeper()
	require.NoError(t, os.RemoveAll(f.journal))
	f.startKeeper()
	harness.Eventually(t, "the shield is adopted", func() bool {
		files, _ := filepath.Glob(f.journal + "/holdfast-shield-*")
		return len(files) == 1
	})

	f.do(unbound, driver.Fence)
	f.reload(withoutDeadMan)
	f.awaitRuleset("holdfast-shield")
	assert.Equal(t, "unfenced", f.sees(unbound))
}

func TestLabNftablesReloadsCostAHealthyOwnerNothing(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	f.reload(withDeadMan)
	f.do(deadMan, driver.Arm)
	client := f.dial(f.peer, ownAddress+":5432")

	reloaded := make(chan struct{})
	go func() {
		defer close(reloaded)
		for range 10 {
			for _, content := range []string{withDeadMan, withoutDeadMan} {
				f.reload(content)
				assert.Equal(t, "own", answers(client, labenv.Patience))
			}
		}
	}()
	for done := false; !done; {
		assert.NotEqual(t, driver.Tripped, f.do(deadMan, driver.Feed).State)
		assert.Equal(t, "armed", f.sees(deadMan))
		select {
		case <-reloaded:
			done = true
		default:
		}
	}
}

func TestLabNftablesRestoresADeadManWithTheTimeThatItHadLeft(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	f.reload(withDeadMan)
	chains := regexp.MustCompile(`chain (in|out) {[^}]*}`).FindAllString(f.ruleset(), -1)
	require.Len(t, chains, 2)
	f.do(deadMan, driver.Arm)
	latest := time.Now().Add(600 * time.Second)
	for _, damage := range []func(){
		func() { f.reload(withDeadMan) },
		func() { f.reload(withoutDeadMan) },
		func() { f.nft("flush set inet holdfast open") },
		func() { f.nft("flush set inet holdfast guarded") },
		func() { f.nft("flush chain inet holdfast out") },
		func() { f.nft("insert rule inet holdfast in ct state established accept") },
		func() { f.nft("add table inet holdfast { flags dormant; }") },
		func() {
			f.stopKeeper()
			f.reload(withoutDeadMan)
			f.startKeeper()
		},
	} {
		damage()
		f.awaitRuleset("elements = { 5432 }")
		f.awaitRuleset(chains[0])
		f.awaitRuleset(chains[1])
		asked := time.Now()
		left := f.timeLeft()
		assert.Greater(t, left, 400*time.Second)
		assert.LessOrEqual(t, left, latest.Sub(asked)+10*time.Millisecond, "the kernel counts in ticks")
		assert.Equal(t, "armed", f.sees(deadMan))
	}

	// With its table put back and nobody to feed it, it closes. No later reload opens it.
	deadMan.DurationSeconds = 1
	f.do(deadMan, driver.Feed)
	f.reload(withoutDeadMan)
	f.awaits(deadMan, "tripped")
	for _, content := range []string{withDeadMan, withoutDeadMan} {
		f.reload(content)
		f.awaitRuleset("elements = { 5432 }")
		assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))
		assert.Equal(t, driver.Tripped, f.do(deadMan, driver.Feed).State)
	}

	f.do(deadMan, driver.Disarm)
	for _, content := range []string{withDeadMan, withoutDeadMan} {
		f.reload(content)
		f.awaitRuleset("flags timeout\n\t\telements = { 5432 }")
		assert.Equal(t, "disarmed", f.sees(deadMan))
	}
}

func TestLabNftablesOpensNoDeadManAfterTheHostHasBooted(t *testing.T) {
	f := startFirewalled(t)
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	for _, action := range []driver.Action{driver.Arm, driver.Disarm} {
		f.reload(withDeadMan)
		f.do(deadMan, action)
		f.boot(withDeadMan)
		assert.Equal(t, "tripped", f.sees(deadMan), action)
	}
}
