package api

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"

	"holdfast/backend/access/webhook"
	"holdfast/backend/base/secret"
	planespec "holdfast/backend/controlplane/spec"
	"holdfast/e2e/harness"
	"holdfast/graph/generated"
)

func TestAControllersSecretComesFromTheLocalStoreOrAFolder(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	outside := harness.WriteFile(t, t.TempDir(), "token", "hidden-right")
	node := harness.StartNode(t, "--secrets-dir", folder)
	url := harness.StartGuardedController(t, "hidden-right")
	register := func(ref string) harness.Result {
		return node.Try(harness.BearerController(url, ref), "apply", "-f", "-", "--force")
	}

	register("hidden-right").Expect(t, 2, "provider:path")
	register("local:bmc").Expect(t, 2, "holdfast secret set bmc")
	node.Feed("hidden-wrong\n", "secret", "set", "bmc")
	register("local:bmc").Expect(t, 2, "401 Unauthorized: Bearer *** (check its auth and its secret)")
	node.Feed("hidden-right\n", "secret", "set", "local:bmc")
	node.Feed(`{"token": "hidden-wrong", "spare": "hidden-right"}`, "secret", "set", "site/a")
	register("local:site/a").Expect(t, 2, "401")
	register("local:site/a#absent").Expect(t, 2, "has no key absent")
	node.Run("secret", "rotate-key")
	node.Kill()
	node.Start()
	assert.Contains(t, node.Run("get", "secrets"), "spare,token")

	harness.WriteFile(t, folder, "plain", "hidden-right\r\n")
	harness.WriteFile(t, folder, "mounted/token", "hidden-right\n")
	require.NoError(t, os.Symlink(outside, filepath.Join(folder, "link")))
	for _, ref := range []string{
		"file:plain",
		"file:mounted",
		"file:mounted#token",
		"file:" + folder + "/plain",
		"local:site/a#spare",
		"local:bmc",
	} {
		register(ref).Expect(t, 0, "")
	}
	for ref, problem := range map[string]string{
		"file:link":       "does not lie below",
		"file:" + outside: "does not lie below",
		"file:../token":   "no ..",
		"file:absent":     "no such file",
		"vault:secret/x":  "--vault-addr",
	} {
		register(ref).Expect(t, 2, problem)
	}

	node.Run("secret", "delete", "bmc")
	harness.Eventually(t, "the controller fails for want of it", func() bool {
		return strings.Contains(node.Run("get", "controllers"), "failing")
	})
	node.Fails(4, "has no secret", "secret", "delete", "bmc")
}

func TestAControllerCanAskForAClientCertificate(t *testing.T) {
	t.Parallel()
	node, own, theirs := harness.StartNode(t), harness.NewCertificate(t, t.TempDir(), "node"), harness.NewCertificate(t,
		t.TempDir(), "controller")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, harness.PowerManifest)
	}))
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{theirs.Pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    own.Pool(),
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	register := func(ca string) harness.Result {
		return node.Try(
			fmt.Sprintf(`{controllers: {infrastructure: [{id: bmc, type: external, site: a, connection: {url: %q, ca: %q},
			auth: {method: mtls, credentials_ref: "local:pair"}, capabilities: [power]}]}}`, server.URL, ca), "apply", "-f", "-")
	}
	node.Feed(own.Cert, "secret", "set", "pair#cert")
	register(theirs.Cert).Expect(t, 2, "has nothing for key")
	node.Feed(own.Key, "secret", "set", "pair#key")
	register(own.Cert).Expect(t, 2, "certificate")
	register(theirs.Cert).Expect(t, 0, "")
}

// plant fills every secret field below a value, so that a new one is covered as soon as it is marked.
func plant(v reflect.Value, into map[string]any, marker string) {
	for field, value := range v.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := value.Type()
		switch {
		case inner == reflect.TypeFor[secret.Value]():
			if into[name] == nil {
				into[name] = marker
			}
		case inner.Kind() == reflect.Struct, inner.Kind() == reflect.Pointer && inner.Elem().Kind() == reflect.Struct:
			if inner.Kind() == reflect.Pointer {
				value = reflect.New(inner.Elem()).Elem()
			}
			below, _ := into[name].(map[string]any)
			if below == nil {
				below = map[string]any{}
			}
			plant(value, below, marker)
			if len(below) > 0 {
				into[name] = below
			}
		}
	}
}

func planted[Spec any](t *testing.T, document string) string {
	var parsed map[string]any
	require.NoError(t, json.Unmarshal([]byte(document), &parsed))
	// It is also a password that the Controller takes, and in base64 a PEM file with a certificate and its key.
	certificate := harness.NewCertificate(t, t.TempDir(), "planted")
	marker := "hidden/Marker+10" + base64.StdEncoding.EncodeToString([]byte("\n"+certificate.Cert+certificate.Key))
	plant(reflect.ValueOf(new(Spec)).Elem(), parsed["spec"].(map[string]any), marker)
	text, err := json.Marshal(parsed)
	require.NoError(t, err)
	return string(text) + "\n"
}

// everything selects all of a type's fields that need no argument.
func everything(schema *ast.Schema, of *ast.Definition, depth int) (selections []string) {
	for _, field := range of.Fields {
		needsArguments := slices.ContainsFunc(field.Arguments, func(a *ast.ArgumentDefinition) bool {
			return a.Type.NonNull && a.DefaultValue == nil
		})
		inner := schema.Types[field.Type.Name()]
		switch {
		case needsArguments || strings.HasPrefix(field.Name, "__"):
		case inner.IsLeafType():
			selections = append(selections, field.Name)
		case depth > 0:
			selections = append(selections, field.Name+" {__typename "+strings.Join(everything(schema, inner, depth-1), " ")+"}")
		}
	}
	return selections
}

func TestAMarkerInEverySecretFieldIsFoundNowhere(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "--log-level", "debug")
	provider := harness.NewProvider(t, node)
	hooks := startReceiver(t)
	url := harness.StartGuardedController(t, "hidden-right")
	provider.Start()
	node.Start()
	var said strings.Builder
	try := func(who *harness.Node, stdin, command string) int {
		result := who.Try(stdin, strings.Fields(command)...)
		said.WriteString(result.Stdout + result.Stderr)
		return result.Code
	}
	provider.SetPerson("second", "on-call")
	second := node.As(login(t, node, provider, "second").Stdout)
	first := node.AddUser("first", "admin")
	token := strings.TrimSpace(first.Run("token", "create"))
	plane := planted[planespec.Spec](t,
		`{"apiVersion": "edgelet.iofog.org/v1", "kind": "ControlPlane", "metadata": {"name": "pot"},
		"spec": {"controller": {"image": "controller:1", "publicUrl": "https://pot.example.com"},
		"auth": {"mode": "embedded", "bootstrap": {"username": "admin"}}}}`)
	require.GreaterOrEqual(t, strings.Count(plane, "hidden"), 14)
	hook := planted[webhook.Spec](t, `{"apiVersion": "holdfast/v1", "kind": "Webhook", "metadata": {"name": "pager"},
		"spec": {"url": "`+hooks.URL+`/hidden-path", "secret": "`+signingSecret+`",
		"format": "pagerduty", "events": ["approvals"]}}`)

	require.Zero(t, try(first, hook, "apply -f -")+try(first, harness.Policy("controlPlane: 2"), "apply -f -"))
	for _, document := range []string{plane, strings.ReplaceAll(plane, "Marker+10", "Marker+20")} {
		require.Zero(t, try(first, document, "apply -f - --dry-run")+try(first, document, "apply -f - -o json"))
		id := node.Pending().ID
		require.Zero(t, try(second, "", "approval show "+id)+try(second, "", "approval approve "+id))
		hooks.await(t, id)
	}
	require.Zero(t,
		try(first, "hidden-right", "secret set bmc")+try(first, harness.BearerController(url, "local:bmc"), "apply -f -"))
	require.Zero(t, try(first, "hidden-wrong", "secret set bmc")+try(first, "", "secret rotate-key"))
	harness.Eventually(t, "the controller repeats the wrong secret", func() bool {
		return strings.Contains(node.Run("get", "controllers"), "401")
	})

	hooks.down.Store(true)
	for _, mistake := range [][2]string{
		{strings.ReplaceAll(plane, `:"hidden`, `:["hidden`), "apply -f -"},
		{regexp.MustCompile(`"hidden/[^"]*"`).ReplaceAllString(plane, `["hidden"]`), "apply -f -"},
		{strings.ReplaceAll(plane, "/Marker+10", "!"), "apply -f -"},
		{strings.Replace(hook, "http://", "hidden://", 1), "apply -f -"},
		{harness.BearerController(url, "hidden-right"), "apply -f -"},
		{"", "webhook test pager"},
		{"hidden", "user add weak --role viewer --password-stdin"},
		{"hidden-guess", "login --username hidden-in-the-wrong-box --password-stdin"},
	} {
		assert.NotZero(t, try(first, mistake[0], mistake[1]), mistake)
	}
	assert.NotZero(t, try(node.As("hf_hidden"), "", "whoami")+try(node.As("hidden.hidden.hidden"), "", "whoami"))
	for _, route := range []string{"PUT /api/v1/secrets/x", "POST /api/v1/users", "POST /auth/password", "POST /graphql"} {
		for _, body := range []string{
			`{"value": ["hidden"], "password": {"hidden": 1}}`, `{"value": "hidden", "password": "hidden`,
		} {
			method, path, _ := strings.Cut(route, " ")
			_, answer := node.Request(method, path, body)
			said.WriteString(answer)
		}
	}

	var openAPI struct{ Paths map[string]map[string]any }
	_, description := node.Request(http.MethodGet, "/api/v1/openapi.json", "")
	require.NoError(t, json.Unmarshal([]byte(description), &openAPI))
	paths := []string{
		"/metrics", "/v1/system/controlplane", "/v1/system/controlplane/manifest", "/api/v1/audit/export?format=csv",
	}
	for path := range openAPI.Paths {
		for _, name := range []string{"pot", "bmc", "pager", "first"} {
			paths = append(paths, "/api/v1"+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, name))
		}
	}
	for _, path := range paths {
		_, answer := node.Request(http.MethodGet, path, "")
		said.WriteString(answer)
	}
	schema := generated.NewExecutableSchema(generated.Config{}).Schema()
	for _, selection := range everything(schema, schema.Query, 3) {
		answer := node.TryGraphQL("{"+selection+"}", nil)
		assert.Equal(t, strings.HasPrefix(selection, "images"), strings.Contains(answer, `"errors"`),
			"only images needs an engine: %s", answer)
		said.WriteString(answer)
	}
	require.Contains(t, said.String(), "# changed")

	node.Kill()
	markers := []string{"hidden", token, first.Token, second.Token}
	for shift := range 3 { // as base64 would have it, at each alignment
		encoded := base64.StdEncoding.EncodeToString([]byte("xx"[:shift] + "hidden/Marker"))
		markers = append(markers, encoded[4:12])
	}
	for _, marker := range markers {
		for place, text := range map[string]string{
			"an answer": said.String(),
			"the log":   node.Stderr(),
			// Its receiver must get the routing key.
			"a webhook": regexp.MustCompile(`"routing_key":"[^"]*"`).ReplaceAllString(hooks.all(), ""),
		} {
			if at := strings.Index(text, marker); at >= 0 {
				t.Errorf("%s holds a secret, after: %s", place, text[max(at-200, 0):at])
			}
		}
		assertNoFileHolds(t, node.DataDir, marker)
	}
}
