package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestChangesAndRefusalsAreAuditedAndTheExportVerifies(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	auditor := admin.AddUser("auditor", "viewer")
	admin.Apply(harness.Subnet(1), "--reason", "ticket 7")
	auditor.Fails(3, "role operator", "delete", "subnet", "x")
	auditor.TryGraphQL(`mutation {rotateKey}`, nil)
	admin.Fails(7, "lock yourself out", "user", "disable", "admin")
	admin.As("hf_wrong").Fails(3, "not valid", "get", "subnets")
	admin.Fails(4, "there is no", "get", "subnet", "absent")

	refused := func() string {
		return auditor.Run("audit", "export", "--outcome", "refused", "--format", "csv", "--since", "1h")
	}
	harness.Eventually(t, "the refusals are recorded", func() bool { return strings.Count(refused(), ",refused,") == 4 })
	for _, record := range []string{
		",auditor,127.0.0.1,delete-subnets,/api/v1/subnets/x,", ",auditor,127.0.0.1,rotateKey,",
		",admin,127.0.0.1,disable-user,", ",,127.0.0.1,GET,/api/v1/kinds,",
	} {
		assert.Contains(t, refused(), record)
	}
	assert.Regexp(t, `"actor":"admin","address":"127.0.0.1","outcome":"done","action":"create".*"diff":".*\+  cidr: `,
		auditor.Run("audit", "export", "--text", "ticket 7"))

	var verdict struct{ Head string }
	auditor.JSON(&verdict, "audit", "verify")
	export := auditor.Run("audit", "export")
	auditor.Feed(export, "audit", "verify", "-f", "-", "--expect", verdict.Head)
	auditor.Try(strings.Replace(export, "ticket 7", "ticket 8", 1), "audit", "verify", "-f", "-").Expect(t, 1,
		"has been altered")
}

func TestAFloodOfRefusalsIsCountedAndNotStored(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	stranger := node.As("hf_wrong")
	for range 400 {
		assert.Equal(t, http.StatusUnauthorized, statusOf(stranger, http.MethodPost, "/api/v1/"+strings.Repeat("long", 2000)))
	}
	harness.Eventually(t, "the flood is summed up", func() bool {
		return strings.Contains(node.Run("get", "events"), "more refusals")
	})
	export := node.Run("audit", "export", "--outcome", "refused")
	assert.Equal(t, 50, strings.Count(export, `"action":"POST"`))
	assert.Less(t, len(export), 60<<10)
}
