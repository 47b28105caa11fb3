package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// edit changes a text, and must be found to break a caller in the given words, or else not at all.
type edit struct{ old, new, breaks string }

func checkEdits(t *testing.T, read Reader, text string, edits ...edit) {
	before, err := read(text)
	require.NoError(t, err)
	for _, e := range edits {
		require.Contains(t, text, e.old)
		now, err := read(strings.Replace(text, e.old, e.new, 1))
		require.NoError(t, err)
		found := Breaks(before, now)
		if e.breaks == "" {
			assert.Empty(t, found, e.new)
		} else {
			assert.Contains(t, found, e.breaks)
		}
	}
}

func TestChangesToAGraphQLSchema(t *testing.T) {
	checkEdits(t, GraphQL,
		`type Query {plan(id: ID!, first: Int = 5, filter: Filter): Plan}
		type Plan {sites: [String!]! owner: String state: State}
		enum State {ACTIVE BLOCKED} input Filter {text: String}`,
		edit{"owner: String", "", "gone: Plan.owner"},
		edit{"owner: String", "owner: Int", "gone: Plan.owner is String"},
		edit{"owner: String", "owner: String! epoch(of: ID!): Int", ""},
		edit{"[String!]!", "[String]!", "gone: Plan.sites[] is never null"},
		edit{"BLOCKED", "STUCK", "gone: State.BLOCKED"},
		edit{"id: ID!", "id: ID", ""},
		edit{"id: ID!", "id: ID!, site: String!", "stricter: Query.plan needs site"},
		edit{"id: ID!", `id: ID!, site: String! = ""`, ""},
		edit{"Int = 5", "Int = 6", "gone: Query.plan(first) is by default 5"},
		edit{"Int = 5", "Int! = 5", "stricter: Query.plan(first) is Int and not null"},
		edit{"text: String", "text: String site: ID!", "stricter: Filter needs site"},
	)
}

func TestChangesToAnOpenAPIDescription(t *testing.T) {
	const answer = "POST /plans answer 200 in application/json"
	checkEdits(t, OpenAPI,
		`{"paths": {"/plans": {"post": {"parameters": [{"name": "limit", "in": "query", "schema": {"type": "integer",
		"maximum": 500}}],
		"requestBody": {"content": {"application/json": {"schema": {"required": [], "properties": {"mode": {"enum":
		["fast", "safe"]}}}}}},
		"responses": {"200": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Plan"}}}}}}}},
		"components": {"schemas": {"Plan": {"required": ["owner"], "properties": {"owner": {"type": "string"},
		"parent": {"$ref": "#/components/schemas/Plan"}}}}}}`,
		edit{`"post"`, `"put"`, "gone: POST /plans"},
		edit{`"in": "query"`, `"in": "query", "required": true`, "stricter: POST /plans needs limit"},
		edit{"500", "100", "stricter: POST /plans query limit has a greatest value"},
		edit{"500", "1000", ""},
		edit{`"required": []`, `"required": ["mode"]`, "stricter: POST /plans body in application/json needs mode"},
		edit{`"fast", `, "", `gone: POST /plans body in application/json.mode takes "fast"`},
		edit{`"fast", `, `"fast", "slow", `, ""},
		edit{`["owner"]`, "[]", "gone: " + answer + " always has owner"},
		edit{`"string"`, `["string", "null"]`, "gone: " + answer + ".owner is never null"},
		edit{`"owner": {`, `"epoch": {}, "owner": {`, ""},
	)
}

func TestChangesToTheManifests(t *testing.T) {
	checkEdits(t, Manifests, `{"definitions": {"Subnet": {"properties": {"labels": {"additionalProperties": {"type": `+
		`"string"}}, "mtu": {"default": 1500}}}}}`,
		edit{`"mtu"`, `"size"`, "gone: Subnet.mtu"},
		edit{"1500", "9000", "gone: Subnet.mtu is by default 1500"},
		edit{`"string"`, `"integer"`, "gone: Subnet.labels.* takes string"},
		edit{`"mtu"`, `"vlan": {"required": ["id"]}, "mtu"`, ""},
	)
}

func TestChangesToTheCommands(t *testing.T) {
	checkEdits(t, Commands,
		"## holdfast get KIND [NAME] [--site SITE]\n\nAlso spelt: ls\n\n| `--file` `-f` | string |  | a file |\n",
		edit{"get", "list", "gone: holdfast get"},
		edit{" [NAME]", "", "gone: holdfast get takes argument 2"},
		edit{"[NAME]", "NAME", "stricter: holdfast get needs argument 2"},
		edit{"KIND [NAME]", "[SORT] [ID] [MORE]", ""},
		edit{"[--site SITE]", "--site SITE", "stricter: holdfast get needs --site"},
		edit{"ls", "l", "gone: holdfast get is also spelt ls"},
		edit{" `-f`", "", "gone: holdfast get -f is the string --file, by default unset"},
		edit{"|  |", "| `x` |", "gone: holdfast get --file is the string --file, by default unset"},
		edit{"a file", "other words", ""},
	)
}
