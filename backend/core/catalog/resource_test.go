package catalog

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/store"
)

type pumpSpec struct {
	Speed int           `json:"speed"`
	Key   *secret.Value `json:"key,omitempty"`
}

type pump = manifest.Object[pumpSpec]

// pumps is a kind that keeps its objects in a map.
func pumps(stored map[string]*pump) *Resource[pump] {
	return &Resource[pump]{
		Kind:       Kind{Names: Names{Name: "Pump"}},
		APIVersion: manifest.APIVersion,
		Validate:   func(*Incoming[pump]) {},
		Load:       func(_ *store.Tx, in *Incoming[pump]) (*pump, error) { return stored[in.Ref.Name], nil },
		Stage: func(_ context.Context, _ *store.Tx, update *Update[pump]) error {
			stored[update.Ref.Name] = &update.Body
			return nil
		},
	}
}

func pumpDocuments(t *testing.T, specs ...string) []*manifest.Document {
	var files []manifest.File
	for _, spec := range specs {
		content := "{apiVersion: holdfast/v1, kind: Pump, metadata: {name: p}, spec: {" + spec + "}}"
		files = append(files, manifest.File{Name: "pump.yaml", Content: []byte(content)})
	}
	documents, problems := manifest.Read(files...)
	require.Empty(t, problems)
	return documents
}

func TestAResourceComparesEachDocumentWithTheLastSaved(t *testing.T) {
	stored := map[string]*pump{}
	for _, step := range []struct {
		spec   string
		force  bool
		action Action
		diff   string
	}{
		{spec: "speed: 1, key: hidden", action: Created, diff: "+  speed: 1"},
		{spec: "speed: 1, key: hidden", action: Unchanged},
		{spec: "speed: 1, key: '***'", action: Unchanged},
		{spec: "speed: 1, key: '***'", force: true, action: Updated},
		{spec: "speed: 2, key: '***'", action: Updated, diff: "-  speed: 1\n+  speed: 2"},
	} {
		stage, err := pumps(stored).Prepare(t.Context(), pumpDocuments(t, step.spec), Options{Force: step.force})
		require.NoError(t, err)
		changes, err := stage(nil)
		require.NoError(t, err)
		require.Len(t, changes, 1)
		assert.Equal(t, step.action, changes[0].Action, step.spec)
		assert.Contains(t, changes[0].Diff, step.diff)
		assert.NotContains(t, changes[0].Diff, "hidden")
		assert.Equal(t, "hidden", stored["p"].Spec.Key.Reveal())
	}
}

func TestAStageThatRunsAgainUnmasksAfresh(t *testing.T) {
	stored := map[string]*pump{}
	stage, err := pumps(stored).Prepare(t.Context(), pumpDocuments(t, "speed: 2, key: '***'"), Options{})
	require.NoError(t, err)
	for _, key := range []string{"first", "changed meanwhile"} {
		stored["p"] = manifest.NewObject("Pump", "p", pumpSpec{Speed: 1, Key: new(secret.New(key))})
		_, err := stage(nil)
		require.NoError(t, err)
		assert.Equal(t, 2, stored["p"].Spec.Speed)
		assert.Equal(t, key, stored["p"].Spec.Key.Reveal())
	}
}

func TestAResourceRefusesADuplicateAndAMaskWithNothingBehindIt(t *testing.T) {
	stored := map[string]*pump{}
	twice := pumpDocuments(t, "speed: 1", "speed: 2")
	pumps(stored).Read(twice)
	assert.Empty(t, twice[0].Problems)
	require.Len(t, twice[1].Problems, 1)
	assert.Equal(t, "is also declared at pump.yaml:1; keep one", twice[1].Problems[0].Message)

	masked := pumpDocuments(t, "key: '***'")
	stage, err := pumps(stored).Prepare(t.Context(), masked, Options{})
	require.NoError(t, err)
	_, err = stage(nil)
	require.NoError(t, err)
	require.Len(t, masked[0].Problems, 1)
	assert.Equal(t, "spec.key", masked[0].Problems[0].Path)
	assert.Empty(t, stored)
}
