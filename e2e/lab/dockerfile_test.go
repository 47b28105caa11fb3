//go:build lab

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func buildImage(t *testing.T, docker *labenv.Docker, tag, context, dockerfile string) {
	build := docker.Command("build", "--tag", tag, "--file", "-", context)
	build.Env = append(os.Environ(), "DOCKER_BUILDKIT=0")
	build.Stdin = strings.NewReader(dockerfile)
	labenv.Output(t, build)
}

// startEngineWithImage builds the Dockerfile's last stage.
// The first needs a registry, so this makes that stage's files itself.
func startEngineWithImage(t *testing.T) (*labenv.Namespace, *labenv.Docker) {
	t.Parallel()
	ns := labenv.NewNamespace(t)
	context := t.TempDir()
	docker := labenv.StartDocker(t, ns)
	dockerfile, err := os.ReadFile(harness.Root("Dockerfile"))
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(context, "out", "data"), 0o755))
	harness.WriteFile(t, context, "out/ca-certificates.crt", "")
	labenv.Output(t, exec.Command("cp", harness.Binary(), filepath.Join(context, "out")))
	buildImage(t, docker, "holdfast", context,
		"FROM scratch AS build\nCOPY out /out\n"+string(dockerfile[strings.LastIndex(string(dockerfile), "FROM "):]))
	return ns, docker
}

func TestLabTheImageServesAndIsNotRoot(t *testing.T) {
	ns, docker := startEngineWithImage(t)
	assert.Contains(t, harness.Run(t, docker.Command("run", "--pull", "never", "holdfast")).Stderr, "--allow-plain-http")
	docker.Run(t, "run", "--detach", "--pull", "never", "--env", "HOLDFAST_ALLOW_PLAIN_HTTP=true", "--read-only", "--name",
		"node", "--publish", "127.0.0.1:7470:7470", "holdfast")
	awaitPage(t, ns.HTTPClient(), "http://127.0.0.1:7470/health/ready", "ready")
	assert.Contains(t, docker.Run(t, "exec", "node", "holdfast", "console"), "http://127.0.0.1:7470/auth/link?code=")
	assert.Regexp(t, `\n *65532 `, docker.Run(t, "top", "node", "-o", "uid,pid"))

	// What the first stage would be given has every package and embedded file.
	source := filepath.Join(t.TempDir(), "src")
	buildImage(t, docker, "source", harness.Root(), "FROM scratch\nCOPY . /src\nCMD [\"none\"]\n")
	docker.Run(t, "cp", docker.Run(t, "create", "source")+":/src", source)
	list := exec.Command("go", "list", "-buildvcs=false", "-deps", "./cmd/holdfast")
	list.Dir = source
	assert.Contains(t, labenv.Output(t, list), "holdfast/web")
}

// inContainer is a node that the manual's `docker run` has started.
type inContainer struct {
	t      *testing.T
	docker *labenv.Docker
}

// start runs that command against the lab's engine, with each old text changed to a new one.
func (c inContainer) start(ns *labenv.Namespace, oldNew ...string) {
	manual, err := os.ReadFile(harness.Root("docs", "install.md"))
	require.NoError(c.t, err)
	command := regexp.MustCompile(`(?s)docker run [^\n]*--network host.*?[^\\]\n`).FindString(string(manual))
	socket := strings.TrimPrefix(c.docker.Host, "unix://")
	command = strings.NewReplacer(append(oldNew, "docker run", "docker --host "+c.docker.Host+" run --pull never",
		"/var/run/docker.sock:", socket+":", "%g /var/run/docker.sock", "%g "+socket)...).Replace(command)
	require.Equal(c.t, 1, strings.Count(command, "/var/run/docker.sock"), "only the path inside the container")
	_ = c.docker.Command("rm", "--force", "holdfast").Run() // the first time there is none
	labenv.Output(c.t, exec.Command("sh", "-ec", command))
	awaitPage(c.t, ns.HTTPClient(), "http://127.0.0.1:7470/health/ready", "ready")
}

func (c inContainer) try(stdin string, args ...string) harness.Result {
	cmd := c.docker.Command(append([]string{"exec", "--interactive", "holdfast", "holdfast"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Run(c.t, cmd)
}

func TestLabANodeInAContainerKeepsAControlPlaneOnItsHost(t *testing.T) {
	ns, docker := startEngineWithImage(t)
	docker.Import(t, standinImage, labenv.Build(t, "holdfast/e2e/lab/standin"))
	node := inContainer{t, docker}
	data := labenv.Dir(t)
	require.NoError(t, os.Chown(data, 65532, 65532))
	const manuals = "/var/lib/holdfast"
	apply := func(document string) harness.Result { return node.try(document, "apply", "-f", "-") }

	node.start(ns, manuals, data, "--group-add", "--label")
	assert.Contains(t, apply(planeManifest(standinImage)).Stdout, "may not open the Docker socket")
	node.start(ns, manuals+":"+manuals, data+":"+data+"-inside", manuals, data+"-inside")
	assert.Contains(t, apply(planeManifest(standinImage, "logLevel: warn")).Stdout, "at the same path")

	node.start(ns, manuals, data)
	assert.Equal(t, "[ALL] []",
		docker.Run(t, "inspect", "--format", "{{.HostConfig.CapDrop}} {{.HostConfig.CapAdd}}", "holdfast"))
	awaitPage(t, ns.HTTPClient(), statusURL, "online")
	node.try("", "controlplane", "provision").Expect(t, 0, "")
	apply(planeManifest(standinImage, "logLevel: debug")).Expect(t, 0, "")
	controller := []string{"ps", "--quiet", "--filter", "label=edgelet.iofog.org/role=controller"}
	docker.Run(t, "rm", "--force", docker.Run(t, controller...))
	awaitPage(t, ns.HTTPClient(), statusURL, "online")
	node.try("", "deprovision").Expect(t, 0, "")
	node.try("", "controlplane", "delete", "--yes").Expect(t, 0, "")
	assert.Empty(t, docker.Run(t, controller...))

	firewall := "controllers: {infrastructure: [{id: fw, type: nftables, site: default, connection: {node: " +
		hostname(t) + "}, capabilities: [shield]}]}"
	apply(firewall).Expect(t, 2, "CAP_NET_ADMIN")
	node.start(ns, manuals, data, "--cap-drop ALL",
		"--cap-drop ALL --user 0 --cap-add NET_ADMIN --cap-add NET_RAW --cap-add DAC_OVERRIDE")
	apply(firewall).Expect(t, 0, "")
}

func hostname(t *testing.T) string {
	name, err := os.Hostname()
	require.NoError(t, err)
	return strconv.Quote(name)
}
