package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestThePipelineReviewsAndDeploysWithATeamsToken(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	admin.Run("user", "add", "ci", "--role", "viewer", "--service")
	ci := admin.As(admin.Run("token", "create", "--for", "ci"))
	admin.Apply(binding("storage", "users: [ci], namespaces: [storage]") +
		subnetIn("storage", "by-hand", "cidr: 10.5.0.0/24"))
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(harness.Root("examples", "pipeline", "manifests"))))
	step := func(name string) harness.Result {
		return script(t, ci, "../pipeline/"+name, folder, "repo=storage", "commit 1")
	}

	assert.Equal(t, 1, ci.Try("", "diff", "-f", folder).Code)
	assert.Contains(t, step("review").Stdout, "4 to create, 0 to update, 0 to delete")
	assert.NotContains(t, admin.Run("get", "subnets", "-A"), "data")
	step("deploy").Expect(t, 0, "")
	assert.Equal(t, "Nothing would change.\n", ci.Run("diff", "-f", folder, "--prune", "-l", "repo=storage"))

	require.NoError(t, os.Remove(filepath.Join(folder, "ceph-2.yaml")))
	network := strings.Replace(example(t, "pipeline/manifests/network.yaml"), "mtu: 1500", "mtu: 9000 # ```", 1)
	harness.WriteFile(t, folder, "network.yaml", network)
	review := step("review")
	review.Expect(t, 0, "")
	assert.Regexp(t,
		"(?s)1 to delete.*IpamHost storage/ceph-2 deleted.*Effects.*ceph-1.*````diff.*mtu: 9000", review.Stdout)
	step("deploy").Expect(t, 0, "")
	assert.NotContains(t, admin.Run("get", "hosts", "-A"), "ceph-2")
	assert.Contains(t, admin.Run("get", "subnets", "-A"), "by-hand")
	assert.Contains(t, admin.Run("audit", "export", "--action", "delete"), "commit 1")

	harness.WriteFile(t, folder, "network.yaml", network+"mistake: true\n")
	step("review").Expect(t, 1, "unknown key")
	assert.Equal(t, 2, ci.Try("", "diff", "-f", folder).Code)
}

func TestPruningAsksAndKeepsTheGuardsOfDelete(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	const labels = ", labels: {repo: a}"
	stays := subnetIn("default", "stays"+labels, "cidr: 10.1.0.0/24")
	data := subnetIn("far", "data"+labels, "cidr: 10.2.0.0/24")
	template := objectIn("L2Template", "far", "t"+labels, "npTemplate: "+netplanWith(ownAddress))
	host := objectIn("IpamHost", "far", "one"+labels,
		`nicMACmap: [{name: eno1, mac: "02:00:00:00:00:01"}], l2TemplateSelector: {name: t}`)
	admin.Apply(stays + data + template + host)
	prune := func(documents, answer string, flags ...string) harness.Result {
		file := harness.WriteFile(t, t.TempDir(), "all.yaml", documents)
		return admin.Try(answer, append([]string{"apply", "-f", file, "--prune"}, flags...)...)
	}
	prune(stays, "", "--yes").Expect(t, 2, "takes a selector")
	prune(stays, "", "--yes", "-l", "!keep").Expect(t, 2, "asks for a label")
	for _, empty := range []string{"", "# nothing\n", "availability_plans: []\n", "{kind: List, items: []}\n"} {
		assert.Equal(t, 2, prune(empty, "", "--yes", "-l", "repo=a").Code, empty)
	}
	prune(stays+template+host, "", "--yes", "-l", "repo=a").Expect(t, 7, "still holds 10.2.0.1")
	prune(stays+objectIn("IPaddr", "far", "new", "subnetRef: data"), "", "--yes", "-l", "repo=a").
		Expect(t, 7, "IPaddr far/new")
	prune(stays+data+strings.NewReplacer("one", "two", ":01", ":02").Replace(host), "", "--yes", "-l", "repo=a").
		Expect(t, 7, "in use by two")
	prune(stays, "", "-l", "repo=a", "--prune-namespace", "default").Expect(t, 0, "")
	declined := prune(stays, "n\n", "-l", "repo=a")
	declined.Expect(t, 7, "nothing was changed")
	assert.Contains(t, declined.Stdout, "Subnet far/data would be deleted")
	narrow := admin.As(admin.Run("token", "create", "--namespaces", "default"))
	narrow.Try(stays, "apply", "-f", "-", "--prune", "-l", "repo=a", "--yes").Expect(t, 3, "on namespace far")
	assert.Contains(t, admin.TryGraphQL(`mutation($text: String!) {apply(files: [{content: $text}], prune: "repo=a", `+
		`pruned: "other") {pruned}}`, map[string]any{"text": stays}), "CONFLICT")

	second := admin.AddUser("second", "operator")
	admin.Apply(harness.Policy("netplan: 2"))
	assert.Contains(t, prune(stays, "y\n", "-l", "repo=a").Stdout, "awaits approval")
	assert.Contains(t, admin.Run("get", "hosts", "-A"), "one")
	second.Run("approval", "approve", admin.Pending().ID)
	assert.Empty(t, admin.Run("get", "hosts", "-A")+admin.Run("get", "templates", "-A")+
		admin.Run("get", "subnets", "-n", "far"))
	assert.Contains(t, admin.Run("get", "subnets"), "stays")
}

func TestPruningKeepsTheBlockThatWasCutForADeclaredTemplate(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	const label = "cluster.sigs.k8s.io/cluster-name"
	pool := objectIn("SubnetPool", "default", "blocks", "cidr: 10.8.0.0/16, blockSize: /24")
	template := objectIn("L2Template", "default", "t, labels: {"+label+": a}",
		"l3Layout: [{subnetName: data, subnetPool: blocks, scope: cluster}], npTemplate: "+netplanWith(ownAddress))
	admin.Apply(pool + template)
	assert.NotContains(t, admin.Apply(pool+template, "--prune", "-l", label+"=a", "-y"), "deleted")
	assert.Equal(t, 2, strings.Count(admin.Apply(pool, "--prune", "-l", label+"=a", "-y"), " deleted\n"))
}

func TestADiffTellsOfPlansAndPruningDeletesThemInOrder(t *testing.T) {
	t.Parallel()
	admin, sites := harness.StartNode(t), harness.StartController(t)
	const labels = "labels: {repo: a}"
	controller := strings.Replace(sites.Registration(), "id: lab,", "id: lab, "+labels+",", 1)
	follower := harness.PlanEntry("shop", labels+"\ndepends_on: [{id: db}]")
	admin.Apply(controller + harness.PlanEntry("db", labels) + follower)
	admin.Run("plan", "adopt", "db", "--site", "a")
	edited := strings.Replace(controller, "[a, b, w]", "[a, b]", 1) + harness.PlanEntry("db", labels, "health")
	diff := admin.Try(edited, "diff", "-f", "-")
	assert.Equal(t, 1, diff.Code, diff.Stderr)
	assert.Contains(t, diff.Stdout, "Plan shop would call controller lab with its new settings.")
	assert.Contains(t, diff.Stdout, "Plan db would keep site a as its owner. Bindings added: health-a, health-b.")

	admin.Try(controller+follower, "apply", "-f", "-", "--prune", "-l", "repo=a", "-y").Expect(t, 5, "depends on plan db")
	assert.Equal(t, 3, strings.Count(admin.Apply(harness.Subnet(1), "--prune", "-l", "repo=a", "-y"), " deleted\n"))
	assert.Equal(t, []string{"promote a", "point a"}, sites.Actions())
}

func TestGraphQLsApplyCanWaitUntilItIsReconciled(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	files := subnetIn("default", "data", "cidr: 10.1.0.0/24") + hostIn("default", "good", 1, ownAddress) +
		hostIn("default", "bad", 2, `{{ip "0:absent"}}`)
	answer := node.GraphQL(`mutation($text: String!) {apply(files: [{content: $text}], waitSeconds: 60) `+
		`{progress {name phase}}}`, map[string]any{"text": files})
	assert.Contains(t, answer, `{"name":"good","phase":"READY"}`)
	assert.Contains(t, answer, `{"name":"bad","phase":"FAILED"}`)
}
