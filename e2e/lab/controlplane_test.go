//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLabControlPlaneFromApplyToDelete(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	text := planeManifest(standinImage, "  port: 9000", "logLevel: debug")
	site.Apply(text)
	first := site.awaitSuccessor("")
	id, uuid := first.ContainerID, first.ControllerUUID

	awaitPage(t, site.HTTP, statusURL, "online")
	awaitPage(t, site.HTTP, "http://127.0.0.1:80/", "console")
	assert.Equal(t, "/edgelet_"+uuid+" false [CAP_NET_RAW] edgelet",
		site.inspect(id, "{{.Name}} {{.HostConfig.Privileged}} {{.HostConfig.CapAdd}} {{.HostConfig.NetworkMode}}"))
	assert.Subset(t, strings.Fields(site.inspect(id, `{{join .Config.Env " "}}`)), []string{
		"CONTROL_PLANE=Remote", "CONTROLLER_UUID=" + uuid, "CONTROLLER_NAMESPACE=lab", "CONTROLLER_NAME=pot",
		"API_PORT=9000", "LOG_LEVEL=debug", "OIDC_BOOTSTRAP_ADMIN_PASSWORD=" + bootstrapPassword,
	})
	assert.Subset(t, strings.Fields(site.inspect(id, `{{range $k, $v := .Config.Labels}}{{$k}}={{$v}} {{end}}`)), []string{
		"app.kubernetes.io/name=pot", "app.kubernetes.io/instance=" + uuid, "app.kubernetes.io/part-of=lab",
		"edgelet.iofog.org/microservice-uid=" + uuid, "edgelet.iofog.org/scope=local",
		"edgelet.iofog.org/role=controller", "edgelet.iofog.org/system=true",
	})
	names := []string{"edgelet.controller", "controller.lab", "lab.pot"}
	for _, name := range slices.Clone(names) {
		names = append(names, name+".svc.bridge.local")
	}
	resolved := site.docker.Run(t,
		append([]string{"run", "--rm", "--pull", "never", "--network", "edgelet", standinImage, "resolve"}, names...)...)
	assert.Equal(t, slices.Repeat([]string{site.inspect(id, "{{.NetworkSettings.Networks.edgelet.IPAddress}}")}, 6),
		strings.Fields(resolved))
	assert.Contains(t, site.GraphQL(`{ containerEngine { available } }`, nil), "true")

	assert.Contains(t, site.Apply(text), "unchanged")
	assert.Equal(t, first, site.status())

	for _, damage := range [][]string{{"rm", "--force"}, {"kill"}, {"stop"}} {
		site.docker.Run(t, append(damage, id)...)
		id = site.awaitSuccessor(id).ContainerID
	}
	assert.Equal(t, 3, site.status().RestartCount)
	for _, volume := range []string{"iofog-controller-db", "iofog-controller-log"} {
		starts, err := os.ReadDir(filepath.Join(site.volume(uuid, volume), "starts"))
		require.NoError(t, err)
		assert.Len(t, starts, 4, "each container finds what the one before it wrote")
	}

	missing := site.Try(planeManifest("lab/controller:absent"), "apply", "-f", "-")
	assert.Equal(t, 8, missing.Code)
	assert.Contains(t, missing.Stdout, "never pulls")
	assert.Equal(t, []string{id}, site.containers(), "the old container is not touched")
	site.docker.Run(t, "rm", "--force", id)
	assert.Equal(t, standinImage, site.inspect(site.awaitSuccessor(id).ContainerID, "{{.Config.Image}}"))

	neighbour := site.volume("another", "data")
	require.NoError(t, os.MkdirAll(neighbour, 0o755))
	site.Run("controlplane", "delete")
	assert.Empty(t, site.containers())
	assert.NoDirExists(t, site.volume(uuid, ""))
	assert.DirExists(t, neighbour)
}
