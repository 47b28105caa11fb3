package controlplane

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

func TestOnlyAChangeMakesAGeneration(t *testing.T) {
	node := startNode(t)
	assert.Equal(t, catalog.Created, node.apply(minimal).Action)
	first := node.get()

	assert.Equal(t, catalog.Unchanged, node.apply("# a comment\n"+edited("pot", "pot\n  namespace: default")).Action)
	assert.EqualValues(t, 1, node.get().Generation)

	change := node.apply(edited("Password-1", "Password-2"))
	assert.Equal(t, catalog.Updated, change.Action)
	assert.Contains(t, change.Diff, "password")
	assert.NotContains(t, change.Diff, "hidden")
	assert.Contains(t, change.Notes[0], "replaced")

	forced, err := node.try(edited("Password-1", "Password-2"), catalog.Options{Force: true})
	require.NoError(t, err)
	assert.Empty(t, forced.Changes[0].Notes, "the container stays")
	assert.EqualValues(t, 3, node.get().Generation)
	assert.Equal(t, first.ControllerUUID, node.get().ControllerUUID)
}

func TestNameNamespaceAndNodeAreChecked(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	for _, renamed := range []string{"pan", "pot\n  namespace: other"} {
		_, err := node.try(edited("pot", renamed), catalog.Options{})
		assert.True(t, fault.Is(err, fault.Conflict), err)
		assert.ErrorContains(t, err, "controlplane delete")
	}
	_, err := node.try(minimal, catalog.Options{Node: "node-2"})
	assert.True(t, fault.Is(err, fault.NotFound), err)
}

func TestSecretsAreMaskedAndSurviveARoundTrip(t *testing.T) {
	node := startNode(t)
	text := everyField(t)
	created := node.apply(text)
	masked := node.get().ManifestYAML
	items, err := node.catalog.List(node.ctx, catalog.Query{Ref: created.Ref})
	require.NoError(t, err)
	object, err := manifest.YAML(items[0].Object)
	require.NoError(t, err)

	for _, shown := range []string{created.Diff, masked, object} {
		assert.NotContains(t, shown, "hidden")
		assert.Equal(t, strings.Count(text, ": hidden"), strings.Count(shown, "***"))
	}
	assert.Equal(t, catalog.Unchanged, node.apply(masked).Action)
	assert.Equal(t, catalog.Unchanged, node.apply(object).Action)

	node.apply(strings.Replace(masked, "debug", "info", 1))
	assert.Equal(t, catalog.Unchanged, node.apply(strings.Replace(text, "debug", "info", 1)).Action,
		"each mask kept its secret")

	require.NoError(t, filepath.WalkDir(node.Container.dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		assert.False(t, bytes.Contains(content, []byte("hidden")), "%s holds a secret", path)
		return err
	}))
}

func TestAReleaseIsKnownByWhatShapesTheContainer(t *testing.T) {
	node := startNode(t)
	digest := func(text string) string {
		node.apply(text)
		d, _, err := node.nodes.own(node.ctx)
		require.NoError(t, err)
		return deployment.NewRelease(node.store.Keyring(), deployment.DefaultPorts, d.Generation, d.Spec, "image").Digest
	}
	first := digest(minimal)
	assert.Equal(t, first, digest(inController("registry: 2")))
	assert.NotEqual(t, first, digest(edited("Password-1", "Password-2")))
}

func TestARollbackBringsBackItsSecretsAndOutlastsThePipeline(t *testing.T) {
	node := startNode(t)
	second := edited("Password-1", "Password-2")
	node.apply(minimal)
	node.apply(second)
	_, err := node.Rollback(node.ctx, "", 0, "", false)
	require.ErrorContains(t, err, "is known to have served")
	_, err = node.Rollback(node.ctx, "", 9, "", false)
	require.ErrorContains(t, err, "no generation 9")
	result, err := node.Rollback(node.ctx, "", 1, "", false)
	require.NoError(t, err)
	assert.Contains(t, result.Changes[0].Notes[1], "generation 1, and not its data")

	again := node.apply(second)
	assert.Equal(t, catalog.Unchanged, again.Action)
	assert.Contains(t, again.Notes[0], "generation 3")
	assert.Empty(t, node.apply(minimal).Notes, "the password is the first one again")
	assert.Equal(t, catalog.Updated, node.apply(second).Action)

	revisions, err := node.Revisions(node.ctx, "")
	require.NoError(t, err)
	require.Len(t, revisions, 4)
	assert.Equal(t, wire.CausedByRollback, revisions[1].Cause)
	assert.Contains(t, revisions[1].Diff, "password")
	assert.NotContains(t, revisions[1].Diff+revisions[1].ManifestYAML, "hidden")
}

func TestAFormIsComparedWithWhatIsLive(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	node.apply(inSpec("logLevel: debug"))
	_, err := node.Rollback(node.ctx, "", 1, "", false)
	require.NoError(t, err)
	node.get()
	form, err := node.catalog.Edit(node.ctx, pot)
	require.NoError(t, err)
	result, err := node.try(form.Manifest+"  logLevel: debug\n", catalog.Options{Version: form.Version})
	require.NoError(t, err)
	assert.Equal(t, catalog.Updated, result.Changes[0].Action)
}

func TestAMaskStandsForWhatIsServing(t *testing.T) {
	with := func(password, secretOfSessions string) (s spec.Spec) {
		s.Database.Password, s.Auth.SessionStore.Secret = secret.New(password), secret.New(secretOfSessions)
		return s
	}
	first := &deployment.Release{Generation: 1, ImageID: "sha256:1"}
	for name, c := range map[string]struct {
		seen   deployment.Observation
		silent bool
		want   string
	}{
		"undone": {seen: deployment.Observation{Release: first}, want: "right"},
		"on trial": {
			seen: deployment.Observation{Release: &deployment.Release{Generation: 2}, Fallback: first}, want: "right",
		},
		"a standby":         {seen: deployment.Observation{Release: first, Held: "no lease"}, want: "wrong"},
		"never served":      {want: "wrong"},
		"its node is quiet": {silent: true, want: secret.Mask},
	} {
		at := &standing{
			stored: &deployment.Deployment{Generation: 2, Spec: with("wrong", "new")}, seen: c.seen, silent: c.silent,
			revisions: []*deployment.Revision{
				{Generation: 2, Spec: with("wrong", "new")}, {Generation: 1, Spec: with("right", "")},
			},
		}
		var found spec.Findings
		got, _ := at.unmask(&found, with(secret.Mask, secret.Mask))
		assert.Equal(t, with(c.want, "new").Secrets(), got.Secrets(), name)
		assert.Equal(t, c.silent, found.Err() != nil, name)
	}
}

func TestOnlyAnAdminNamesAStoredSecretForTheFirstTime(t *testing.T) {
	node := startNode(t)
	operator := node.ctx
	text := inAuth("sessionStore: {secret: 'local:known'}\n")
	_, err := node.try(text, catalog.Options{DryRun: true})
	assert.True(t, fault.Is(err, fault.Forbidden), err)

	node.ctx = identity.With(operator, identity.System)
	_, err = node.try(strings.Replace(text, "known", "absent", 1), catalog.Options{DryRun: true})
	assert.ErrorContains(t, err, "spec.auth.sessionStore.secret: there is no such secret")
	_, err = node.try(edited("hidden-Password-1", "local:known"), catalog.Options{DryRun: true})
	assert.ErrorContains(t, err, "12 characters", "the stored value is checked as a typed one is")
	node.apply(text)
	node.get()

	node.ctx = operator
	assert.Equal(t, catalog.Updated, node.apply(text+"  logLevel: debug").Action)
}

func TestOnlyADatabaseIsRestored(t *testing.T) {
	database := tar.Header{Name: "iofog-controller-db/controller_db.sqlite"}
	check := func(headers ...tar.Header) error {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range headers {
			require.NoError(t, writer.WriteHeader(&header))
		}
		require.NoError(t, writer.Close())
		return checkDatabaseArchive(tar.NewReader(&archive))
	}
	assert.NoError(t, check(database))
	assert.ErrorIs(t, check(tar.Header{Name: "iofog-controller-db/", Typeflag: tar.TypeDir}), errNoDatabase)
	for _, other := range []tar.Header{
		{Name: "iofog-controller-db/../restored.tar"},
		{Name: "iofog-controller-log/a"},
		{Name: "iofog-controller-db/link", Typeflag: tar.TypeSymlink, Linkname: "/"},
		{Name: "iofog-controller-db/program", Mode: 0o4755},
	} {
		assert.ErrorContains(t, check(database, other), "is no part of", other.Name)
	}
}

func TestAnOrderOfTheControllersIsMergedOnce(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	system := identity.With(node.ctx, identity.System)
	order := Order{UUID: node.get().ControllerUUID, Image: "controller:next", Rebuild: true, Generation: 1}
	for range 2 {
		require.NoError(t, node.Manifests.Merge(system, order))
		assert.EqualValues(t, 2, node.get().Generation)
	}
	assert.Equal(t, "controller:next", node.get().Image)
	assert.Equal(t, catalog.Unchanged, node.apply(minimal).Action, "the pipeline's file does not undo it")
}

func TestWithNoEngineTheStatusSaysWhatIsMissing(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	plane := node.get()
	assert.Equal(t, wire.RuntimeFailed, plane.RuntimeState)
	assert.Contains(t, plane.LastError, "there is no Docker socket at unix://"+node.socket)

	progress, err := node.catalog.Progress(node.ctx, []catalog.Ref{pot})
	require.NoError(t, err)
	assert.Equal(t, []catalog.Progress{{Ref: pot, Phase: catalog.Failed, Message: plane.LastError}}, progress)

	defer node.store.Watch(func(store.Change) { t.Error("a pass that found nothing new wrote something") },
		deployment.Table)()
	node.get()
}

func TestWhatNeverRanIsDeletedWithoutAnEngine(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	first := node.get()
	_, err := node.catalog.Delete(node.ctx, pot, "")
	require.NoError(t, err)

	assert.Equal(t, catalog.Created, node.apply(edited("pot", "pan")).Action)
	assert.NotEqual(t, first.ControllerUUID, node.get().ControllerUUID)
	assert.EqualValues(t, 1, node.get().Generation)
}

func TestWhatMayBeRunningWaitsForTheEngineToBeDeleted(t *testing.T) {
	node := startNode(t)
	node.apply(minimal)
	volumes := deployment.Identity{UUID: node.get().ControllerUUID}.Volumes(node.Container.dataDir)
	require.NoError(t, volumes.Ensure(deployment.DatabaseVolume))
	_, err := node.catalog.Delete(node.ctx, pot, "")
	require.NoError(t, err)

	plane := node.get()
	assert.Equal(t, wire.RuntimeDeleting, plane.RuntimeState)
	assert.Contains(t, plane.LastError, "no Docker socket")
	assert.DirExists(t, volumes.Path(deployment.DatabaseVolume))
	_, err = node.try(minimal, catalog.Options{})
	assert.ErrorContains(t, err, "still deleting")
}

func TestReadingNeedsAnIdentity(t *testing.T) {
	node := startNode(t)
	_, err := node.Get(t.Context(), "")
	assert.True(t, fault.Is(err, fault.Unauthorized), err)
	_, err = node.List(t.Context())
	assert.True(t, fault.Is(err, fault.Unauthorized), err)
}
