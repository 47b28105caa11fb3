//go:build lab

package drivers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/external"
	httptype "holdfast/backend/failover/driver/http"
	"holdfast/e2e/harness"
)

func TestLabHTTP(t *testing.T) {
	link(t)
	var writes atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer right-MARKER":
			http.Error(w, fmt.Sprintf(`{"message": %q}`, r.Header.Get("Authorization")), http.StatusUnauthorized)
		case r.Method != http.MethodGet:
			writes.Add(1)
		case r.URL.Path == "/ill":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/hung":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"status": "fine", "replica": {"lag": 1.5}}`)
		}
	}))
	defer server.Close()
	c := controller{
		t: t, Type: httptype.Type, connection: fields{"url": server.URL, "ca": authorityOf(server)},
		method: "bearer", secrets: fields{"token": "right-MARKER"},
	}
	health := func(path, params string) driver.Call { return bind("health", driver.RoleHealth, path, params) }
	readiness := func(params string) driver.Call { return bind("readiness", driver.RoleReadiness, "/", params) }
	c.conforms(suite{
		steps: []step{
			{health("/", `{"contains": "fine"}`), driver.Observe, "healthy"},
			{health("/", `{"contains": "great"}`), driver.Observe, "unhealthy"},
			{health("/ill", ""), driver.Observe, "unhealthy"},
			{health("/ill", `{"status": [200, 503]}`), driver.Observe, "healthy"},
			{readiness(""), driver.Observe, "ready"},
		},
		truth: func() string { return fmt.Sprint(writes.Load()) },
		wrong: fields{"url": "https://127.0.0.1:1"}, silent: fields{"url": "https://" + blackHole},
		wrongSecrets: fields{"token": "wrong-MARKER"},
	})
	lags := map[string]*float64{
		"":                             nil,
		`{"lag_field": "replica.lag"}`: new(1.5),
		`{"lag_field": "status"}`:      nil,
		`{"lag_field": "a.b"}`:         nil,
		`{"stateless": true}`:          new(0.0),
	}
	for params, lag := range lags {
		assert.Equal(t, lag, c.do(readiness(params), driver.Observe).LagSeconds, params)
	}
	hung := health("/hung", "")
	hung.TimeoutSeconds = 2
	assert.Equal(t, "unhealthy", c.sees(hung))
	refusing := c.with(fields{"url": "https://127.0.0.1:1"})
	assert.Equal(t, "unhealthy", refusing.sees(health("/", "")), "the host says that nothing listens")
	assert.Equal(t, "unknown", c.with(fields{"ca": ""}).sees(health("/", "")))
}

func TestLabExternal(t *testing.T) {
	link(t)
	sites := harness.StartController(t)
	c := controller{t: t, Type: external.Type, connection: fields{"url": sites.URL}}
	c.conforms(suite{
		steps: fenceAndUnfence(bind("power", driver.RoleFence, "a", "")),
		truth: func() string { return fmt.Sprint(sites.Look("a")) },
		wrong: fields{"url": "http://127.0.0.1:1"}, silent: fields{"url": "http://" + blackHole},
	})
}
