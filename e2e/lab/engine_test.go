//go:build lab

package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
	"holdfast/e2e/lab/labenv"
)

const (
	standinImage   = "lab/controller:1"
	databaseVolume = "/home/runner/.npm-global/lib/node_modules/controller/src/data/sqlite_files"
	logVolume      = "/var/log/iofog-controller"
)

// engineLab is a real engine that holds the stand-in's image.
type engineLab struct {
	*docker.Engine
	ns     *labenv.Namespace
	daemon *labenv.Docker
}

func TestLabEngine(t *testing.T) {
	ns := labenv.NewNamespace(t)
	daemon := labenv.StartDocker(t, ns)
	daemon.Import(t, standinImage, labenv.Build(t, "holdfast/e2e/lab/standin"))
	client, err := docker.New(daemon.Host)
	require.NoError(t, err)
	defer client.Close()
	lab := engineLab{client, ns, daemon}
	require.NoError(t, lab.EnsureNetwork(t.Context(), "lab"))
	require.NoError(t, lab.EnsureNetwork(t.Context(), "lab"))

	t.Run("a container's life", lab.testLife)
	t.Run("a taken port is named", lab.testTakenPort)
	t.Run("a pull that fails midway is an error", lab.testFailedPull)
	t.Run("events outlive a restart", func(sub *testing.T) { lab.testEvents(sub, func() { daemon.Start(t) }) })
}

// create makes a container of the stand-in, which is removed when the test ends.
func (lab engineLab) create(t *testing.T, name string) (string, docker.Spec) {
	volumes := docker.Volumes{Folder: filepath.Join(labenv.Dir(t), "volumes")}
	require.NoError(t, volumes.Ensure("db", "log"))
	spec := docker.Spec{
		Name:   name,
		Image:  standinImage,
		Env:    map[string]string{"API_PORT": "9000"},
		Labels: map[string]string{"test": t.Name(), "name": name},
		Ports:  []docker.Port{{Host: 51121, Container: 9000}},
		Mounts: []docker.Mount{
			{Source: volumes.Path("db"), Target: databaseVolume}, {Source: volumes.Path("log"), Target: logVolume},
		},
		Network: "lab",
	}
	id, err := lab.Create(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, lab.Remove(context.Background(), id)) })
	return id, spec
}

func (lab engineLab) testLife(t *testing.T) {
	ctx := t.Context()
	id, spec := lab.create(t, "first")
	lab.create(t, "second")
	_, err := lab.Create(ctx, spec)
	require.ErrorIs(t, err, docker.ErrConflict)

	require.NoError(t, lab.Start(ctx, id))
	awaitPage(t, lab.ns.HTTPClient(), "http://127.0.0.1:51121/api/v3/status", "online")
	found, err := lab.Find(ctx, spec.Labels)
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, "first", found[0].Name)
	assert.Equal(t, docker.Running, found[0].State)
	assert.True(t, found[0].FinishedAt.IsZero())

	// User has the socket's group, and no more right to the volumes than anyone else.
	listing, err := lab.ns.CommandAs(labenv.User, "ls", spec.Mounts[0].Source).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(listing), "Permission denied")

	require.NoError(t, lab.Stop(ctx, id, 10*time.Second))
	stopped, err := lab.Inspect(ctx, id)
	require.NoError(t, err)
	assert.Equal(t, docker.Exited, stopped.State)
	assert.True(t, stopped.FinishedAt.After(stopped.StartedAt))
	var lines []string
	require.NoError(t,
		lab.Logs(ctx, id, docker.LogQuery{Tail: 1}, func(line wire.LogLine) error {
			lines = append(lines,
				line.Text)
			return nil
		}))
	assert.Equal(t, []string{"stopped"}, lines)

	removals := make(chan error)
	for range 2 {
		go func() { removals <- lab.Remove(ctx, id) }()
	}
	require.NoError(t, errors.Join(<-removals, <-removals))
	_, err = lab.Inspect(ctx, id)
	require.ErrorIs(t, err, docker.ErrNotFound)
	require.NoError(t, lab.Stop(ctx, id, 0))

	volumes := filepath.Dir(spec.Mounts[0].Source)
	require.NoError(t, lab.RemoveVolumes(ctx, docker.Volumes{Folder: volumes}))
	assert.NoDirExists(t, volumes)
}

func (lab engineLab) testTakenPort(t *testing.T) {
	program := lab.ns.Listen(t, "0.0.0.0:51121")
	id, _ := lab.create(t, "after-a-program")
	assert.Equal(t, &docker.PortTakenError{Port: 51121}, lab.Start(t.Context(), id))
	require.NoError(t, program.Close())

	holder, _ := lab.create(t, "holder")
	require.NoError(t, lab.Start(t.Context(), holder))
	id, _ = lab.create(t, "after-a-container")
	assert.Equal(t, &docker.PortTakenError{Port: 51121}, lab.Start(t.Context(), id))
}

// The registry here has an image's manifest and has lost its layers, so the engine answers 200
// and fails later.
func (lab engineLab) testFailedPull(t *testing.T) {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("lost")))
	registry := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			http.NotFound(w, r)
			return
		}
		const mediaType = "application/vnd.docker.distribution.manifest.v2+json"
		w.Header().Set("Content-Type", mediaType)
		fmt.Fprintf(w, `{"schemaVersion": 2, "mediaType": %q, "layers": [],
			"config": {"mediaType": "application/vnd.docker.container.image.v1+json",
			"size": 4, "digest": %q}}`, mediaType, digest)
	})}
	listener := lab.ns.Listen(t, "127.0.0.1:5000")
	go func() { _ = registry.Serve(listener) }()
	defer registry.Close()

	const image = "127.0.0.1:5000/controller:1"
	err := lab.Pull(t.Context(), image, docker.PullOptions{})
	require.ErrorContains(t, err, "pulling "+image)
	require.ErrorContains(t, err, "blob")
	for name, want := range map[string]bool{image: false, standinImage: true} {
		id, err := lab.ImageID(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, want, id != "", name)
	}
}

func (lab engineLab) testEvents(t *testing.T, startAgain func()) {
	id, spec := lab.create(t, "watched")
	events := make(chan docker.Event, 100)
	go lab.Watch(t.Context(), spec.Labels, func(event docker.Event) { events <- event })
	expect := func(want docker.Event) {
		t.Helper()
		select {
		case got := <-events:
			require.Equal(t, want, got)
		case <-time.After(labenv.Patience):
			t.Fatalf("no event %+v", want)
		}
	}
	expect(docker.Event{Resync: true})

	lab.daemon.Stop()
	expect(docker.Event{Resync: true})
	var unavailable *docker.UnavailableError
	require.ErrorAs(t, lab.Start(t.Context(), id), &unavailable)

	startAgain()
	expect(docker.Event{Resync: true})
	other, _ := lab.create(t, "other")
	lab.daemon.Run(t, "rm", other)
	lab.daemon.Run(t, "start", id)
	lab.daemon.Run(t, "rm", "--force", id)
	for _, action := range []string{"start", "die", "destroy"} {
		expect(docker.Event{Action: action, ContainerID: id})
	}
}
