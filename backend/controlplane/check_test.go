package controlplane

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/catalog"
	"holdfast/e2e/harness"
)

func TestEachMistakeGetsOneProblemWithAWayOut(t *testing.T) {
	keyless := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(keyless, "tls.crt"), nil, 0o600))
	external := func(fields string) string { return edited("mode: embedded", "mode: external\n    "+fields) }
	mixed := t.TempDir()
	own, other := harness.NewCertificate(t, mixed, "own"), harness.NewCertificate(t, t.TempDir(), "other")
	harness.WriteFile(t, mixed, "tls.key", other.Key)
	cert, key := inBase64(own.Cert), inBase64(own.Key)
	inline := func(cert, key, ca string) string {
		return inSpec(fmt.Sprintf("tls: {base64: {cert: %q, key: %q, ca: %q}}", cert, key, ca))
	}
	postgres := func(fields string) string {
		return inSpec("database: {provider: postgres, user: a, databaseName: a, " + fields + "}")
	}

	tests := []struct{ manifest, path, says string }{
		{edited("/v1", "/v2"), "apiVersion", "must be edgelet.iofog.org/v1"},
		{edited("kind: ", "kind: Local"), "kind", "Holdfast reads kind ControlPlane"},
		{minimal + "---\n" + minimal, "kind", "test.yaml:2 declares one already"},
		{edited("name: pot", "name: ''"), "metadata.name", "at most 63"},
		{edited("pot", "Pot"), "metadata.name", "lower-case"},
		{edited("pot", strings.Repeat("a", 64)), "metadata.name", "at most 63"},
		{edited("pot", "pot\n  namespace: a.b"), "metadata.namespace", "at most 63"},
		{edited("pot", "pot\n  labels: {a: b}"), "metadata.labels", "remove them"},
		{edited("pot", "pot\n  annotations: {a: b}"), "metadata.annotations", "comments"},

		{edited("controller:1", "' '"), "spec.controller.image", "is required"},
		{edited("controller:1", "Controller 1"), "spec.controller.image", "name[:tag]"},
		{inController("registry: 4"), "spec.controller.registry", "there is no registry 4"},
		{inController("port: 0"), "spec.controller.port", "1 to 65535"},
		{inController("port: 8008"), "spec.controller.port", "cannot both listen"},
		{inSpec("console: {port: 51121}"), "spec.console.port", "cannot both listen"},
		{inSpec("console: {port: 65536}"), "spec.console.port", "1 to 65535"},
		{inSpec("database: {port: -1}"), "spec.database.port", "1 to 65535"},
		{inSpec("systemMicroservices: {router: {amd46: a}}"), "spec.systemMicroservices.router.amd46", "amd64"},
		{inSpec(`database: {password: "hidden\0"}`), "spec", "DB_PASSWORD"},
		{inAuth("consoleClient: " + strings.Repeat("a", 128<<10)), "spec", "OIDC_CONSOLE_CLIENT_ID"},

		{edited("embedded", "keycloak"), "spec.auth.mode", "embedded"},
		{edited("mode: embedded", ""), "spec.auth.mode", "external"},
		{edited("username: admin", ""), "spec.auth.bootstrap.username", "is required"},
		{edited("password: hidden-Password-1", ""), "spec.auth.bootstrap.password", "is required"},
		{edited("-Password-1", "-Pas1"), "spec.auth.bootstrap.password", "12 characters"},
		{edited("Password", "password"), "spec.auth.bootstrap.password", "upper-case"},
		{edited("-Password-", "Password"), "spec.auth.bootstrap.password", "special"},
		{edited("hidden-Password-1", "'***'"), "spec.auth.bootstrap.password", "there is none"},
		{external("client: {id: a, secret: hidden}"), "spec.auth.issuerUrl", "is required"},
		{external("issuerUrl: https://u\n    client: {secret: hidden}"), "spec.auth.client.id", "is required"},
		{external("issuerUrl: https://u\n    client: {id: a}"), "spec.auth.client.secret", "is required"},
		{inAuth("issuerCa: hidden!"), "spec.auth.issuerCa", "base64"},
		{inAuth("sessionStore: {type: redis}"), "spec.auth.sessionStore.type", "memory or database"},

		{inSpec("tls: {path: certs}"), "spec.tls.path", "absolute"},
		{inSpec("tls: {path: /a/../b}"), "spec.tls.path", "no .."},
		{inSpec("tls: {path: /}"), "spec.tls.path", "a folder of its own"},
		{inSpec("tls: {path: " + keyless + "}"), "spec.tls.path", "no file " + keyless + "/tls.key"},
		{inSpec("tls: {path: " + mixed + "}"), "spec.tls.path", "tls.key is not the key of this certificate"},
		{inSpec("tls: {path: /a, base64: {cert: hidden00}}"), "spec.tls", "keep one"},
		{inline(cert, "", ""), "spec.tls.base64.key", "is required"},
		{inline("", key, ""), "spec.tls.base64.cert", "is required"},
		{inline("hidden!", key, ""), "spec.tls.base64.cert", "base64 -w0"},
		{inline(cert, "hidden!", ""), "spec.tls.base64.key", "base64 -w0"},
		{inline(cert, key, "hidden!"), "spec.tls.base64.ca", "base64 -w0"},
		{inline("hidden00", key, ""), "spec.tls.base64.cert", "holds no certificate"},
		{inline(cert, key, key), "spec.tls.base64.ca", "holds no certificate"},
		{inline(cert, "hidden00", ""), "spec.tls.base64.key", "is not the key of this certificate"},
		{inline(cert, inBase64(other.Key), ""), "spec.tls.base64.key", "is not the key of this certificate"},
		{strings.Replace(inline(cert, key, ""), "https:", "http:", 1), "spec.controller.publicUrl", "must be an https URL"},
		{
			strings.Replace(inline(cert, key, ""), "https://api.example.com", "''", 1),
			"spec.controller.publicUrl", "is required",
		},
		{edited("https://", ""), "spec.controller.publicUrl", "starts with https://"},

		{inSpec("database: {provider: postgress}"), "spec.database.provider", "did you mean postgres?"},
		{inSpec("database: {provider: Postgres}"), "spec.database.provider", "did you mean postgres?"},
		{inSpec("database: {provider: oracle}"), "spec.database.provider", "one of sqlite, postgres, mysql"},
		{inSpec("database: {host: db}"), "spec.database.host", "set spec.database.provider"},
		{postgres("host: ''"), "spec.database.host", "is required"},
		{postgres("host: 127.0.0.1"), "spec.database.host", "own container"},
		{postgres("host: db, ca: " + cert), "spec.database.ca", "set spec.database.ssl"},
		{postgres("host: db, ssl: true, ca: hidden00"), "spec.database.ca", "holds no certificate"},
		{inSpec("logLevel: trace"), "spec.logLevel", "one of error, warn"},
		{inSpec("vault: {enabled: true}"), "spec.vault.provider", "is required"},
		{inSpec("vault: {provider: hashicrop}"), "spec.vault.provider", "did you mean hashicorp?"},

		{inSpec("siteCA: {tlsKey: hidden}"), "spec.siteCA", "REST API"},
		{inSpec("localCA: {}"), "spec.localCA", "REST API"},
		{inSpec("https: {path: /a}"), "spec.https", "rename it to tls"},
		{inSpec("ecnViewerPort: 80"), "spec.ecnViewerPort", "spec.console.port"},
		{inController("ecnViewerUrl: u"), "spec.controller.ecnViewerUrl", "spec.console.url"},
		{inAuth("url: u"), "spec.auth.url", "issuerUrl"},
		{inAuth("realm: r"), "spec.auth.realm", "issuerUrl"},
		{inAuth("realmKey: hidden"), "spec.auth.realmKey", "remove it"},
		{inAuth("ssl: external"), "spec.auth.ssl", "insecureAllowHttp"},
		{inAuth("controllerClient: c"), "spec.auth.controllerClient", "client.id"},
		{inAuth("controllerSecret: hidden"), "spec.auth.controllerSecret", "client.secret"},
		{inAuth("viewerClient: v"), "spec.auth.viewerClient", "consoleClient"},
	}
	node := startNode(t)
	for _, test := range tests {
		t.Run(test.path, func(t *testing.T) {
			_, err := node.try(test.manifest, catalog.Options{})
			require.Error(t, err)
			problems := fault.Public(err).Problems
			require.Len(t, problems, 1, "%v", err)
			assert.Equal(t, test.path, problems[0].Path)
			assert.Contains(t, problems[0].Message, test.says)
			assert.Positive(t, problems[0].Line)
			assert.NotContains(t, err.Error(), "hidden")
		})
	}
	assert.True(t, node.hasNone(), "nothing is stored")
}

func TestLimitsAndLifetimesMustBeAboveZero(t *testing.T) {
	zeroed := regexp.MustCompile(`\d+( # AUTH_)`).ReplaceAllString(everyField(t), "0$1")
	_, err := startNode(t).try(zeroed, catalog.Options{})
	require.Error(t, err)
	assert.Equal(t, 9, strings.Count(err.Error(), "must be above 0"), err)
}

func TestWhatPasses(t *testing.T) {
	example, err := os.ReadFile("../../examples/controlplane.yaml")
	require.NoError(t, err)
	node := startNode(t)
	for text, warnings := range map[string]string{
		string(example): "[]",
		edited("pot", "pot\n  namespace: ''\n  labels: {}"): "[]",
		edited("https://api.example.com", "''"):             "nobody can sign in",
		edited("hidden-Password-1", "HIDDEN-PASSWORD"):      "also want a lower-case letter and a digit",
	} {
		result, err := node.try(text, catalog.Options{DryRun: true})
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(result.Warnings), warnings)
	}
	assert.True(t, node.hasNone(), "a dry run stores nothing")
}

func edited(from, to string) string { return strings.Replace(minimal, from, to, 1) }

func inSpec(line string) string { return minimal + "  " + line }

func inAuth(line string) string { return minimal + "    " + line }

func inController(line string) string {
	return edited("  auth:", "    "+line+"\n  auth:")
}
