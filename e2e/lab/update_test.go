//go:build lab

package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// requireWholeData checks for the first container's file, which a bad image deletes, and for its owner.
func (s *planeSite) requireWholeData(first string) {
	s.t.Helper()
	info, err := os.Stat(first)
	require.NoError(s.t, err)
	require.EqualValues(s.t, labenv.ImageUser, info.Sys().(*syscall.Stat_t).Uid)
	require.NoFileExists(s.t, filepath.Join(first, "../../spoilt"))
}

func (s *planeSite) firstStart() string {
	starts, err := filepath.Glob(s.volume(s.status().ControllerUUID, "iofog-controller-db/starts/*"))
	require.NoError(s.t, err)
	return starts[0]
}

func TestLabAnUpdateThatNeverAnswersIsUndone(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t, "--controller-start-timeout", "5s")
	site.Apply(planeManifest(standinImage))
	serving := site.status()
	data := site.firstStart()
	saved := site.Run("controlplane", "get", "--manifest")

	for image, reason := range map[string]string{
		"crash": "cannot sign in with ***", "unhealthy": "/api/v3/status gives 503",
	} {
		site.docker.Import(t, "lab/"+image, site.standin, image)
		text := planeManifest("lab/"+image, "database: {provider: postgres, host: 192.0.2.1, user: a, databaseName: a}")
		text = strings.Replace(text, bootstrapPassword, "Wrong-password-1", 1)
		failed := site.Try(text, "deploy", "-f", "-", "--timeout=2m")
		assert.Equal(t, 8, failed.Code)
		for _, said := range []string{
			reason, "went back to generation 1", "undo what a Controller has changed in the external database",
		} {
			assert.Contains(t, failed.Stdout, said)
		}
		serving = site.awaitSuccessor(serving.ContainerID)
		assert.Equal(t, standinImage, site.inspect(serving.ContainerID, "{{.Config.Image}}"))
		site.requireWholeData(data)
		assert.Equal(t, 8, site.Try(text, "apply", "-f", "-").Code)
		assert.Equal(t, serving, site.status(), "the same file does not try it again")
	}
	assert.Regexp(t, `(?s)3 +never served.*1 +active`, site.Run("controlplane", "history"))
	assert.Contains(t, site.Apply(saved+"  logLevel: debug\n", "--dry-run"), "*** stands for the value that is serving")
	assert.NotContains(t, site.Apply(saved, "--dry-run"), "The Controller is down", "that file is what runs")
	assert.Contains(t, site.Run("controlplane", "rollback", "--to", "2", "--dry-run"),
		"brings back the earlier value of spec.auth.bootstrap.password")
	site.Run("controlplane", "rollback")
	assert.Equal(t, []any{int64(4), "", serving.ContainerID},
		[]any{site.status().ActiveGeneration, site.status().LastError, site.status().ContainerID})

	// A repair keeps to the image that has served, and only a pull goes where its tag has.
	site.docker.Run(t, "tag", "lab/crash", standinImage)
	site.docker.Run(t, "kill", serving.ContainerID)
	serving = site.awaitSuccessor(serving.ContainerID)
	site.Fails(1, "exited with code 1", "controlplane", "restart", "--pull")
	site.awaitSuccessor(serving.ContainerID)
	site.requireWholeData(data)
}

func TestLabOfTwoAppliesAtOnceOneIsRefused(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.Apply(planeManifest(standinImage))
	answers := make(chan [2]string)
	for _, level := range []string{"debug", "warn"} {
		go func() {
			status, operation, active := site.deploy(planeManifest(standinImage, "logLevel: "+level))
			answers <- [2]string{http.StatusText(status), operation.ID + active}
		}()
	}
	one, other := <-answers, <-answers
	assert.ElementsMatch(t, []string{"Accepted", "Conflict"}, []string{one[0], other[0]})
	assert.Equal(t, one[1], other[1], "the refusal names the operation")
	site.Fails(5, "still bringing up generation 2", "controlplane", "restart")
	site.Try(planeManifest(standinImage, "logLevel: error"), "apply", "-f", "-").Expect(t, 5, "--force")
	assert.Equal(t, "patch", site.awaitOperation(one[1]).Mode)
	assert.EqualValues(t, 2, site.awaitSuccessor("").ActiveGeneration)
}

// killer stands between the node and its engine, and kills the node when a call has taken effect and is not
// answered yet.
type killer struct {
	host string
	// left counts down the calls that match.
	left    atomic.Int32
	matches atomic.Pointer[regexp.Regexp]
	killed  chan string
}

func startKiller(site *planeSite) *killer {
	socket := filepath.Join(labenv.Dir(site.t), "docker.sock")
	listener, err := net.Listen("unix", socket)
	require.NoError(site.t, errors.Join(err, os.Chmod(socket, 0o666)))
	k := &killer{host: "unix://" + socket, killed: make(chan string, 1)}
	k.matches.Store(regexp.MustCompile(`^$`))
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: &httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", strings.TrimPrefix(site.docker.Host, "unix://"))
		}},
		ModifyResponse: func(r *http.Response) error {
			call := r.Request.Method + " " + r.Request.URL.Path
			if r.StatusCode < 300 && k.matches.Load().MatchString(call) && k.left.Add(-1) == 0 {
				site.Kill()
				k.killed <- call
			}
			return nil
		},
	}}}
	server.Start()
	site.t.Cleanup(func() { server.CloseClientConnections(); _ = listener.Close() })
	return k
}

func TestLabAnApplyOutlivesTheNodeAtEveryCall(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	k := startKiller(site)
	site.Stop()
	site.Flags = append(site.Flags, "--docker-host", k.host)
	site.Start()
	site.docker.Import(t, "lab/crash", site.standin, "crash")

	data := ""
	for round, c := range []struct {
		image, call string
		nth         int32
	}{
		{standinImage, "POST .*/containers/create", 1}, // the first container of all
		{standinImage, "GET .*/images/.*/json", 2},     // the first comes before anything is stored
		{standinImage, "POST .*/stop", 1},
		{standinImage, "DELETE .*/containers/", 1},
		{standinImage, "POST .*/containers/create", 1},
		{standinImage, "GET .*/archive", 1},
		{standinImage, "POST .*/containers/create", 2},
		{standinImage, "POST .*/start", 1},
		{"lab/crash", "POST .*/start", 2},
		{"lab/crash", "PUT .*/archive", 1},
		{"lab/crash", "PUT .*/archive", 2},
	} {
		before := site.status()
		k.left.Store(c.nth)
		k.matches.Store(regexp.MustCompile(c.call))
		// The node may be killed before it has answered, so the command's own fate says nothing.
		site.Try(planeManifest(c.image, fmt.Sprintf("events: {retentionDays: %d}", round)), "apply", "-f", "-", "--no-wait")
		t.Log("killed after", <-k.killed)
		site.Start()
		var status wire.ControlPlaneStatus
		harness.Eventually(t, "it has ended", func() bool {
			status = site.status()
			return status.Stage == "" && status.RuntimeState == wire.RuntimeRunning && status.ContainerID != before.ContainerID
		})
		require.Equal(t, []string{status.ContainerID}, site.containers())
		require.Equal(t, standinImage, status.ActiveImage)
		require.Equal(t, c.image == standinImage, status.ActiveGeneration == int64(round+1), status.LastError)
		if data == "" {
			data = site.firstStart()
		}
		site.requireWholeData(data)
	}
}
