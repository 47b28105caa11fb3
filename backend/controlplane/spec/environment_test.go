package spec

import (
	"crypto/x509"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
)

const minimal = `apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata:
  name: pot
spec:
  controller:
    image: controller:1
  auth:
    mode: embedded
    bootstrap:
      username: admin
      password: hidden-Password-1
`

func everyField(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile("../testdata/every-field.yaml")
	require.NoError(t, err)
	return string(content)
}

func environmentOf(t *testing.T, text string, hasCA bool) map[string]string {
	t.Helper()
	documents, problems := manifest.Read(manifest.File{Name: "test.yaml", Content: []byte(text)})
	require.Empty(t, problems)
	m := readManifest(documents[0])
	return Environment(Identity{"the-uuid", m.Metadata.Namespace, m.Metadata.Name}, m.Spec, Setting{HasCA: hasCA})
}

var annotatedField = regexp.MustCompile(`(?m)^ +\w+: (\S+) # ([A-Z0-9_]+)$`)

func TestEveryFieldSetsItsVariable(t *testing.T) {
	check := func(text string) {
		want := map[string]string{"CONTROL_PLANE": "Remote", "CONTROLLER_UUID": "the-uuid", "SERVER_DEV_MODE": "false"}
		for _, field := range annotatedField.FindAllStringSubmatch(text, -1) {
			want[field[2]] = field[1]
		}
		want[DatabaseCAVariable] = want["DB_SSL_CA"]
		assert.Equal(t, want, environmentOf(t, text, false))
	}
	text := everyField(t)
	check(text)

	// One false at a time shows that no two booleans are crossed, and that false is not absent.
	for _, field := range regexp.MustCompile(`true # \w+\n`).FindAllString(text, -1) {
		check(strings.Replace(text, field, strings.Replace(field, "true", "false", 1), 1))
	}
}

func TestTheDocsNameEveryVariable(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/control-plane-manifest.md")
	require.NoError(t, err)
	for _, text := range []string{everyField(t), minimal + "  tls: {path: /certs}"} {
		for name := range environmentOf(t, text, true) {
			assert.True(t, strings.Contains(string(docs), "`"+name+"`"), name)
		}
	}
}

func TestWhatIsAbsentOrBlankSetsNoVariable(t *testing.T) {
	want := map[string]string{
		"CONTROL_PLANE": "Remote", "CONTROLLER_UUID": "the-uuid", "CONTROLLER_NAMESPACE": "default", "CONTROLLER_NAME": "pot",
		"AUTH_MODE": "embedded", "OIDC_BOOTSTRAP_ADMIN_USERNAME": "admin",
		"OIDC_BOOTSTRAP_ADMIN_PASSWORD": "hidden-Password-1",
	}
	assert.Equal(t, want, environmentOf(t, minimal, false))
	assert.Equal(t, want,
		environmentOf(t, minimal+"  logLevel: ' '\n  console: {url: ''}\n  database: {}\n  tls: {}\n  vault:\n", false))
}

func TestATLSFolderSetsVariablesForTheFilesInIt(t *testing.T) {
	text := minimal + "  tls: {path: /certs}"
	without := environmentOf(t, text, false)
	assert.Subset(t, without, map[string]string{
		"SERVER_DEV_MODE": "false",
		"TLS_PATH_CERT":   "/etc/iofog/controller-cert/tls.crt",
		"TLS_PATH_KEY":    "/etc/iofog/controller-cert/tls.key",
	})

	without["TLS_PATH_INTERMEDIATE_CERT"] = "/etc/iofog/controller-cert/ca.crt"
	without["INTERMEDIATE_CERT"] = "/etc/iofog/controller-cert/ca.crt"
	assert.Equal(t, without, environmentOf(t, text, true))
	assert.NotContains(t, environmentOf(t, text, false), "INTERMEDIATE_CERT")
}

func TestAControllerBefore38GetsItsOwnNames(t *testing.T) {
	const installation = "/home/runner/.npm-global/lib/node_modules/@datasance/iofogcontroller"
	layout := LayoutOf([]string{"sh", "-c", "exec node " + installation + "/src/server.js"})
	require.Equal(t, Layout{DataFolder: installation + "/src/data/sqlite_files/", Before38: true}, layout)
	assert.Equal(t, LayoutOf(nil), LayoutOf([]string{"node", defaultInstallation + "/src/server.js"}))

	var s Spec
	s.Console.Port = new(9000)
	assert.NotContains(t, Environment(Identity{}, s, Setting{Layout: layout}), "KC_URL")
	s.TLS.Path = "/certs"
	assert.Subset(t, Environment(Identity{}, s, Setting{Layout: layout}), map[string]string{
		"VIEWER_PORT": "9000", "SSL_PATH_KEY": TLSMount + "tls.key", "KC_URL": "http://127.0.0.1:1/",
	})
	s.Auth.Mode, s.Auth.IssuerURL = "external", "https://id.example.com/auth/realms/fog/"
	assert.Subset(t, Environment(Identity{}, s, Setting{Layout: layout}),
		map[string]string{"KC_URL": "https://id.example.com/auth/", "KC_REALM": "fog"})

	var found Findings
	s.Auth.IssuerURL, s.Auth.TokenTTL.AccessTokenTTLSeconds = "https://id.example.com", new(60)
	s.CheckBefore38(&found)
	assert.ErrorContains(t, found.Err(), "spec.auth.issuerUrl")
	require.Len(t, found.Warnings, 1)
	assert.Equal(t, "spec.auth.tokenTtl", found.Warnings[0].Path)
}

func TestACertificateIsDueThreeWeeksBeforeItsEnd(t *testing.T) {
	const day = 24 * time.Hour
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	yearly := &x509.Certificate{NotBefore: end.Add(-365 * day), NotAfter: end}
	assert.Empty(t, CertificateWarning(yearly, end.Add(-22*day)))
	assert.Contains(t, CertificateWarning(yearly, end.Add(-20*day)), "expires at 2030-01-01")
	assert.Contains(t, CertificateWarning(yearly, end.Add(day)), "expired at 2030-01-01")
	assert.Empty(t, CertificateWarning(&x509.Certificate{NotBefore: end.Add(-4 * day), NotAfter: end}, end.Add(-2*day)))
}

func readManifest(d *manifest.Document) *Manifest {
	return &Resource.Read([]*manifest.Document{d})[0].Body
}
