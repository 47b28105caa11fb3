//go:build lab

package lab

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const registryHost, registryPassword = "127.0.0.1:5000", "registry-MARKER-7"

// startRegistry runs a real one, with TLS and a password. It holds the stand-in as team/controller:1, 2 and 3, and
// the engine does not.
func (s *planeSite) startRegistry() (*harness.Process, harness.Certificate) {
	dir := labenv.Dir(s.t)
	certificate := harness.NewCertificate(s.t, dir, "registry")
	hash, err := bcrypt.GenerateFromPassword([]byte(registryPassword), bcrypt.MinCost)
	require.NoError(s.t, err)
	config := fmt.Sprintf("{version: 0.1, log: {level: error, accesslog: {disabled: true}}, "+
		"storage: {filesystem: {rootdirectory: %s/data}},\n"+
		"auth: {htpasswd: {realm: lab, path: %s}}, http: {addr: %q, tls: {certificate: %s, key: %s}}}",
		dir, harness.WriteFile(s.t, dir, "users", "team:"+string(hash)), registryHost, certificate.CertFile,
		certificate.KeyFile)
	process := harness.Background(s.t,
		s.ns.Command(labenv.Need(s.t, "docker-registry", "docker-registry"), "serve",
			harness.WriteFile(s.t, dir, "config.yml", config)))
	harness.Eventually(s.t, "the registry answers", func() bool {
		return s.docker.Command("login", "--username", "team", "--password", registryPassword, registryHost).Run() == nil
	})
	for _, tag := range []string{"1", "2", "3"} {
		name := registryHost + "/team/controller:" + tag
		s.docker.Run(s.t, "tag", standinImage, name)
		s.docker.Run(s.t, "push", name)
		s.docker.Run(s.t, "rmi", name)
	}
	return process, certificate
}

func registryManifest(password, more string) string {
	return fmt.Sprintf(
		"{apiVersion: edgelet.iofog.org/v1, kind: Registry, spec: {id: 4, url: %q, private: true, username: team, "+
			"password: %s, %s}}\n---\n",
		registryHost, password, more)
}

func TestLabImagesFromAPrivateRegistryAndFromArchives(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	registry, certificate := site.startRegistry()
	authority := func(c harness.Certificate) string { return "ca: " + base64.StdEncoding.EncodeToString([]byte(c.Cert)) }
	from := func(tag string) string { return planeManifest("team/controller:"+tag, "  registry: 4") }

	site.Try(from("1"), "apply", "-f", "-").Expect(t, 2, "there is no registry 4")
	site.Feed(registryPassword, "secret", "set", "registry")
	site.Apply(registryManifest("'local:registry'", authority(certificate)) + from("1"))
	first := site.awaitSuccessor("")
	for document, reason := range map[string]string{
		registryManifest("wrong",
			authority(certificate)) + from("2"): "authentication required",
		registryManifest(registryPassword,
			authority(harness.NewCertificate(t, t.TempDir(), "another"))) + from("3"): "certificate",
		registryManifest(registryPassword,
			authority(certificate)) + from("absent"): "manifest unknown",
	} {
		failed := site.Try(document, "apply", "-f", "-")
		assert.Equal(t, 8, failed.Code)
		assert.Contains(t, failed.Stdout, reason)
		assert.Equal(t, []string{first.ContainerID}, site.containers(), "the old one serves")
	}

	// The node is killed while it pulls, and its operation goes on afterwards.
	site.Apply(registryManifest(registryPassword, authority(certificate)))
	registry.Signal(syscall.SIGSTOP)
	_, operation, _ := site.deploy(from("2"))
	harness.Eventually(t, "it pulls", func() bool { return site.status().Stage == wire.StagePulling })
	site.Try(from("2"), "--timeout", "1s", "deploy", "-f", "-").Expect(t, 8, "the node goes on")
	site.Kill()
	registry.Signal(syscall.SIGCONT)
	site.Start()
	assert.EqualValues(t, "succeeded", site.awaitOperation(operation.ID).Status)
	assert.Equal(t, registryHost+"/team/controller:2",
		site.inspect(site.awaitSuccessor(first.ContainerID).ContainerID, "{{.Config.Image}}"))

	// With no CA the engine pulls, and it trusts any registry on loopback.
	site.Apply(registryManifest(registryPassword, ""))
	site.Fails(1, "pulling "+registryHost, "image", "pull", registryHost+"/team/controller:3")
	site.Run("image", "pull", "team/controller:3", "--registry-id", "4")
	site.Fails(5, "pulls from registry 4", "registry", "rm", "4")
	_, listed := site.Request(http.MethodGet, "/v1/deploy/registries", "")
	assert.NotContains(t, listed+site.Run("get", "registries", "-o", "yaml")+site.Run("audit", "export")+site.Stderr(),
		registryPassword)

	archive := filepath.Join(labenv.Dir(t), "image.tar")
	site.docker.Run(t, "tag", standinImage, "lab/saved:1")
	site.docker.Run(t, "save", "--output", archive, "lab/saved:1")
	require.NoError(t, os.Chmod(archive, 0o644))
	labenv.Output(t, exec.Command("gzip", "--fast", "--keep", archive))
	site.docker.Run(t, "rmi", "lab/saved:1")
	assert.Equal(t, "Loaded lab/saved:1\n", site.Run("image", "load", archive+".gz"))
	site.docker.Run(t, "rmi", "lab/saved:1")
	status, _ := site.Request(http.MethodPost, "/v1/images:load", `{"path": "`+archive+`"}`)
	assert.Equal(t, http.StatusAccepted, status)
	harness.Eventually(t, "it is loaded", func() bool { return strings.Contains(site.Run("image", "ls"), "lab/saved") })
	site.Fails(2, "as docker save writes it", "image", "load", certificate.CertFile)
	site.docker.Run(t, "rmi", registryHost+"/team/controller:3")

	// Two people approve the digest that the registry has now, whether the engine or the node asks it.
	second := site.AddUser("second", "operator")
	site.Apply(registryManifest(registryPassword, "") + strings.Replace(
		registryManifest(registryPassword, authority(certificate)), "id: 4", "id: 5", 1) + harness.Policy("controlPlane: 2"))
	for _, id := range []string{"4", "5"} {
		assert.Regexp(t, `The image is `+registryHost+`/team/controller@sha256:\w{64}`,
			site.Apply(planeManifest("team/controller:3", "  registry: "+id)))
	}
	old := site.status().ContainerID
	second.Run("approval", "approve", site.Pending().ID)
	assert.Equal(t, "team/controller:3", site.awaitSuccessor(old).ActiveImage)
}
