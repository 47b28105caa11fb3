package app

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/team"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
	"holdfast/graph/generated"
)

// anyone is the rule of a route that answers without an identity.
const anyone identity.Role = ""

// scoped is that of a route which no role is let into, but only a token made for it.
const scoped identity.Role = "scoped"

// leastRoles is the role rule of every REST route, and of every GraphQL field that a request can start at.
// The services enforce the rules; this table is the second opinion. Whatever is not in it fails the test.
var leastRoles = map[identity.Role]string{
	anyone: `GET /health/{live,ready}; GET /auth/{methods,link,oidc/start,oidc/callback}; ` +
		`POST /auth/{token,password,oidc/code,oidc/backchannel-logout}; ` +
		`{GET,HEAD,OPTIONS} /health/plans/:name/{primary,replica}`,
	scoped: `POST ~/plans/:name/lease; POST ~/agent/report; GET ~/agent/file`,
	identity.Viewer: `POST /graphql; GET /metrics; POST /auth/sign-out; GET /v1/system/controlplane{,/manifest}
		GET ~/rollouts{,/:name,/:name/steps}; query {rollouts,rollout,exportHosts,search}
		GET ~/{openapi.json,cluster,kinds,me,search,controlplane,fleet/review,fleet/export,audit/export,audit/verify}
		POST ~/{progress,sign-in-links,tokens,tokens/revoke}
		GET ~/{controlplanes,plans,controllers,ipamhosts,subnets,l2templates,subnetpools}{,/:name}
		GET ~/{ipaddrs,policies,rolebindings,webhooks,approvals,nodes,events,tokens}{,/:name}
		GET ~/{attention,controllertypes,operations,postgresql}{,/:name}; query postgresql
		GET ~/{plans,controllers}/:name/config
		POST ~/plans/:name/drill
		query {attention,drill,controllerTypes}
		GET ~/plans/:name/operations{,/:number}; GET ~/ipamhosts/:name/{details,file,history}
		GET ~/{fog,controlplane/logs,controlplane/revisions,registries,registries/:name}
		query {fog,microservices,controlPlaneLog,controlPlaneRevisions,registries,images,imageJob}
		GET /v1/system/{status,info,version,controller}; GET /v1/ms/:id/logs:stream
		GET /v1/{system/config,ms,ms/:id,ms/:id/logs,images}
		GET /v1/{images:pull/:id,images:load/:id,deploy/registries,deploy/registries/:id,deploy/controlplane:apply/:id}
		GET ~/schema; query {editable,schema,fileText,addressMap}
		query {me,nodes,cluster,approvals,approval,auditRecords,verifyAudit,progress,tokens,policy,webhooks,roleBindings}
		query {controlPlanes,controlPlane,containerEngine,plans,plan,controllers,controller}
		query {hosts,host,hostCounts,hostHistory,hostReview,subnets,subnet,subnetAddresses,subnetPools,l2Templates}
		mutation {createToken,revokeToken}; subscription changes`,
	identity.Operator: `GET ~/doctor
		query doctor
		POST ~/apply
		POST ~/approvals/:name/{approve,reject,withdraw,comment}
		DELETE ~/controlplane
		DELETE ~/{controlplanes,plans,ipamhosts,subnets,l2templates,subnetpools,ipaddrs}/:name
		POST ~/{controlplane/restart,controlplane/rollback,images/load}
		DELETE ~/registries/:name
		mutation {restartControlPlane,rollBackControlPlane,pullImage,removeImage,pruneImages}
		POST /v1/deploy/{controlplane,registries}:{apply,validate}
		POST /v1/{system/controlplane/restart,images:pull,images:remove,images:prune}
		POST /v1/ms/:id/{start,stop,restart,kill}
		DELETE /v1/{system/controlplane,ms/:id,deploy/registries/:id}
		PUT ~/plans/:name/config
		GET ~/controllers/:name/resources
		POST ~/controllers/:name/check
		query {controllerResources,checkController}
		mutation {switchOverPlan,returnToStandby,attestFence,overrideReadiness}
		mutation {retireSite,pausePlan,resumePlan,rearmPlan,createLeaseToken}
		POST ~/{plans/:name/rebuild,postgresql/:name/restart}; mutation {rebuildStandby,restartPostgreSQL}
		POST ~/plans/:name/{adopt,failover,switchover,fence,standby,abort}
		POST ~/plans/:name/{attest,override,retire,pause,resume,rearm,tokens}
		POST ~/ipamhosts/:name/{approve,rollback}
		POST ~/fleet/{approve,reject,impact,import}
		POST ~/{subnets/:name/allocate,ipamhosts/:name/tokens}
		POST ~/rollouts/:name/{pause,resume,cancel}
		POST ~/{fleet/import/columns,ipamhosts/:name/rename,subnets/:name/split,subnets/:name/merge}
		DELETE ~/{controlplanes,ipamhosts,subnets,l2templates,subnetpools,ipaddrs}
		query {hostImpact,tryTemplate,importColumns}
		mutation {renameHost,splitSubnet,mergeSubnets,deleteSelected}
		mutation {importHosts,allocateAddress,createAgentToken,pauseRollout,resumeRollout,cancelRollout}
		mutation {apply,delete,approve,reject,withdraw,comment}
		mutation {adoptPlan,failOverPlan,fenceSite,abortPlan,approveHost,approveHosts,rejectHosts,rollBackHost}`,
	identity.Admin: `GET ~/{users,secrets}{,/:name}; DELETE ~/{users,secrets,controllers,policies,webhooks}/:name
		DELETE ~/rolebindings/:name
		POST ~/{backup,users,keys/rotate,cluster/rotate-key,webhooks/:name/test}
		POST ~/users/:name/{disable,enable}
		PUT ~/users/:name/{role,password}
		PUT ~/secrets/:name
		POST ~/postgresql/:name/protect; mutation protectPostgreSQL
		PUT ~/controllers/:name/config; POST ~/cluster/invites; DELETE ~/cluster/nodes/:name; mutation {inviteNode,removeNode}
		POST ~/controlplane/{provision,backup,restore}
		POST /v1/ms/:id/exec/sessions; {GET,DELETE} /v1/ms/:id/exec/sessions/:session
		POST /v1/{system/provision,system/controller/cert,images:load}
		DELETE /v1/system/provision
		PATCH /v1/system/config
		mutation {provisionSystemFog,provision,deprovision,configureFog}
		query {users,secrets}
		mutation {addUser,setRole,setPassword,setDisabled,setSecret,deleteSecret,rotateKey,rotateClusterKey,testWebhook}`,
}

// The scopes that an operator's route can have.
const (
	ofNamespace    = "namespace"
	ofPlan         = "plan"
	ofControlPlane = "control-plane"
	ofEverything   = "everything"
	// ofObject is that of a route which takes its scope from a document or a stored object. Any team gets as far as
	// that, so e2e/api/teams_test.go tries each with another team's.
	ofObject = "object"
)

// scopes says which teams each of an operator's routes lets in. Whatever is not in it fails the test.
var scopes = map[string]string{
	ofNamespace: `DELETE ~/{ipamhosts,subnets,l2templates,subnetpools,ipaddrs}{,/:name}
		POST ~/ipamhosts/:name/{approve,rollback,tokens,rename}; POST ~/subnets/:name/{allocate,split,merge}
		mutation {renameHost,splitSubnet,mergeSubnets,allocateAddress,createAgentToken,approveHost,rollBackHost}`,
	ofPlan: `DELETE ~/plans/:name; PUT ~/plans/:name/config; POST ~/postgresql/:name/restart
		POST ~/plans/:name/{adopt,failover,switchover,fence,standby,abort,rebuild}
		POST ~/plans/:name/{attest,override,retire,pause,resume,rearm,tokens}
		GET ~/controllers/:name/resources; POST ~/controllers/:name/check; query {controllerResources,checkController}
		mutation {adoptPlan,failOverPlan,fenceSite,abortPlan,switchOverPlan,returnToStandby,attestFence,overrideReadiness}
		mutation {retireSite,pausePlan,resumePlan,rearmPlan,createLeaseToken,rebuildStandby,restartPostgreSQL}`,
	ofControlPlane: `DELETE ~/{controlplane,controlplanes,controlplanes/:name,registries/:name}
		POST ~/{controlplane/restart,controlplane/rollback,images/load}
		mutation {restartControlPlane,rollBackControlPlane,pullImage,removeImage,pruneImages}
		POST /v1/deploy/controlplane:{apply,validate}; POST /v1/{system/controlplane/restart,images:pull}
		POST /v1/images:{remove,prune}
		POST /v1/ms/:id/{start,stop,restart,kill}; DELETE /v1/{system/controlplane,ms/:id,deploy/registries/:id}`,
	ofEverything: `GET ~/doctor; query doctor`,
	ofObject: `POST ~/apply; POST /v1/deploy/registries:{apply,validate}; mutation {apply,delete,deleteSelected}
		POST ~/approvals/:name/{approve,reject,withdraw,comment}; mutation {approve,reject,withdraw,comment}
		POST ~/fleet/{approve,reject,impact,import,import/columns}; query {hostImpact,tryTemplate,importColumns}
		POST ~/rollouts/:name/{pause,resume,cancel}
		mutation {approveHosts,rejectHosts,importHosts,pauseRollout,resumeRollout,cancelRollout}`,
}

// rulesOf gives each name in a table its rule.
func rulesOf[Rule comparable](t *testing.T, table map[Rule]string, probes map[string]probe) map[string]Rule {
	rules := map[string]Rule{}
	for rule, patterns := range table {
		for _, pattern := range regexp.MustCompile(`[;\n]`).Split(patterns, -1) {
			for _, name := range expand(pattern) {
				rules[name] = rule
				assert.Contains(t, probes, name, "this rule is about nothing")
			}
		}
	}
	return rules
}

// expand does what a shell does with braces.
func expand(pattern string) (all []string) {
	parts := regexp.MustCompile(`^(.*?)\{(.*?)\}(.*)$`).FindStringSubmatch(pattern)
	if parts == nil {
		return []string{strings.ReplaceAll(strings.TrimSpace(pattern), "~", "/api/v1")}
	}
	for choice := range strings.SplitSeq(parts[2], ",") {
		all = append(all, expand(parts[1]+choice+parts[3])...)
	}
	return all
}

// probe is a well-formed request for one route or field.
type probe struct{ method, path, body string }

func TestEveryRouteAndFieldHasARoleRule(t *testing.T) {
	node, err := Start(t.Context(), Options{
		DataDir:    t.TempDir(),
		Listen:     "127.0.0.1:0",
		DockerHost: "unix://" + t.TempDir() + "/absent.sock",
		Logger:     slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	defer node.Close()
	tokens := tokensByRole(t, node)
	probes := graphQLProbes(t)
	restProbes(t, node, tokens[identity.Viewer], probes)

	rules, scopeRules := rulesOf(t, leastRoles, probes), rulesOf(t, scopes, probes)
	teams := tokensByScope(t, node)
	for name, p := range probes {
		least, ruled := rules[name]
		if !assert.True(t, ruled, "%s has no role rule", name) || least == anyone {
			continue
		}
		assert.Contains(t, p.send(t, node, ""), `"UNAUTHORIZED"`, name)
		for role, token := range tokens {
			answer := p.send(t, node, token)
			if least != scoped && role.Includes(least) {
				assert.NotRegexp(t, `"(FORBIDDEN|UNAUTHORIZED|INTERNAL)"`, answer, "%s as %s", name, role)
			} else {
				assert.Contains(t, answer, `"FORBIDDEN"`, "%s as %q", name, role)
			}
		}
		scope, isScoped := scopeRules[name]
		assert.Equal(t, least == identity.Operator, isScoped, "%s: an operator's route has a scope, and no other", name)
		for token, held := range teams {
			answer := p.send(t, node, token)
			if least == identity.Viewer || scope == held || scope == ofObject {
				assert.NotRegexp(t, `"(FORBIDDEN|UNAUTHORIZED|INTERNAL)"`, answer, "%s for the team of a %s", name, held)
			} else {
				assert.Contains(t, answer, `"FORBIDDEN"`, "%s for the team of a %s", name, held)
			}
		}
	}
}

// tokensByScope gives the scope in which each token has what the probes name. For each scope there is a member of a
// team, and an admin's narrowed token.
func tokensByScope(t *testing.T, node *Node) map[string]string {
	admin, err := node.services.Auth.ReadAdminToken(t.Context(), node.DataDir+"/admin.token", node.Node)
	require.NoError(t, err)
	ctx := identity.With(t.Context(), admin.Identity())
	who := identity.From(ctx)
	who.Account = "admin"
	ctx = identity.With(ctx, who)
	tokens := map[string]string{}
	for scope, area := range map[string]wire.NewToken{
		ofNamespace:    {Namespaces: []string{"default", "x"}},
		ofPlan:         {Plans: []string{"1", "x"}},
		ofControlPlane: {ControlPlane: true},
		"stranger":     {Namespaces: []string{"other"}, Plans: []string{"other"}},
	} {
		spec := team.Spec{
			Role: identity.Operator, Users: []string{scope}, Controllers: area.Plans,
			Namespaces: area.Namespaces, Plans: area.Plans, ControlPlane: area.ControlPlane,
		}
		binding, err := json.Marshal(manifest.NewObject("RoleBinding", scope, spec))
		require.NoError(t, err)
		_, err = node.services.Catalog.Apply(ctx, []manifest.File{{Content: binding}}, catalog.Options{})
		require.NoError(t, err)
		_, err = node.services.Auth.AddUser(ctx, wire.NewUser{Name: scope, Role: "viewer", Service: true})
		require.NoError(t, err)
		for _, wanted := range []wire.NewToken{{For: scope}, area} {
			issued, err := node.services.Auth.CreateToken(ctx, wanted)
			require.NoError(t, err)
			tokens[issued.Text] = scope
		}
	}
	return tokens
}

// tokensByRole also holds, under no role, a token that is good for one other thing.
func tokensByRole(t *testing.T, node *Node) map[identity.Role]string {
	admin, err := node.services.Auth.ReadAdminToken(t.Context(), node.DataDir+"/admin.token", node.Node)
	require.NoError(t, err)
	ctx := identity.With(t.Context(), admin.Identity())
	other, err := node.services.Auth.CreateScopedToken(ctx, identity.Everything, "something else", auth.NewToken{})
	require.NoError(t, err)
	tokens := map[identity.Role]string{"": other.Text}
	for _, role := range identity.Roles {
		user, err := node.services.Auth.AddUser(ctx, wire.NewUser{
			Name:    "as-" + string(role),
			Role:    string(role),
			Service: true,
		})
		require.NoError(t, err)
		issued, err := node.services.Auth.CreateToken(ctx, auth.NewToken{For: user.Name})
		require.NoError(t, err)
		tokens[role] = issued.Text
	}
	return tokens
}

func (p probe) send(t *testing.T, node *Node, token string) string {
	request, err := http.NewRequestWithContext(t.Context(), p.method, node.URL+p.path, strings.NewReader(p.body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	if strings.Contains(p.path, "openapi") && response.StatusCode == http.StatusOK {
		return strings.NewReplacer("FORBIDDEN", "", "UNAUTHORIZED", "", "INTERNAL", "").Replace(string(answer))
	}
	return string(answer)
}

func restProbes(t *testing.T, node *Node, token string, probes map[string]probe) {
	var described struct {
		Paths map[string]map[string]struct {
			RequestBody struct {
				Content map[string]struct{ Schema jsonSchema }
			}
		}
		Components struct{ Schemas map[string]jsonSchema }
	}
	require.NoError(t,
		json.Unmarshal([]byte(probe{method: "GET", path: "/api/v1/openapi.json"}.send(t, node, token)), &described))
	parameter := regexp.MustCompile(`/:(\w+)`)
	for _, route := range node.handler.(*gin.Engine).Routes() {
		template := parameter.ReplaceAllString(strings.TrimPrefix(route.Path, "/api/v1"), "/{$1}")
		content := described.Paths[template][strings.ToLower(route.Method)].RequestBody.Content
		body, err := json.Marshal(content["application/json"].Schema.example(described.Components.Schemas))
		require.NoError(t, err)
		probes[route.Method+" "+route.Path] = probe{route.Method, parameter.ReplaceAllString(route.Path, "/1"), string(body)}
	}
	// OpenAPI does not describe Edgelet's routes.
	probes["POST /v1/system/controller/cert"] = probe{"POST", "/v1/system/controller/cert", `{"certificate": "x"}`}
}

type jsonSchema struct {
	Ref        string `json:"$ref"`
	Type       any
	Enum       []any
	MinLength  int
	Required   []string
	Properties map[string]jsonSchema
}

// example returns the least value that a schema accepts.
func (s jsonSchema) example(named map[string]jsonSchema) any {
	kind := fmt.Sprint(s.Type)
	switch {
	case s.Ref != "":
		return named[s.Ref[strings.LastIndex(s.Ref, "/")+1:]].example(named)
	case len(s.Enum) > 0:
		return s.Enum[0]
	case kind == "string":
		return strings.Repeat("x", max(s.MinLength, 1))
	case kind == "boolean":
		return false
	case kind == "integer" || kind == "number":
		return 1
	case strings.Contains(kind, "array"):
		return []any{}
	}
	object := map[string]any{}
	for _, name := range s.Required {
		object[name] = s.Properties[name].example(named)
	}
	return object
}

func graphQLProbes(t *testing.T) map[string]probe {
	schema := generated.NewExecutableSchema(generated.Config{}).Schema()
	probes := map[string]probe{}
	for _, root := range []*ast.Definition{schema.Query, schema.Mutation, schema.Subscription} {
		for _, field := range slices.DeleteFunc(slices.Clone(root.Fields), func(f *ast.FieldDefinition) bool {
			return strings.HasPrefix(f.Name, "__")
		}) {
			var arguments []string
			for _, argument := range field.Arguments {
				if argument.Type.NonNull && argument.DefaultValue == nil {
					arguments = append(arguments, argument.Name+": "+literal(schema, argument.Type))
				}
			}
			selection := strings.TrimSuffix(field.Name+"("+strings.Join(arguments, ", ")+")", "()")
			if !schema.Types[field.Type.Name()].IsLeafType() {
				selection += " {__typename}"
			}
			operation := strings.ToLower(root.Name)
			body, err := json.Marshal(map[string]string{"query": operation + " {" + selection + "}"})
			require.NoError(t, err)
			probes[operation+" "+field.Name] = probe{"POST", "/graphql", string(body)}
		}
	}
	return probes
}

func literal(schema *ast.Schema, of *ast.Type) string {
	definition := schema.Types[of.Name()]
	switch {
	case of.Elem != nil:
		return "[]"
	case definition.Kind == ast.Enum:
		return definition.EnumValues[0].Name
	case definition.Kind == ast.InputObject:
		var fields []string
		for _, field := range definition.Fields {
			if field.Type.NonNull && field.DefaultValue == nil {
				fields = append(fields, field.Name+": "+literal(schema, field.Type))
			}
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	return map[string]string{
		"Int":     "1",
		"Float":   "1",
		"Boolean": "false",
		"String":  `"x"`,
		"ID":      `"x"`,
		"JSON":    "{}",
	}[of.Name()]
}
