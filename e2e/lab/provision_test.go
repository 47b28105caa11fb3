//go:build lab

package lab

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/controlplane"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const controllerURL = "http://127.0.0.1:51121"

// call sends a request inside the site, and decodes the answer.
func (s *planeSite) call(method, url, token, contentType, body string, into any) int {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.HTTP.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(answer, into), "%s", answer)
	return response.StatusCode
}

// deploy posts a manifest as Edgelet's command does.
func (s *planeSite) deploy(text string) (status int, operation controlplane.Operation, active string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("manifest", "controlplane.yaml")
	require.NoError(s.t, err)
	fmt.Fprint(part, text)
	require.NoError(s.t, form.Close())
	var answer struct {
		Data  controlplane.Operation
		Error struct {
			Details struct{ ActiveOperationID string }
		}
	}
	status = s.call(http.MethodPost, s.URL+"/v1/deploy/controlplane:apply", s.Token, form.FormDataContentType(),
		body.String(), &answer)
	return status, answer.Data, answer.Error.Details.ActiveOperationID
}

func (s *planeSite) awaitOperation(id string) controlplane.Operation {
	var answer struct{ Data controlplane.Operation }
	harness.Eventually(s.t, "the operation ends", func() bool {
		require.Equal(s.t, http.StatusOK,
			s.call(http.MethodGet, s.URL+"/v1/deploy/controlplane:apply/"+id, s.Token, "", "", &answer))
		return answer.Data.Status != "running"
	})
	return answer.Data
}

// controllerState is what the stand-in's database holds.
type controllerState struct {
	Own, Registration, Changes map[string]any
	Registrations, Refusals    int
	Ports                      []int
	Statuses                   []map[string]any
	Heard                      map[string]string
}

func (s *planeSite) controller() (state controllerState) {
	s.call(http.MethodGet, controllerURL+"/lab", "", "", "", &state)
	return state
}

// order changes the stand-in's database, as its users would.
func (s *planeSite) order(change string) {
	require.Equal(s.t, http.StatusOK,
		s.call(http.MethodPatch, controllerURL+"/lab", "", "application/json", change, new(any)))
}

// settle waits until the node has heard, and acknowledged, all that the Controller has to say.
func (s *planeSite) settle() {
	harness.Eventually(s.t, "the node has caught up", func() bool {
		return s.controller().Changes["microserviceList"] == false
	})
}

func (s *planeSite) fog() (status wire.FogStatus) {
	s.JSON(&status, "config")
	return status
}

func (s *planeSite) awaitProblem(text string) {
	s.t.Helper()
	harness.Eventually(s.t, text, func() bool { return strings.Contains(strings.Join(s.fog().Problems, " "), text) })
}

// keyForNewFog is step 3 of the rollout, by hand.
func (s *planeSite) keyForNewFog(name string, system bool) string {
	var answer struct{ AccessToken, UUID, Key string }
	s.call(http.MethodPost, controllerURL+"/api/v3/user/login", "", "application/json",
		`{"email": "admin", "password": "`+bootstrapPassword+`"}`, &answer)
	s.call(http.MethodPost, controllerURL+"/api/v3/iofog", answer.AccessToken, "application/json",
		fmt.Sprintf(`{"name": %q, "isSystem": %t, "host": "a", "archId": 1, "routerMode": "interior", `+
			`"natsMode": "server"}`, name, system), &answer)
	s.call(http.MethodGet, controllerURL+"/api/v3/iofog/"+answer.UUID+"/provisioning-key", answer.AccessToken, "", "",
		&answer)
	return answer.Key
}

func (s *planeSite) firstStreamedLine(microservice string) string {
	url := s.URL + "/v1/ms/" + microservice + "/logs:stream"
	socket, _, err := websocket.Dial(s.t.Context(), url, //nolint:bodyclose // the library closes it
		&websocket.DialOptions{HTTPClient: s.HTTP, HTTPHeader: http.Header{"Authorization": {"Bearer " + s.Token}}})
	require.NoError(s.t, err)
	defer func() { _ = socket.CloseNow() }()
	var line wire.LogLine
	require.NoError(s.t, wsjson.Read(s.t.Context(), socket, &line))
	return line.Text
}

func TestLabEdgeletsRollout(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	status, operation, _ := site.deploy(planeManifest(standinImage))
	require.Equal(t, http.StatusAccepted, status)
	operation = site.awaitOperation(operation.ID)
	first := site.awaitSuccessor("")
	assert.Equal(t, fmt.Sprint("succeeded done create 1 running ", first.ContainerID),
		fmt.Sprint(operation.Status, " ", operation.Stage, " ", operation.Mode, " ", operation.Generation, " ",
			operation.RuntimeState, " ", operation.ContainerID))

	key := site.keyForNewFog("home", true)
	site.Fails(2, "does not know its Controller", "provision", key)
	site.Run("config", "--a", controllerURL+"/api/v3", "--sf", "1", "--cf", "1")
	site.Fails(2, "does not take this key", "provision", "wrong")
	site.Try("", "provision", key).Expect(t, 0, "will not run")
	harness.Eventually(t, "it registers, and reports", func() bool { return len(site.controller().Statuses) == 2 })
	state := site.controller()
	assert.Subset(t, state.Statuses[0],
		map[string]any{"id": first.ControllerUUID, "status": "RUNNING", "containerId": first.ContainerID})
	assert.Subset(t, state.Registration,
		map[string]any{"UUID": first.ControllerUUID, "RegistryID": 2.0, "CapAdd": []any{"NET_RAW"}})
	assert.Contains(t, state.Registration["Env"], map[string]any{"Key": "CONTROL_PLANE", "Value": "Remote"})
	assert.Contains(t, state.Registration["Ports"],
		map[string]any{"Internal": 8008.0, "External": 80.0, "Protocol": "tcp"})
	assert.Len(t, state.Registration["VolumeMappings"], 2)
	assert.Regexp(t, `router +managed +not_run`, site.Run("ms", "ls"))
	assert.NotContains(t, site.Run("ms", "ls", "--source", "controlplane"), "router")

	for _, verb := range []string{"rm", "stop", "kill", "start", "restart"} {
		site.Fails(3, "holdfast controlplane", "ms", verb, "lab.pot")
	}
	site.Fails(3, "deprovision", "controlplane", "delete")
	site.Fails(3, "deprovision", "delete", "controlplane", "pot", "-n", "lab")
	inspected := site.Run("ms", "inspect", first.ControllerUUID)
	assert.Contains(t, inspected, `"OIDC_BOOTSTRAP_ADMIN_PASSWORD=***"`)
	assert.Contains(t, inspected, `"OIDC_BOOTSTRAP_ADMIN_USERNAME=admin"`)
	assert.Equal(t, "started, with the password ***\n", site.Run("ms", "logs", "lab.pot"))

	site.settle()
	assert.Equal(t, first, site.status(), "the registration's own rebuild is passed over")
	site.Run("controlplane", "restart")
	site.awaitSuccessor(first.ContainerID)
	require.Zero(t, site.Stop())
	site.Start()
	site.order(`{"Own": {"delete": true}}`)
	site.awaitProblem("asks to delete its own container")
	assert.Equal(t, 1, site.controller().Registrations, "no restart registers it again")

	site.Apply(planeManifest(standinImage, "logLevel: debug"))
	patched := site.status()
	harness.Eventually(t, "the patch is registered", func() bool { return site.controller().Registrations == 2 })
	site.settle()
	assert.Contains(t, site.controller().Registration["Env"], map[string]any{"Key": "LOG_LEVEL", "Value": "debug"})
	assert.Equal(t, []int{51121, 80}, site.controller().Ports)
	assert.Equal(t, patched, site.status(), "nor does a forced registration's rebuild recreate it")

	site.order(`{"Own": {"rebuild": true}}`)
	rebuilt := site.awaitSuccessor(patched.ContainerID)
	assert.EqualValues(t, 3, rebuilt.Generation)
	harness.Eventually(t, "the rebuild is registered", func() bool { return site.controller().Registrations == 3 })
	site.settle()
	site.docker.Run(t, "tag", standinImage, "lab/controller:2")
	site.order(`{"Own": {"imageId": "lab/controller:2"}}`)
	assert.Equal(t, "lab/controller:2",
		site.inspect(site.awaitSuccessor(rebuilt.ContainerID).ContainerID, "{{.Config.Image}}"))
	assert.Contains(t, site.Run("controlplane", "get", "--manifest"), "image: lab/controller:2")
	assert.Zero(t, site.controller().Refusals, "every token was good, and new")

	site.order(`{"Refusing": true}`)
	site.awaitProblem("refuses this node's key")
	assert.True(t, site.fog().Provisioned)
	site.docker.Run(t, "pause", site.status().ContainerID)
	site.Try("", "deprovision", "--purge-volumes").Expect(t, 0, "was not told")
	assert.False(t, site.fog().Registered)
	assert.FileExists(t, site.volume(first.ControllerUUID, "iofog-controller-db/controller_db.sqlite"))
	assert.NotContains(t, site.Stderr()+site.Run("audit", "export"), bootstrapPassword)
}

func TestLabOneActionProvisionsAndTheControllerGetsLogsAndAShell(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.Apply(planeManifest(standinImage))
	site.Run("config", "--change-frequency-seconds", "1")
	site.Try("wrong-secret", "controlplane", "provision", "--username", "admin",
		"--password-stdin").Expect(t, 2, "refused the sign-in of admin")
	site.order(`{"Old": true}`)
	site.Run("controlplane", "provision")
	site.awaitProblem("needs Controller 3.8")
	site.order(`{"Old": false}`)
	harness.Eventually(t, "it registers", func() bool { return site.fog().Registered })

	hears := func(kind, session, microservice, text string) {
		site.order(
			fmt.Sprintf(`{"Sessions": {%q: [{"sessionId": %q, "microserviceUuid": %q}]}}`, kind, session, microservice))
		harness.Eventually(t, text, func() bool { return strings.Contains(site.controller().Heard[session], text) })
	}
	uuid := site.status().ControllerUUID
	hears("logs", "one", uuid, "started, with the password ***\n")
	hears("logs", "two", "router-uuid", "runs the Controller alone")
	hears("exec", "three", uuid, "exec is off")
	site.Fails(7, "exec is off", "ms", "exec", "lab.pot")
	site.Run("config", "--exec-enabled")
	hears("exec", "four", uuid, "sh heard hello")
	shell := site.Try("héllo\nexit 3\n", "ms", "exec", "lab.pot", "--", "sh")
	assert.Contains(t, shell.Stdout, "sh heard héllo")
	assert.Equal(t, 3, shell.Code, shell.Stderr)
	assert.Equal(t, "started, with the password ***", site.firstStreamedLine(uuid))
	assert.Contains(t, site.Run("system", "status"), "connectionToController: ok\n")

	site.Run("deprovision")
	site.Run("provision", site.keyForNewFog("edge", false))
	site.awaitProblem("is no system fog")
	site.order(`{"Changes": {"deleteNode": true}}`)
	harness.Eventually(t, "the Controller's delete deprovisions it", func() bool { return !site.fog().Provisioned })
	site.order(`{"Changes": {"deleteNode": false}}`)
	assert.Contains(t, site.GraphQL(`mutation {provisionSystemFog {warnings}}`, nil), "will not run")
	harness.Eventually(t, "it registers anew", func() bool { return site.controller().Registrations == 2 })
}

func TestLabAControllerWithTLS(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	folder := labenv.Dir(t)
	serves := func(certificate harness.Certificate) {
		client := &http.Client{
			Transport: &http.Transport{
				DialContext:     site.ns.DialContext,
				TLSClientConfig: &tls.Config{RootCAs: certificate.Pool()},
			},
		}
		awaitPage(t, client, strings.Replace(statusURL, "http", "https", 1), "online")
	}
	byPath := harness.NewCertificate(t, folder, "by path")
	require.NoError(t, os.Chmod(byPath.KeyFile, 0o600))
	site.Try(planeManifest(standinImage, "tls: {path: "+folder+"}"), "apply", "-f", "-").Expect(t, 2, "may not read")
	require.NoError(t, os.Chown(byPath.KeyFile, labenv.ImageUser, 0))
	site.Apply(planeManifest(standinImage, "tls: {path: "+folder+"}"))
	assert.Equal(t, byPath.Pair.Leaf.NotAfter, *site.status().CertificateExpiresAt)
	serves(byPath)
	assert.Contains(t, site.inspect(site.status().ContainerID, `{{range .Mounts}}{{.Destination}}={{.RW}} {{end}}`),
		"/etc/iofog/controller-cert=false")
	site.Run("controlplane", "provision")

	inline := harness.NewCertificate(t, t.TempDir(), "inline")
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	store := func(c harness.Certificate) {
		site.Feed(c.Cert, "secret", "set", "tls#cert")
		site.Feed(encoded(c.Key), "secret", "set", "tls#key")
	}
	store(byPath)
	site.Apply(planeManifest(standinImage, "tls: {base64: {cert: 'local:tls#cert', key: 'local:tls#key'}}"))
	store(inline)
	site.Run("controlplane", "restart")
	serves(inline)
	assert.NotContains(t, site.Run("ms", "inspect", "lab.pot"), encoded(inline.Key))
	harness.Eventually(t, "the node trusts its own Controller", func() bool { return site.fog().Connection == "ok" })
	site.Run("config", "--controller-url", "https://127.0.0.1:1/api/v3")
	site.awaitProblem("cannot be reached")
}
