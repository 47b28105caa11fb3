//go:build lab

package lab

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/lab/labenv"
)

func TestLabTheConsoleFollowsAControlPlane(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.docker.Import(t, "lab/crash", site.standin, "crash")
	site.docker.Import(t, "lab/unhealthy", site.standin, "unhealthy")
	site.Apply(planeManifest(standinImage, "logLevel: info"))

	// Chromium drops its connections whenever an interface comes or goes, so it stays out of the engine's namespace.
	desk := labenv.NewNamespace(t)
	address := strings.TrimPrefix(site.URL, "http://")
	relay := &httptest.Server{Listener: desk.Listen(t, address), Config: &http.Server{Handler: &httputil.ReverseProxy{
		FlushInterval: -1,
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport:     &http.Transport{DialContext: site.ns.DialContext},
	}}}
	relay.Start()
	t.Cleanup(relay.Close)
	desk.Browse(t, site.Node, "control-plane.spec.ts")

	trail := site.Run("audit", "export")
	for _, reason := range []string{"too much noise", "the data was lost", "the lab is over"} {
		assert.Contains(t, trail, reason)
	}
	assert.Empty(t, site.containers())
}
