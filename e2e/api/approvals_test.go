package api

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func example(t *testing.T, name string) string {
	content, err := os.ReadFile(harness.Root("examples", name))
	require.NoError(t, err)
	return string(content)
}

func controlPlane(t *testing.T, logLevel string) string {
	return strings.Replace(example(t, "controlplane.yaml"), "logLevel: info", "logLevel: "+logLevel, 1)
}

func controlPlaneAt(t *testing.T, host string) string {
	return strings.Replace(example(t, "controlplane.yaml"), "http://localhost:", "http://"+host+":", 1)
}

func TestANetplanChangeTakesTwoPeopleWhenThePolicySaysSo(t *testing.T) {
	t.Parallel()
	admin := startWithRack(t)
	first := admin.AddUser("first", "operator")
	second := admin.AddUser("second", "operator")
	promoted := admin.AddUser("promoted", "viewer")
	admin.Run("user", "add", "ci", "--role", "operator", "--service")
	first.Apply(example(t, "rack-change.yaml"))
	first.Try(harness.Policy("netplan: 2"), "apply", "-f", "-").Expect(t, 3, "role admin")
	admin.Apply(harness.Policy("netplan: 2")) // it holds for what is pending too
	request := admin.Pending()
	before := admin.Run("host", "file", "host-07")

	assert.Contains(t, first.Feed("y\n", "host", "approve", "host-07"), "waits for another person")
	admin.Run("user", "set-role", "promoted", "operator")
	for who, objection := range map[*harness.Node]string{
		first: "approved it already", first.As(first.Run("token", "create")): "approved it already",
		admin.As(admin.Run("token", "create", "--for", "ci")): "is a script",
		admin.AddUser("late", "operator"):                     "after it was opened", promoted: "after it was opened",
	} {
		who.Fails(7, objection, "approval", "approve", request.ID)
	}
	second.Fails(3, "not yours", "approval", "withdraw", request.ID)
	second.Run("approval", "comment", request.ID, "is the card in?")
	assert.Equal(t, before, admin.Run("host", "file", "host-07"))

	second.Run("approval", "approve", request.ID)
	assert.Contains(t, admin.Run("host", "history", "host-07"), "first, second")
	assert.Contains(t, admin.Run("approval", "show", request.ID), "second commented: is the card in?")
	assert.Contains(t, first.Run("host", "rollback", "host-07"), "waits for another person")
}

func TestWhatWeakensATwoPersonRuleTakesTwo(t *testing.T) {
	t.Parallel()
	admin := startWithRack(t)
	second := admin.AddUser("second", "operator")
	assert.NotContains(t, admin.Apply(harness.Policy("netplan: 2")), "two people")
	host := func(mode string) string {
		return example(t, "rack-change.yaml") + "  netconfigUpdateMode: " + mode + "\n"
	}
	stored := func() string {
		return admin.Run("get", "policy", "-o", "yaml") + admin.Run("get", "host", "host-07", "-o", "yaml")
	}
	before := stored()
	for _, c := range []struct{ stdin, command, reason string }{
		{harness.Policy("netplan: 1"), "apply -f -", "one person could then change"},
		{harness.Policy("netplan: 2, expireAfter: 30d"), "apply -f -", "stand for longer"},
		{
			strings.Replace(harness.Policy("netplan: 2"), "spec: {", "spec: {audit: {retention: 2d}, ", 1),
			"apply -f -",
			"would go sooner",
		},
		{"", "delete policy default", "one person could then change"},
		{host("auto-unsafe"), "apply -f -", "changes with no approval"},
		{host("manual-graceperiod"), "apply -f -", "changes with no approval"},
		{"", "delete host host-07", "deleted and applied again"},
	} {
		assert.Contains(t, admin.Feed(c.stdin, strings.Fields(c.command)...), c.reason)
		id := admin.Pending().ID
		admin.Fails(7, "approved it already", "approval", "approve", id)
		second.Run("approval", "reject", id)
	}
	assert.Equal(t, before, stored())

	admin.Apply(host("auto-unsafe"))
	second.Run("approval", "approve", admin.Pending().ID)
	harness.Eventually(t, "the host follows its template", func() bool {
		return strings.Contains(admin.Run("host", "file", "host-07"), "02:00:00:09:07:02")
	})
	admin.Run("delete", "policy", "default")
	second.Run("approval", "approve", admin.Pending().ID)
	assert.Contains(t, admin.Run("get", "policy", "-o", "yaml"), "netplan: 1")
}

func TestAHeldApplyStoresNothingUntilItsExactContentIsApproved(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	first := admin.AddUser("first", "operator")
	second := admin.AddUser("second", "operator")
	admin.Apply(harness.Policy("controlPlane: 2"))
	files := controlPlane(t, "info") + "---\n" + harness.Subnet(1)
	assert.Contains(t, first.Apply(files, "--dry-run"), "It takes two people")
	first.Apply(files, "--reason", "a new site")
	request := admin.Pending()
	assert.Equal(t, "a new site", request.Reason)
	assert.Regexp(t,
		`(?s)\+\+\+ create ControlPlane default/pot on node-1.*password: '\*\*\*'.*\+\+\+ create Subnet`, request.Diff)
	assert.Empty(t, admin.Run("get", "subnets")+admin.Run("get", "controlplanes"))

	second.Apply(files)
	assert.Equal(t, request, admin.Pending(), "applying it again approves nothing")
	first.Apply(strings.Replace(files, "Change-me-before-use-1", "Another-secret-value-2", 1))
	second.Fails(5, "superseded", "approval", "approve", request.ID)
	request = admin.Pending()
	first.Apply(harness.Subnet(1))
	assert.Equal(t, "superseded", admin.StateOf(request.ID))

	first.Apply(files)
	admin.Kill()
	admin.Start()
	first = admin.As(first.Token)
	second = admin.As(second.Token)
	second.Run("approval", "approve", admin.Pending().ID)
	assert.Contains(t, admin.Run("audit", "export", "--actor", "first", "--object", "ControlPlane default/pot"),
		"Approved by first and second")
	assert.Contains(t, first.Apply(files, "--no-wait"), "ControlPlane default/pot unchanged")

	assert.Contains(t, first.Run("controlplane", "delete"), "awaits approval")
	request = admin.Pending()
	admin.Run("user", "disable", "first")
	second.Fails(5, "is superseded", "approval", "approve", request.ID)
	assert.Contains(t, admin.Run("audit", "export", "--object", "Approval "+request.ID), "has been disabled")
	assert.Contains(t, admin.Run("get", "controlplanes"), "pot")
}

func TestRacingApprovalsAndEditsHaveOneOutcome(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	approvers := []*harness.Node{admin.AddUser("first", "operator"), admin.AddUser("second", "operator")}
	admin.Apply(harness.Policy("controlPlane: 2"))
	for round := range 6 {
		host := strings.Repeat("x", round+1) + ".example.com"
		admin.Apply(controlPlaneAt(t, host) + "---\n" + harness.Subnet(round))
		id := admin.Pending().ID
		approvals := make([]int, 2)
		var racers sync.WaitGroup
		for i, approver := range approvers {
			racers.Go(func() { approvals[i] = approver.Try("", "approval", "approve", id).Code })
		}
		if round%2 == 1 {
			racers.Go(func() { admin.Try(harness.Subnet(round), "apply", "-f", "-") })
		}
		racers.Wait()
		applied := strings.Contains(admin.Run("get", "controlplanes", "-o", "yaml"), "//"+host)
		state := "superseded"
		exitCodes := []int{5, 5}
		if applied {
			state = "approved"
			exitCodes = []int{0, 5}
		}
		assert.Equal(t, state, admin.StateOf(id))
		assert.ElementsMatch(t, exitCodes, approvals)
		assert.True(t, applied || round%2 == 1)
	}
}

func TestAFirstApprovalExpires(t *testing.T) {
	t.Parallel()
	admin := startWithRack(t)
	second := admin.AddUser("second", "operator")
	admin.Apply(harness.Policy("netplan: 2, expireAfter: 300ms"))
	admin.Apply(example(t, "rack-change.yaml"))
	id := admin.Pending().ID
	admin.Run("approval", "approve", id)
	harness.Eventually(t, "it expires", func() bool { return admin.StateOf(id) == "expired" })
	second.Fails(5, "has expired", "approval", "approve", id)
	harness.Eventually(t, "the change is offered anew", func() bool {
		return strings.Contains(admin.Run("get", "approvals"), "0/2")
	})
}
