//go:build lab

package lab

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/controlplane/spec"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// `make controller` runs the tests in this file, on a real ioFog Controller.
var (
	realImage   = flag.String("controller-image", "", "the name of a Controller's image")
	realArchive = flag.String("controller-archive", "", "a file that holds it, as docker save writes it")
)

// realController is a site's Controller as its users meet it.
type realController struct {
	t        *testing.T
	before38 bool
	// database is its file in the container.
	database string
	// url and client follow the Controller's TLS.
	url    string
	client *http.Client
}

func loadRealImage(t *testing.T, docker *labenv.Docker, ns *labenv.Namespace) *realController {
	require.NotEmpty(t, *realImage, "run make controller IMAGE=NAME")
	docker.Run(t, "load", "--input", *realArchive)
	command := docker.Run(t, "image", "inspect", "-f", "{{json .Config.Entrypoint}} {{json .Config.Cmd}}", *realImage)
	layout := spec.LayoutOf([]string{command})
	return &realController{
		t: t, before38: layout.Before38, database: layout.DataFolder + "controller_db.sqlite",
		url: controllerURL + "/api/v3", client: ns.HTTPClient(),
	}
}

// manifest has the sign-in that the version has.
func (c *realController) manifest(lines ...string) string {
	text := planeManifest(*realImage, lines...)
	if c.before38 {
		return strings.Replace(text, "mode: embedded, insecureAllowHttp: true, bootstrap: {username: admin, password: "+
			bootstrapPassword+"}",
			"mode: external, issuerUrl: '"+realmURL+"', client: {id: controller, secret: client-MARKER-2}", 1)
	}
	return text
}

func (c *realController) try(method, path, token string, body, answer any) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if body == nil {
		content = nil
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s (%w)", method, path, response.Status, content, err)
	}
	return json.Unmarshal(content, answer)
}

func (c *realController) admin() string {
	if c.before38 {
		return "admin@example.com"
	}
	return "admin"
}

func (c *realController) signIn() string {
	var answer struct{ AccessToken string }
	require.NoError(c.t, c.try(http.MethodPost, "/user/login", "",
		map[string]string{"email": c.admin(), "password": bootstrapPassword, "totp": ""}, &answer))
	return answer.AccessToken
}

// addSecret stores something of a user's, which the Controller encrypts.
func (c *realController) addSecret(token, name string) error {
	return c.try(http.MethodPost, "/secrets", token,
		map[string]any{"name": name, "type": "Opaque", "data": map[string]string{"key": "dmFsdWU="}}, new(any))
}

func (c *realController) hasSecret(token, name string) bool {
	return c.try(http.MethodGet, "/secrets/"+name, token, nil, new(any)) == nil
}

type realFog struct {
	Name, DaemonStatus string
	LastStatusTime     json.Number
}

// ownFog returns the fog that a node was provisioned as.
func (c *realController) ownFog(name string) realFog {
	var answer struct{ Fogs []realFog }
	require.NoError(c.t, c.try(http.MethodGet, "/iofog-list", c.signIn(), nil, &answer))
	for _, fog := range answer.Fogs {
		if fog.Name == name {
			return fog
		}
	}
	return realFog{}
}

func (c *realController) provision(node *harness.Node) {
	node.Run("config", "--status-frequency-seconds", "1", "--change-frequency-seconds", "1")
	node.Feed(bootstrapPassword, "controlplane", "provision", "--username", c.admin(), "--password-stdin")
}

// awaitReport waits until the Controller has a newer status of a fog.
func (c *realController) awaitReport(name string) {
	c.t.Helper()
	before := c.ownFog(name)
	harness.Eventually(c.t, "the node reports", func() bool {
		now := c.ownFog(name)
		return now.DaemonStatus == "RUNNING" && now.LastStatusTime != before.LastStatusTime
	})
}

func (c *realController) trust(ns *labenv.Namespace, certificate harness.Certificate) {
	c.url = strings.Replace(c.url, "http:", "https:", 1)
	c.client = &http.Client{
		Transport: &http.Transport{DialContext: ns.DialContext, TLSClientConfig: &tls.Config{RootCAs: certificate.Pool()}},
	}
}

// realSite is a node with a real Controller, and the host with its peers.
type realSite struct {
	*planeSite
	real  *realController
	peers *controllerPeers
}

func TestRealControllerLifeCycle(t *testing.T) {
	s := realSite{planeSite: startPlaneSite(t)}
	network := labenv.NewNetwork(t)
	network.Plug(t, s.ns, "eth0", "10.7.0.1/24")
	s.peers = startControllerPeers(t, network)
	s.real = loadRealImage(t, s.docker, s.ns)
	for _, step := range []struct {
		name string
		take func()
	}{
		{"deploy, sign in, provision and report", s.deployAndProvision},
		{"patch, roll back, restart and repair", s.patchAndRepair},
		{"back up and restore", s.backUpAndRestore},
		{"TLS by path and inline", s.serveTLS},
		{"PostgreSQL", s.moveToPostgreSQL},
		{"deprovision and delete", s.remove},
	} {
		t.Log(step.name)
		step.take()
	}
}

func (s realSite) deployAndProvision() {
	s.Apply(s.real.manifest("console: {port: 9000}"))
	awaitPage(s.t, s.HTTP, "http://127.0.0.1:80/", "")
	if s.real.before38 {
		s.Try(bootstrapPassword, "controlplane", "provision", "--username", "admin", "--password-stdin").
			Expect(s.t, 2, "email address")
	}
	s.Try("wrong", "controlplane", "provision", "--username", s.real.admin(), "--password-stdin").
		Expect(s.t, 2, "refused the sign-in")
	s.real.provision(s.Node)
	s.real.awaitReport("node-1")
	s.awaitRegistration()
	harness.Eventually(s.t, "it lists the router", func() bool { return strings.Contains(s.Run("ms", "ls"), "router") })
}

func (s realSite) awaitRegistration() {
	if s.real.before38 {
		s.awaitProblem("needs Controller 3.8")
		return
	}
	harness.Eventually(s.t, "it is registered", func() bool { return s.fog().Registered && len(s.fog().Problems) == 0 })
}

func (s realSite) patchAndRepair() {
	for _, change := range []func(){
		func() { s.Apply(s.real.manifest("logLevel: debug")) },
		func() { s.Run("controlplane", "rollback") },
		func() { s.Run("controlplane", "restart") },
		func() { s.docker.Run(s.t, "rm", "--force", s.status().ContainerID) },
		func() { s.docker.Run(s.t, "network", "disconnect", "edgelet", s.status().ContainerID) },
	} {
		old := s.status().ContainerID
		change()
		s.awaitSuccessor(old)
		s.real.awaitReport("node-1") // which it takes only with the key in its database
		s.awaitRegistration()
	}
}

func (s realSite) backUpAndRestore() {
	passphrase, token := s.passphraseFile(), s.real.signIn()
	require.NoError(s.t, s.real.addSecret(token, "before"))
	var writing sync.WaitGroup
	done := make(chan struct{})
	writing.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			default:
				_ = s.real.addSecret(token, fmt.Sprint("busy-", i)) // its own jobs may have the database locked
			}
		}
	})
	backup := s.Try("", "controlplane", "backup", "-f", "-", "--passphrase-file", passphrase)
	close(done)
	writing.Wait()
	require.Zero(s.t, backup.Code, backup.Stderr)
	require.NoError(s.t, s.real.addSecret(token, "after"))

	// The bad day: the database is ruined, and no container of it starts.
	status := s.status()
	database := s.volume(status.ControllerUUID, "iofog-controller-db/controller_db.sqlite")
	s.docker.Run(s.t, "pause", status.ContainerID)
	require.NoError(s.t, os.WriteFile(database, bytes.Repeat([]byte("ruined"), 4096), 0o644))
	s.docker.Run(s.t, "kill", status.ContainerID)
	harness.Eventually(s.t, "it fails", func() bool { return strings.Contains(s.Run("controlplane", "get"), "SQLITE_") })

	s.Feed(backup.Stdout, "controlplane", "restore", "-f", "-", "--passphrase-file", passphrase)
	token = s.real.signIn()
	assert.True(s.t, s.real.hasSecret(token, "before"))
	assert.False(s.t, s.real.hasSecret(token, "after"))
	s.real.awaitReport("node-1")
	s.docker.Run(s.t, "pause", s.status().ContainerID)
	assert.Equal(s.t, "ok", labenv.Output(s.t, s.ns.Command(labenv.Need(s.t, "sqlite3", "sqlite3"),
		s.copyOf(database), "pragma integrity_check")))
	s.docker.Run(s.t, "unpause", s.status().ContainerID)
	s.awaitSuccessor("")
}

// copyOf copies a database with its journal.
func (s realSite) copyOf(database string) string {
	dir := s.t.TempDir()
	labenv.Output(s.t, s.ns.Command("sh", "-c", `cp "$0"* "$1"`, database, dir))
	return dir + "/controller_db.sqlite"
}

func (s realSite) serveTLS() {
	folder := labenv.Dir(s.t)
	byPath, inline := harness.NewCertificate(s.t, folder, "by path"), harness.NewCertificate(s.t, s.t.TempDir(), "inline")
	s.Apply(s.real.manifest("tls: {path: " + folder + "}"))
	s.real.trust(s.ns, byPath)
	s.Run("config", "--controller-url", s.real.url)
	s.real.awaitReport("node-1")
	assert.Equal(s.t, byPath.Pair.Leaf.NotAfter, *s.status().CertificateExpiresAt)

	s.Feed(inline.Key, "secret", "set", "key")
	s.Apply(s.real.manifest("tls: {base64: {cert: " + base64.StdEncoding.EncodeToString([]byte(inline.Cert)) +
		", key: 'local:key'}}"))
	s.real.trust(s.ns, inline)
	s.real.awaitReport("node-1")

	// A Controller before 3.8 serves TLS without a Keycloak too.
	s.Apply(planeManifest(*realImage, "tls: {path: "+folder+"}"))
	assert.Equal(s.t, byPath.Pair.Leaf.NotAfter, *s.status().CertificateExpiresAt)
	s.real.url, s.real.client = controllerURL+"/api/v3", s.HTTP
}

func (s realSite) moveToPostgreSQL() {
	s.Run("deprovision")
	s.Run("config", "--controller-url", s.real.url)
	s.Feed(databasePassword, "secret", "set", "dbpass")
	s.Apply(s.real.manifest(s.peers.database("local:dbpass")))
	s.real.provision(s.Node)
	s.real.awaitReport("node-1")
	assert.Equal(s.t, "node-1", s.peers.sql(`select name from "Fogs"`))
	s.Fails(7, "pg_dump", "controlplane", "backup", "-f", "-", "--passphrase-file", s.passphraseFile())

	saved, serving := s.Run("controlplane", "get", "--manifest"), s.status().ContainerID
	wrong := s.real.manifest(s.peers.database("wrong"))
	assert.Contains(s.t, s.Try(wrong, "apply", "-f", "-").Stdout, "refuses the password of iofog")
	assert.Equal(s.t, serving, s.status().ContainerID, "nothing was stopped")
	assert.Contains(s.t, s.Try(wrong, "apply", "-f", "-", "--force").Stdout, "went back to generation")
	s.Apply(saved + "  logLevel: debug\n")

	stranger := base64.StdEncoding.EncodeToString([]byte(harness.NewCertificate(s.t, s.t.TempDir(), "stranger").Cert))
	untrusted := strings.Replace(s.real.manifest(s.peers.database("local:dbpass")), s.peers.databaseCA, stranger, 1)
	assert.Regexp(s.t, `(?s)went back to generation.*(self-signed|SELF_SIGNED)`,
		s.Try(untrusted, "apply", "-f", "-").Stdout)
	s.Run("controlplane", "rollback")
	s.real.awaitReport("node-1")
}

func (s realSite) remove() {
	uuid := s.status().ControllerUUID
	s.Fails(3, "deprovision", "controlplane", "delete")
	assert.NotContains(s.t, s.Try("", "deprovision").Stderr, "was not told")
	assert.Equal(s.t, "DEPROVISIONED", s.real.ownFog("node-1").DaemonStatus)
	said := s.Run("controlplane", "logs") + s.Run("ms", "inspect", uuid) + s.Stderr() + s.Run("audit", "export")
	for _, secret := range []string{bootstrapPassword, databasePassword, "client-MARKER-2"} {
		assert.NotContains(s.t, said, secret)
	}
	s.Run("controlplane", "delete")
	assert.Empty(s.t, s.containers())
	assert.NoDirExists(s.t, s.volume(uuid, ""))
}

func TestRealControllerFailsOverBetweenTwoNodes(t *testing.T) {
	s := startSites(t)
	peers := startControllerPeers(t, s.network)
	engines := s.startEngines(t)
	at := map[string]*realController{}
	for site, engine := range engines {
		at[site] = loadRealImage(t, engine, s.spaces[s.Node(site)])
	}
	s.W.Apply(protectingPlan())
	for site, controller := range at {
		s.W.Apply(controller.manifest(peers.database(databasePassword)), "--node", site, "--no-wait")
	}
	awaitRunning := func(site string) {
		harness.Eventually(t, "it runs at "+site, func() bool {
			return strings.Contains(s.W.Run("controlplane", "get", "--node", site), "runtimeState: running")
		})
	}
	s.W.Run("plan", "adopt", "pot", "--site", "a")
	awaitRunning("a")
	at["a"].provision(s.A)
	require.NoError(t, at["a"].addSecret(at["a"].signIn(), "at-a"))

	s.W.Run("plan", "failover", "pot", "--site", "b")
	assert.Empty(t, engines["a"].Run(t, "ps", "--all", "--quiet"))
	awaitRunning("b")
	assert.True(t, at["b"].hasSecret(at["b"].signIn(), "at-a"))
	s.A.Run("config", "--controller-url", "http://10.7.0.3:51121/api/v3")
	at["b"].awaitReport("a")
}

// The last release mounted the volume where 3.8 keeps its database, whatever the image.
func TestRealControllerKeepsItsDataThroughAnUpgradeOfItsNode(t *testing.T) {
	released := os.Getenv("HOLDFAST_RELEASED")
	require.NotEmpty(t, released, "run make controller IMAGE=NAME")
	site := startPlaneSite(t)
	controller := loadRealImage(t, site.docker, site.ns)
	site.Stop()
	require.NoError(t, os.RemoveAll(site.DataDir))
	site.Program = released
	site.Start()
	site.Apply(planeManifest(*realImage))
	// Nobody could sign in to a 3.7 under that release, so this writes to the database itself.
	sql := func(statement string) string {
		const script = `const [, file, statement] = process.argv;
			const database = new (require("node:sqlite").DatabaseSync)(file, {timeout: 20000});
			console.log(JSON.stringify(database.prepare(statement).all()))`
		return site.docker.Run(t, "exec", site.status().ContainerID, "node", "-e", script, controller.database, statement)
	}
	require.Contains(t, sql("select name from sqlite_master"), "Fogs")
	sql("create table kept_by_a_user (a)")

	site.Stop()
	site.Program = ""
	site.Start()
	harness.Eventually(t, "the database is on the volume", func() bool {
		_, err := os.Stat(site.volume(site.status().ControllerUUID, "iofog-controller-db/controller_db.sqlite"))
		return err == nil
	})
	old := site.awaitSuccessor("").ContainerID
	site.docker.Run(t, "rm", "--force", old)
	site.awaitSuccessor(old)
	assert.Contains(t, sql("select name from sqlite_master"), "kept_by_a_user")
}
