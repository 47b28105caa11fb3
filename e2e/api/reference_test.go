package api

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/contract"
	"holdfast/e2e/harness"
)

func reference(name string) string { return harness.Root("docs", "reference", name) }

func TestTheReferenceKeepsEveryRouteAndManifest(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	contract.Keep(t, reference("holdfast.schema.json"), node.Run("schema"), contract.Manifests)

	var api map[string]any
	_, served := node.Request(http.MethodGet, "/api/v1/openapi.json", "")
	require.NoError(t, json.Unmarshal([]byte(served), &api))
	api["info"].(map[string]any)["version"] = "v1" // in the place of the build's
	description, err := json.MarshalIndent(api, "", " ")
	require.NoError(t, err)
	contract.Keep(t, reference("openapi.json"), string(description)+"\n", contract.OpenAPI)

	table, err := contract.RouteTable(served)
	require.NoError(t, err)
	contract.Publish(t, reference("routes.md"),
		"# Every route\n\n`make generate` writes this page from [`openapi.json`](openapi.json), "+
			"which has the bodies and answers too.\n"+
			"All are below `/api/v1`, and [take a token](../cli.md#the-apis).\n\n"+table)
}

// goBindings matches the directives that tie the schema to Go types, and their definitions. Users have no use for them.
var goBindings = regexp.MustCompile(`(?m)^directive @go.*\n+|\s+@go(Model|Enum|Field)\([^)]*\)`)

func TestTheReferenceKeepsEveryGraphQLField(t *testing.T) {
	t.Parallel()
	parts := []string{"# `make generate` joins this from graph/*.graphqls.\n"}
	files, err := filepath.Glob(harness.Root("graph", "*.graphqls"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		parts = append(parts, goBindings.ReplaceAllString(string(content), ""))
	}
	schema := strings.Join(parts, "\n")
	require.NotContains(t, schema, "@go")
	contract.Keep(t, reference("schema.graphql"), schema, contract.GraphQL)
}
