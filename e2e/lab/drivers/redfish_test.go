//go:build lab

package drivers

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/redfish"
	"holdfast/e2e/lab/labenv"
)

// enclosure stands in for a Redfish service with two systems, as no emulator is packaged. Debian's clients check it.
type enclosure struct {
	*httptest.Server
	mu       sync.Mutex
	power    fields
	sessions int
	// slow leaves a system in PoweringOff.
	slow bool
}

func startEnclosure(t *testing.T) *enclosure {
	e, routes := &enclosure{power: fields{"blade-1": "On", "blade-2": "On"}}, http.NewServeMux()
	for path, body := range (fields{
		"/redfish": `{"v1": "/redfish/v1/"}`,
		"/redfish/v1": `{"RedfishVersion": "1.6.0", "Systems": {"@odata.id": "/redfish/v1/Systems"},
			"Links": {"Sessions": {"@odata.id": "/redfish/v1/SessionService/Sessions"}}}`,
		"/redfish/v1/Systems": `{"Members@odata.count": 2, "Members": [
			{"@odata.id": "/redfish/v1/Systems/blade-1"}, {"@odata.id": "/redfish/v1/Systems/blade-2"}]}`,
	}) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	routes.HandleFunc("GET /redfish/v1/Systems/{id}", func(w http.ResponseWriter, r *http.Request) {
		if id := r.PathValue("id"); e.power[id] == "" {
			w.WriteHeader(http.StatusNotFound)
		} else {
			policy := fields{"blade-1": "AlwaysOn", "blade-2": "LastState"}[id]
			fmt.Fprintf(w, `{"@odata.id": "/redfish/v1/Systems/%s", "Id": %[1]q, "Name": "Blade",
				"PowerState": %q, "PowerRestorePolicy": %q, "Actions": {"#ComputerSystem.Reset":
				{"target": "/redfish/v1/Oem/Switch/%[1]s", "ResetType@Redfish.AllowableValues": ["On", "ForceOff"]}}}`,
				id, e.power[id], policy)
		}
	})
	routes.HandleFunc("GET /redfish/v1/Systems/empty-bay", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Id": "empty-bay", "PowerState": "Off", "Status": {"State": "Absent"}}`)
	})
	routes.HandleFunc("POST /redfish/v1/Oem/Switch/{id}", e.reset)
	routes.HandleFunc("POST /redfish/v1/SessionService/Sessions", func(w http.ResponseWriter, r *http.Request) {
		var account struct{ UserName, Password string }
		err := json.NewDecoder(r.Body).Decode(&account)
		if err != nil || account.Password != labenv.BMCPassword {
			http.Error(w, fmt.Sprintf(`{"error": {"message": "%s is wrong"}}`, account.Password), http.StatusUnauthorized)
			return
		}
		e.sessions++
		w.Header().Set("X-Auth-Token", "token")
		w.Header().Set("Location", e.URL+r.URL.Path+"/1")
		w.WriteHeader(http.StatusCreated)
	})
	routes.HandleFunc("DELETE /redfish/v1/SessionService/Sessions/1", func(http.ResponseWriter, *http.Request) {
		e.sessions--
	})
	e.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		defer e.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		_, password, _ := r.BasicAuth()
		isPrivate := strings.Contains(r.URL.Path, "Systems") || strings.Contains(r.URL.Path, "Oem")
		isSignedIn := password == labenv.BMCPassword || r.Header.Get("X-Auth-Token") == "token"
		if isPrivate && !isSignedIn {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	e.Config.ErrorLog = log.New(io.Discard, "", 0)
	e.StartTLS()
	t.Cleanup(e.Close)
	return e
}

func (e *enclosure) reset(w http.ResponseWriter, r *http.Request) {
	var asked struct{ ResetType string }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	id, next := r.PathValue("id"), fields{"On": "On", "ForceOff": "Off"}[asked.ResetType]
	if next == "" || next == e.power[id] {
		http.Error(w, `{"error": {"message": "not in this state"}}`, http.StatusBadRequest)
		return
	}
	e.power[id] = next
	if e.slow {
		e.power[id] = "Powering" + next
	}
	w.WriteHeader(http.StatusAccepted)
}

func (e *enclosure) locked(look func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	look()
}

func (e *enclosure) truth() (state string) {
	e.locked(func() { state = fmt.Sprint(e.power) })
	return state
}

func authorityOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestLabTheRedfishStandInSuitsOtherClients(t *testing.T) {
	e := startEnclosure(t)
	address := e.Listener.Addr().String()
	host, port, _ := net.SplitHostPort(address)
	labenv.Output(t, exec.Command("fence_redfish", "-a", host, "-u", port,
		"-l", labenv.BMCUser, "-p", labenv.BMCPassword, "--ssl-insecure",
		"--systems-uri", "/redfish/v1/Systems/blade-2", "-o", "off"))
	assert.Equal(t, "map[blade-1:On blade-2:Off]", e.truth())
	tool := exec.Command("redfishtool", "-r", address, "-u", labenv.BMCUser, "-p", labenv.BMCPassword,
		"-S", "Always", "Systems", "-I", "blade-2", "get")
	assert.Contains(t, labenv.Output(t, tool), `"PowerState": "Off"`)
}

func TestLabRedfish(t *testing.T) {
	link(t)
	e, blade := startEnclosure(t), bind("power", driver.RoleFence, "blade-2", "")
	connection := fields{"url": e.URL, "ca": authorityOf(e.Server)}
	c := controller{t: t, Type: redfish.Type, connection: connection, auth: bmcUser, secrets: bmcPassword}
	for _, c.method = range []string{"session", "basic"} {
		c.conforms(suite{
			steps: fenceAndUnfence(blade), truth: e.truth, wrongSecrets: wrongPassword,
			wrong: fields{"url": "https://127.0.0.1:1"}, silent: fields{"url": "https://" + blackHole},
		})
	}
	c.method = "session"
	e.locked(func() { e.sessions = 0 })
	assert.Equal(t, []string{"blade-1", "blade-2"}, c.resources())
	assert.Equal(t, "unknown", c.sees(bind("power", driver.RoleFence, "blade-3", "")))
	found, _ := c.validate()
	require.Len(t, found.Warnings, 1)
	assert.Contains(t, found.Warnings[0], "blade-1 has PowerRestorePolicy AlwaysOn")

	e.locked(func() { e.slow = true })
	c.do(blade, driver.Fence)
	assert.Equal(t, "unknown", c.sees(blade), "only Off counts")
	assert.Equal(t, "map[blade-1:On blade-2:PoweringOff]", e.truth())
	e.locked(func() { assert.Zero(t, e.sessions) })
	blade.TimeoutSeconds = 0.5
	_, err := c.try(blade, driver.Unfence)
	assert.ErrorIs(t, err, driver.ErrUnanswered, "a system that is still powering on may yet run")

	_, err = c.with(fields{"ca": ""}).validate()
	assert.ErrorContains(t, err, "is not trusted")
	_, err = c.with(fields{"ca": "", "insecure_skip_verify": "true"}).validate()
	assert.NoError(t, err)
}

func TestLabRedfishDoesNotTakeAnEmptyBayForAServerThatIsOff(t *testing.T) {
	e := startEnclosure(t)
	connection := fields{"url": e.URL, "ca": authorityOf(e.Server)}
	c := controller{t: t, Type: redfish.Type, connection: connection, auth: bmcUser, secrets: bmcPassword}
	_, err := c.try(bind("power", driver.RoleFence, "empty-bay", ""), driver.Observe)
	assert.ErrorContains(t, err, "system empty-bay is absent")
}
