package api

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"holdfast/backend/base/manifest"
	"holdfast/e2e/harness"
)

func TestTheManifestsSchemaFitsTheExamples(t *testing.T) {
	t.Parallel()
	path := reference("holdfast.schema.json")
	committed, err := os.ReadFile(path)
	require.NoError(t, err)

	schema, err := jsonschema.NewCompiler().Compile(path)
	require.NoError(t, err)
	validate := func(text string) error {
		var document any
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		return schema.Validate(document)
	}
	require.NoError(t, filepath.WalkDir(harness.Root("examples"), func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.HasSuffix(path, ".yaml") {
			for _, document := range regexp.MustCompile(`(?m)^---$`).Split(string(content), -1) {
				assert.NoError(t, validate(document), path)
			}
		}
		return err
	}))
	assert.ErrorContains(t,
		validate("{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: s}, spec: {cdir: x}}"), "cdir")
	assert.ErrorContains(t,
		validate("availability_plans: [{id: p, sites: [a], instances: [], fencing: {success: MOST}}]"), "success")

	var all struct{ Definitions map[string]*fieldSchema }
	require.NoError(t, json.Unmarshal(committed, &all))
	for kind, schema := range all.Definitions {
		schema.checkHelp(t, kind)
	}
}

type fieldSchema struct {
	manifest.Schema
	Properties map[string]*fieldSchema `json:"properties"`
	Items      *fieldSchema            `json:"items"`
}

func (s *fieldSchema) checkHelp(t *testing.T, path string) {
	if s.Items != nil {
		s.Items.checkHelp(t, path)
	}
	for _, name := range s.Order {
		field := s.Properties[name]
		if strings.Contains(path, ".") || field.Properties == nil {
			assert.NotEmpty(t, field.Description, "%s.%s has no help", path, name)
		}
		s.Properties[name].checkHelp(t, path+"."+name)
	}
}

func TestEveryGraphQLTypeAndRootFieldIsDescribed(t *testing.T) {
	t.Parallel()
	type described struct {
		Name, Description string
		Fields            []described
	}
	var answer struct {
		Schema struct{ Types []described }
	}
	require.NoError(t, json.Unmarshal([]byte(harness.StartNode(t).
		GraphQL("{schema: __schema {types {name description fields {name description}}}}", nil)), &answer))
	require.NotEmpty(t, answer.Schema.Types)
	for _, one := range answer.Schema.Types {
		assert.True(t, one.Description != "" || strings.HasPrefix(one.Name, "__"), one.Name)
		for _, field := range one.Fields {
			assert.True(t, field.Description != "" || one.Name != "Query" && one.Name != "Mutation", field.Name)
		}
	}
}
