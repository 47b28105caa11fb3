package api

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func binding(name, spec string) string {
	return "---\n{apiVersion: holdfast/v1, kind: RoleBinding, metadata: {name: " + name + "}, spec: {role: operator, " +
		spec + "}}\n"
}

// objectIn returns a document. The name may go on with more of the metadata.
func objectIn(kind, namespace, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: ipam.mirantis.com/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, "+
		"spec: {%s}}\n", kind, namespace, name, spec)
}

func subnetIn(namespace, name, spec string) string { return objectIn("Subnet", namespace, name, spec) }

func netplanWith(address string) string {
	return fmt.Sprintf("%q", "ethernets:\n  {{nic 0}}:\n    addresses:\n      - "+address+"\n")
}

func hostIn(namespace, name string, number int, address string) string {
	return objectIn("IpamHost", namespace, name, fmt.Sprintf(
		`nicMACmap: [{name: eno1, mac: "02:00:00:00:00:%02x", primary: true}], npTemplateOverride: %s`,
		number, netplanWith(address)))
}

const ownAddress = `{{ip "0:data"}}`

// startWithTeams has the teams storage and web, each with a Subnet and a host, and a Subnet in the default namespace.
func startWithTeams(t *testing.T) (admin, storage, web *harness.Node) {
	admin = harness.StartNode(t)
	storage, web = admin.AddUser("storer", "viewer"), admin.AddUser("weaver", "viewer")
	admin.Apply(binding("storage", "users: [Storer], namespaces: [storage], plans: [ceph]") +
		binding("web", "users: [weaver], namespaces: [web], plans: [shop]") +
		subnetIn("default", "common", "cidr: 10.0.0.0/24") +
		objectIn("SubnetPool", "default", "blocks", "cidr: 10.8.0.0/16, blockSize: /24"))
	storage.Apply(subnetIn("storage", "data", "cidr: 10.1.0.0/24") + hostIn("storage", "one", 1, ownAddress))
	web.Apply(subnetIn("web", "data", "cidr: 10.2.0.0/24, includeRanges: [10.2.0.10-10.2.0.99]") +
		hostIn("web", "one", 2, ownAddress) + objectIn("IPaddr", "web", "vip", "wantedAddress: 192.0.2.9, shared: true"))
	return admin, storage, web
}

// refusesToApply goes by REST, which is quicker than a command.
func refusesToApply(t *testing.T, who *harness.Node, documents, why string) {
	t.Helper()
	status, answer := who.Request(http.MethodPost, "/api/v1/apply", documents)
	assert.Equal(t, http.StatusForbidden, status, "%s%s", documents, answer)
	assert.Contains(t, answer, why, documents)
}

func TestATeamChangesItsOwnObjectsAndNoOthers(t *testing.T) {
	t.Parallel()
	admin, storage, web := startWithTeams(t)
	assert.Equal(t, "storer (local), with the role viewer\n  and the role operator on namespace storage\n"+
		"  and the role operator on plan ceph\n", storage.Run("whoami"))
	assert.JSONEq(t, `{"me": {"operates": {"namespaces": ["web"], "plans": ["shop"], "controlPlane": false}}}`,
		web.GraphQL(`{me {operates {namespaces plans controlPlane}}}`, nil))
	assert.Equal(t, 2, strings.Count(admin.Apply(admin.Run("get", "rolebindings", "-o", "yaml")), "unchanged"))

	own := subnetIn("storage", "more", "cidr: 10.1.1.0/24")
	storage.Try(own+subnetIn("web", "more", "cidr: 10.2.1.0/24"), "apply", "-f", "-").Expect(t, 3, "on namespace web")
	for _, foreign := range []string{
		hostIn("web", "one", 2, ownAddress), "---\n" + harness.Subnet(99), "---\n" + controlPlane(t, "info"),
		"---\n" + harness.Policy(""), binding("storage", "users: [storer], namespaces: [storage, web]"),
	} {
		refusesToApply(t, storage, own+foreign, "you need the role operator on")
	}
	assert.NotContains(t, admin.Run("get", "subnets", "-A"), "more")
	admin.AddUser("everywhere", "operator").Try(binding("new", "users: [a], plans: [b]"), "apply", "-f", "-").
		Expect(t, 3, "role admin")

	files := map[string]any{
		"text": hostIn("web", "one", 2, ownAddress), "sheet": "host,nic,mac\nnew,eno1,02:00:00:00:09:09\n",
	}
	for _, operation := range []string{
		`mutation {delete(object: {kind: "host", namespace: "web", name: "one"}) {name}}`,
		`mutation {deleteSelected(kind: "host", namespace: "web", selector: "a=b") {dryRun}}`,
		`mutation {renameHost(namespace: "storage", name: "one", newName: "two", newNamespace: "web") {dryRun}}`,
		`mutation {mergeSubnets(namespace: "storage", name: "data", other: "web/data") {dryRun}}`,
		`mutation($sheet: String!) {importHosts(file: {name: "a.csv", content: $sheet}, namespace: "web") {dryRun}}`,
		`query($text: String!) {hostImpact(files: [{content: $text}]) {created}}`,
	} {
		assert.Contains(t, storage.TryGraphQL(operation, files), "FORBIDDEN", operation)
	}

	admin.Run("delete", "rolebinding", "storage")
	refusesToApply(t, storage, own, "has the role viewer")
}

func TestATeamCannotReachAnothersAddressesThroughItsOwnDocuments(t *testing.T) {
	t.Parallel()
	admin, storage, web := startWithTeams(t)
	admin.Feed("hidden wifi key", "secret", "set", "netplan/web/wifi")
	template := func(layout, text string) string {
		return objectIn("L2Template", "storage", "t", "l3Layout: ["+layout+"], npTemplate: "+text)
	}
	file := base64.StdEncoding.EncodeToString(
		[]byte("network: {version: 2, ethernets: {eno1: {addresses: [10.2.0.60/24]}}}"))
	exported := strings.Replace(hostIn("storage", "two", 3, ownAddress), "spec:",
		"status: {netconfigFiles: [{path: a.yaml, content: "+file+"}]}, spec:", 1)
	for _, c := range []struct{ document, why string }{
		{objectIn("IPaddr", "storage", "a", "subnetRef: web/data"), "Subnet web/data is not for"},
		{objectIn("IPaddr", "storage", "a", "subnetRef: web/data, wantedAddress: 10.2.0.50"), "Subnet web/data is not for"},
		{objectIn("IPaddr", "storage", "a", "wantedAddress: 10.2.0.200, shared: true"), "Subnet web/data is not for"},
		{hostIn("storage", "two", 3, "10.2.0.50/24"), "Subnet web/data is not for"},
		{hostIn("storage", "two", 3, "10.2.0.200/24"), "Subnet web/data is not for"},
		{hostIn("storage", "two", 3, "192.0.2.9/32"), "IPaddr web/vip"},
		{hostIn("storage", "two", 3, `{{ip "0:common"}}`), "Subnet default/common is not for"},
		{exported, "Subnet web/data is not for"},
		{template("{subnetName: common, scope: global}", netplanWith(`{{ip "0:common"}}`)), "Subnet default/common"},
		{template("{subnetName: cut, subnetPool: blocks}", netplanWith(`{{ip "0:cut"}}`)), "SubnetPool default/blocks"},
		{template("", `'password: {{secret "netplan/web/wifi"}}'`), "cannot name the secret"},
		{subnetIn("storage", "b", "cidr: 10.2.0.128/25"), "network of Subnet web/data"},
		{subnetIn("storage", "b", "cidr: 10.8.3.0/24"), "SubnetPool default/blocks"},
		{subnetIn("storage", "b", "subnetPoolRef: blocks"), "SubnetPool default/blocks"},
		{subnetIn("storage", "b", "cidr: 10.1.5.0/24, nameservers: [10.2.0.50]"), "free address of Subnet web/data"},
		{subnetIn("storage", "b, annotations: {ipam/Succeeds: web/old}", "cidr: 10.1.5.0/24"), "cannot succeed"},
		{objectIn("SubnetPool", "storage", "p", "cidr: 10.2.0.0/16, blockSize: /24"), "overlap Subnet web/data"},
	} {
		refusesToApply(t, storage, c.document, c.why)
	}

	// A render that nobody's apply rehearses, as of a host that its agent enrolls, stops at the border too.
	admin.Try(hostIn("storage", "two", 3, `{{ip "0:common"}}`), "apply", "-f", "-").Expect(t, 8, "failed to reconcile")
	assert.Contains(t, admin.Run("get", "host", "two", "-n", "storage"), "is not for the team of namespace storage")
	admin.Apply(subnetIn("default", "common, annotations: {ipam/SharedWith: storage}", "cidr: 10.0.0.0/24"))
	harness.Eventually(t, "the shared Subnet serves", func() bool {
		return strings.Contains(admin.Try("", "host", "file", "two", "-n", "storage").Stdout, "10.0.0.1/24")
	})
	storage.Apply(hostIn("storage", "three", 4, `{{ip "0:common"}}`))
	refusesToApply(t, web, hostIn("web", "two", 5, `{{ip "0:common"}}`), "is not for")

	// When the sharing ends, the hosts keep what they have.
	admin.Apply(subnetIn("default", "common", "cidr: 10.0.0.0/24"))
	storage.Apply(hostIn("storage", "three", 4, `{{ip "0:common"}}`), "--force")
}

func TestATeamsPlanCannotReachAnothersFencesOrServices(t *testing.T) {
	t.Parallel()
	admin, storage, web := startWithTeams(t)
	sites := harness.StartController(t)
	const header = "availability_plans:\n"
	admin.Apply(sites.Registration() + harness.PlanEntry("shop", ""))
	ceph := harness.PlanEntry("ceph", "")
	storage.Apply(sites.Registration() + ceph)
	storage.Run("plan", "adopt", "ceph", "--site", "a")
	storage.Run("controller", "check", "lab")
	web.Fails(3, "on plan ceph", "plan", "failover", "ceph", "--site", "b")

	aliased := strings.Replace(ceph, "controller: lab", "controller: alias", 1)
	runsOn := func(keys string) string { return strings.Replace(ceph, "site: a\n", "site: a\n        "+keys+"\n", 1) }
	// A second name for the same device changes nothing.
	admin.Apply(strings.Replace(sites.Registration(), "id: lab", "id: alias", 1) + "  []\n")
	for _, c := range []struct{ plan, why string }{
		{harness.PlanEntry("shop", ""), "on plan shop"},
		{strings.Replace(ceph, "resource: ceph.a", "resource: shop.a", 1), "resource of plan shop"},
		{strings.Replace(aliased, "resource: ceph.a", "resource: Shop.A", 1), "resource of plan shop"},
		{strings.Replace(ceph, "resource: ceph}", "resource: shop}", 1), "resource of plan shop"},
		{harness.PlanEntry("ceph", "depends_on: [{id: shop}]"), "depend on plan shop"},
		{runsOn("host: web/one"), "its host web/one"},
		{runsOn("resource: {controller: lab, resource: one}"), "name of IpamHost web/one"},
		{runsOn("resource: {controller: lab, resource: web/one}"), "name of IpamHost web/one"},
	} {
		refusesToApply(t, storage, header+c.plan, c.why)
	}
	storage.Apply(header+runsOn("resource: {controller: lab, resource: one}\n        host: storage/one"), "--dry-run")
	admin.Apply(binding("web", "users: [weaver], plans: [shop], controllers: [alias]"))
	refusesToApply(t, storage, header+aliased, "kept for the plans shop")
	storage.Fails(3, "no plan of yours", "controller", "check", "alias")

	// A request is the plan's team's to decide.
	storage.Apply(header + harness.PlanEntry("ceph", "fencing: {attestation: {approvals: 2}}"))
	storage.Run("delete", "plan", "ceph")
	web.Fails(3, "on plan ceph", "approval", "reject", admin.Pending().ID)
	storage.Run("approval", "withdraw", admin.Pending().ID)
}

func TestOnlyATeamsOwnPeopleDecideItsRequests(t *testing.T) {
	t.Parallel()
	admin, storage, web := startWithTeams(t)
	mate, late := admin.AddUser("mate", "viewer"), admin.AddUser("late", "viewer")
	admin.AddUser("everywhere", "operator")
	admin.Apply(binding("storage", "users: [storer, mate], namespaces: [storage]") +
		"---\n" + harness.Policy("netplan: 2"))
	storage.Apply(hostIn("storage", "one", 1, "10.1.0.77/24"))
	id := admin.Pending().ID
	for _, verb := range []string{"approve", "reject", "withdraw"} {
		web.Fails(3, "on namespace storage", "approval", verb, id)
	}
	web.Fails(3, "on namespace storage", "approval", "comment", id, "no")
	var review struct{ Hash string }
	web.JSON(&review, "host", "review", "-A")
	web.Fails(3, "on namespace storage", "host", "approve", "-A", "--hash", review.Hash, "--accept-risk")

	storage.Run("approval", "approve", id, "--accept-risk")
	admin.Apply(binding("storage", "users: [storer, mate, late], namespaces: [storage]"))
	late.Fails(7, "after it was opened", "approval", "approve", id, "--accept-risk")

	// An approval ends with the role.
	admin.Apply(binding("storage", "users: [mate, late], namespaces: [storage]"))
	mate.Run("approval", "approve", id, "--accept-risk")
	assert.Equal(t, "pending", admin.StateOf(id))
	admin.Run("approval", "approve", id, "--accept-risk")
	assert.Contains(t, admin.Run("host", "history", "one", "-n", "storage"), "mate, admin")

	mate.Run("host", "rollback", "one", "-n", "storage", "--accept-risk", "--reason", "the link flaps")
	assert.Equal(t, "the link flaps", admin.Pending().Reason)
	mate.Run("approval", "withdraw", admin.Pending().ID)

	mate.Run("delete", "host", "one", "-n", "storage", "--reason", "it is sold")
	id = admin.Pending().ID
	web.Fails(3, "on namespace storage", "approval", "approve", id)
	late.Run("approval", "approve", id)
	assert.Contains(t, admin.Run("audit", "export", "--object", "IpamHost storage/one"), "it is sold")
}

func TestANarrowedTokenStaysWithinItsAreaAndItsAccount(t *testing.T) {
	t.Parallel()
	admin, storage, _ := startWithTeams(t)
	more := func(namespace string, n int) string {
		return subnetIn(namespace, "more", fmt.Sprintf("cidr: 10.3.%d.0/24", n))
	}
	narrow := admin.As(admin.Run("token", "create", "deploy", "--namespaces", "web,spare"))
	assert.Contains(t, admin.Run("get", "tokens"), "operator on namespace spare, namespace web")
	for _, token := range []*harness.Node{narrow, narrow.As(narrow.Run("token", "create"))} {
		token.Apply(more("web", 1))
		refusesToApply(t, token, more("storage", 2), "on namespace storage")
		refusesToApply(t, token, hostIn("spare", "a", 9, "10.1.0.50/24"), "Subnet storage/data is not for")
		token.Fails(3, "role admin", "get", "users")
	}
	// No binding names spare, and a render that the token's apply does not rehearse stops at the border all the same.
	admin.Try(hostIn("spare", "a", 9, `{{ip "0:common"}}`), "apply", "-f", "-").Expect(t, 8, "failed to reconcile")
	assert.Contains(t, admin.Run("get", "host", "a", "-n", "spare"), "is not for the team of namespace spare")
	admin.Apply(hostIn("free", "a", 10, `{{ip "0:common"}}`))
	narrow.Fails(3, "may do what yours may not", "token", "revoke", admin.Token)
	narrow.Fails(3, "on namespace storage", "token", "create", "--namespaces", "storage")
	narrow.Fails(3, "viewer at most", "token", "create", "--role", "admin")
	storage.Fails(3, "on plan shop", "token", "create", "--plans", "shop")

	whole := storage.As(storage.Run("token", "create"))
	whole.Apply(more("storage", 2))
	reader := storage.As(storage.Run("token", "create", "--role", "viewer"))
	for _, token := range []*harness.Node{reader, reader.As(reader.Run("token", "create"))} {
		refusesToApply(t, token, more("storage", 2), "has the role viewer")
	}
	planner := storage.As(storage.Run("token", "create", "--plans", "ceph"))
	refusesToApply(t, planner, more("storage", 2), "only on plan ceph")
	admin.Run("delete", "rolebinding", "storage")
	assert.NotContains(t, whole.Run("whoami")+planner.Run("whoami"), "operator")
}

func TestARequestEndsWithItsAuthorsRole(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	second := admin.AddUser("second", "operator")
	admin.Apply(harness.Policy("controlPlane: 2"))
	for name, command := range map[string]string{
		"demoted": "user set-role demoted viewer", "deleted": "delete user deleted", "disabled": "user disable disabled",
	} {
		admin.AddUser(name, "operator").Apply(controlPlaneAt(t, name))
		id := admin.Pending().ID
		admin.Run(strings.Fields(command)...)
		second.Fails(5, "is superseded", "approval", "approve", id)
		assert.Contains(t, admin.Run("audit", "export", "--action", "supersede"), name+", who asked for it, has been")
	}
	admin.AddUser("chief", "admin").Apply(harness.Policy(""))
	id := admin.Pending().ID
	admin.Run("user", "set-role", "chief", "operator")
	harness.Eventually(t, "it leaves the inbox by itself", func() bool { return admin.StateOf(id) == "superseded" })

	admin.Apply(controlPlane(t, "info"))
	id = admin.Pending().ID
	admin.Apply(controlPlane(t, "debug"))
	assert.Contains(t, admin.Run("audit", "export", "--object", "Approval "+id), "what it would do has changed")
	assert.Empty(t, admin.Run("get", "controlplanes"))
}

func TestALoneAdminCannotLockEveryoneOut(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	admin.Run("user", "add", "ci", "--role", "operator", "--service")
	admin.Try(harness.Policy("netplan: 2"), "apply", "-f", "-").Expect(t, 7, "only admin would count")
	admin.Try(harness.Policy("netplan: 2"), "apply", "-f", "-", "--force", "--dry-run").Expect(t, 0, "warning")
	admin.Fails(7, "no admin could get in", "token", "revoke", admin.Token)

	chief := admin.AddUser("chief", "admin")
	admin.Apply(harness.Policy("netplan: 2"))
	admin.Run("token", "revoke", admin.Token)
	chief.Fails(7, "no admin could get in", "user", "set-role", "chief", "operator")
	require.Contains(t, chief.Run("whoami"), "role admin")
}
