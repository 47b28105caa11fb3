//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const (
	bootstrapPassword = "Lab-password-123"
	statusURL         = "http://127.0.0.1:51121/api/v3/status"
)

// planeSite is a namespace with a real engine that holds the stand-in's image, and a node that is not root.
type planeSite struct {
	*harness.Node
	t       testing.TB
	ns      *labenv.Namespace
	docker  *labenv.Docker
	standin string // the program
}

func startPlaneSite(t testing.TB, flags ...string) *planeSite {
	t.Helper()
	s := &planeSite{t: t, ns: labenv.NewNamespace(t), standin: labenv.Build(t, "holdfast/e2e/lab/standin")}
	home := labenv.Dir(t)
	require.NoError(t, os.Chown(home, labenv.User, labenv.User))
	s.docker = labenv.StartDocker(t, s.ns)
	s.docker.Import(t, standinImage, s.standin)
	s.Node = harness.NewNode(t, append([]string{"--docker-host", s.docker.Host}, flags...)...)
	s.DataDir = filepath.Join(home, "data")
	s.Prefix = s.ns.PrefixAs(labenv.User)
	s.HTTP = s.ns.HTTPClient()
	s.Start()
	return s
}

// planeManifest returns a ControlPlane. Each of the lines goes below spec.controller if it is indented, else below
// spec.
func planeManifest(image string, lines ...string) string {
	scheme := "http"
	if strings.Contains(strings.Join(lines, ""), "tls:") {
		scheme = "https"
	}
	return fmt.Sprintf(`apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata: {name: pot, namespace: lab}
spec:
  auth: {mode: embedded, insecureAllowHttp: true, bootstrap: {username: admin, password: %s}}
  controller:
    image: %s
    publicUrl: %s://127.0.0.1:51121
  %s
`, bootstrapPassword, image, scheme, strings.Join(lines, "\n  "))
}

func (s *planeSite) status() wire.ControlPlaneStatus {
	s.t.Helper()
	_, body := s.Request("GET", "/v1/system/controlplane", "")
	var answer struct{ Data wire.ControlPlaneStatus }
	require.NoError(s.t, json.Unmarshal([]byte(body), &answer))
	return answer.Data
}

// containers returns the ids of all of the engine's containers, running or not.
func (s *planeSite) containers() []string {
	s.t.Helper()
	return strings.Fields(s.docker.Run(s.t, "ps", "--all", "--quiet", "--no-trunc"))
}

// awaitSuccessor waits until a container other than old serves, and checks that it is the only one.
func (s *planeSite) awaitSuccessor(old string) (status wire.ControlPlaneStatus) {
	s.t.Helper()
	harness.Eventually(s.t, "a new container runs", func() bool {
		status = s.status()
		return status.RuntimeState == wire.RuntimeRunning && status.ContainerID != old
	})
	require.Equal(s.t, []string{status.ContainerID}, s.containers())
	return status
}

func (s *planeSite) inspect(container, format string) string {
	s.t.Helper()
	return s.docker.Run(s.t, "inspect", "--format", format, container)
}

func (s *planeSite) volume(uuid, name string) string {
	return filepath.Join(s.DataDir, "volumes", "data", uuid, name)
}
