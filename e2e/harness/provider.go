package harness

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Provider is a real OpenID provider, with a certificate of its own. provider.mjs describes it.
type Provider struct {
	*Process
	Issuer      string
	t           testing.TB
	dir, port   string
	node        string
	people      map[string]any
	quirks      map[string]any
	certificate Certificate
}

// NewProvider returns a provider that is not started yet, and points a node that is not either at it.
func NewProvider(t testing.TB, node *Node) *Provider {
	address := FreeAddress(t)
	own := FreeAddress(t)
	p := &Provider{t: t, dir: t.TempDir(), Issuer: "https://" + address, node: "http://" + own, people: map[string]any{}}
	_, p.port, _ = net.SplitHostPort(address)
	p.certificate = NewCertificate(t, p.dir, "provider")
	node.Flags = append(node.Flags, "--listen", own, "--oidc-issuer", p.Issuer, "--oidc-ca", p.certificate.CertFile,
		"--oidc-client-id", "holdfast", "--oidc-client-secret-file", WriteFile(t, p.dir, "secret", "hidden-client-secret\n"),
		"--oidc-admins", "platform", "--oidc-operators", "on-call", "--oidc-viewers", "staff,audit")
	p.save()
	return p
}

// SetPerson gives a login its groups, and an address at example.com.
func (p *Provider) SetPerson(login string, groups ...string) {
	p.people[login] = map[string]any{"email": login + "@example.com", "groups": groups}
	p.save()
}

// SetClaims gives a login exactly these claims. With none, the person is removed.
func (p *Provider) SetClaims(login string, claims map[string]any) {
	p.people[login] = claims
	p.save()
}

// SetQuirks replaces the quirks that provider.mjs describes.
func (p *Provider) SetQuirks(quirks map[string]any) {
	p.quirks = quirks
	p.save()
}

// AwaitMore waits until the provider has printed a line some more times.
func (p *Provider) AwaitMore(line string, times int) {
	p.t.Helper()
	wanted := strings.Count(p.Stdout(), line+"\n") + times
	Eventually(p.t, "the provider says "+line, func() bool { return strings.Count(p.Stdout(), line+"\n") >= wanted })
}

// SignOut ends a browser's session at the provider.
func (p *Provider) SignOut(browser *http.Client) {
	p.t.Helper()
	_, page := p.read(browser.Get(p.Issuer + "/session/end")) //nolint:bodyclose // read closes it
	xsrf := regexp.MustCompile(`name="xsrf" value="([^"]+)"`).FindStringSubmatch(page)
	require.NotNil(p.t, xsrf, page)
	//nolint:bodyclose // likewise
	p.read(browser.PostForm(p.Issuer+"/session/end/confirm", url.Values{"xsrf": {xsrf[1]}, "logout": {"yes"}}))
}

func (p *Provider) save() {
	settings, err := json.Marshal(map[string]any{
		"port":   json.Number(p.port),
		"nodes":  []string{p.node},
		"people": p.people,
		"quirks": p.quirks,
	})
	require.NoError(p.t, err)
	// The provider may read it at any moment.
	next := WriteFile(p.t, p.dir, "next.json", string(settings))
	require.NoError(p.t, os.Rename(next, filepath.Join(p.dir, "settings.json")))
}

// Start starts the provider, or starts it again with a new signing key.
func (p *Provider) Start() {
	p.Process = Background(p.t, exec.Command("node", Root("e2e", "harness", "provider.mjs"), p.dir))
	p.AwaitOutput("issuer ")
}

// Browser returns a client that keeps cookies, and trusts the provider.
func (p *Provider) Browser() *http.Client {
	jar, err := cookiejar.New(nil)
	require.NoError(p.t, err)
	return &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.certificate.Pool()}}}
}

// SignIn opens a page that leads to the provider, and signs in there. It returns the last answer and its body.
func (p *Provider) SignIn(browser *http.Client, page, login string) (*http.Response, string) {
	p.t.Helper()
	form, _ := p.read(browser.Get(page))
	return p.read(browser.PostForm(form.Request.URL.String(), url.Values{"login": {login}}))
}

// ScriptToken gets a script one of the provider's own tokens.
func (p *Provider) ScriptToken(script, audience, seconds string) string {
	p.t.Helper()
	_, body := p.read(p.Browser().PostForm(p.Issuer+"/token", url.Values{ //nolint:bodyclose // read closes it
		"grant_type":    {"client_credentials"},
		"client_id":     {script},
		"client_secret": {script + "-secret"},
		"resource":      {"urn:" + audience + ":" + seconds},
	}))
	var answer map[string]any
	require.NoError(p.t, json.Unmarshal([]byte(body), &answer))
	require.Contains(p.t, answer, "access_token")
	return answer["access_token"].(string)
}

func (p *Provider) read(response *http.Response, err error) (*http.Response, string) {
	p.t.Helper()
	require.NoError(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response, string(body)
}
