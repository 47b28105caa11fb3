//go:build lab

package drivers

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"holdfast/e2e/lab/labenv"
)

// quirks are the ways in which BMCs differ.
type quirks struct {
	// wantsAccept refuses a request that does not ask for JSON, and wantsSlash redirects a path without one.
	wantsAccept, wantsSlash bool
	// wantsETag refuses a reset without If-Match, and hatesETag one with it.
	wantsETag, hatesETag bool
	// noLocation names a new session in the body alone, and noSessionLink leaves Sessions out of the root.
	noLocation, noSessionLink bool
	// paged lists one member at a time, and absolute puts a host name of its own into links.
	paged, absolute bool
	// actionInfo lists the allowed resets in a resource of their own.
	actionInfo bool
	// notYet is how it refuses the first try of each reset, and hiccups has it fail the first read after one.
	notYet  *refusal
	hiccups bool
	noBasic bool
	slots   int
	role    string
}

type refusal struct {
	status int
	id     string
}

// profiles gather the quirks that sushy, bmclib and fence_redfish allow for. Each is worse than any one firmware.
var profiles = map[string]quirks{
	"iDRAC": {
		wantsAccept: true, paged: true, hiccups: true, slots: 8,
		notYet: &refusal{http.StatusInternalServerError, "IDRAC.2.8.SYS518"},
	},
	"iLO": {
		wantsSlash: true, absolute: true, slots: 10,
		notYet: &refusal{http.StatusBadRequest, "iLO.2.15.InvalidOperationForSystemState"},
	},
	"Supermicro": {actionInfo: true, wantsETag: true, noLocation: true, noSessionLink: true, slots: 4},
	"OpenBMC":    {actionInfo: true, wantsAccept: true, hatesETag: true},
}

// enclosure stands in for a Redfish service with two systems, as no emulator is packaged. Debian's clients check it.
type enclosure struct {
	*httptest.Server
	quirks

	mu       sync.Mutex
	power    fields
	allowed  string
	sessions map[string]bool
	opened   int
	// slow leaves a system in PoweringOff.
	slow                bool
	hasRefused, isDizzy bool
	// Requests whose path holds stalled wait for resume.
	stalled string
	resume  chan struct{}
}

const sessionsPath = "/redfish/v1/SessionService/Sessions"

func startEnclosure(t *testing.T, q quirks) *enclosure {
	e := &enclosure{
		quirks: q, power: fields{"blade-1": "On", "blade-2": "On"}, allowed: `["On", "ForceOff"]`,
		sessions: map[string]bool{},
	}
	routes := e.routes()
	e.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if resume := e.resume; e.stalled != "" && strings.Contains(r.URL.Path, e.stalled) {
			e.mu.Unlock()
			<-resume
			e.mu.Lock()
		}
		w.Header().Set("Content-Type", "application/json")
		if e.admits(w, r) {
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
			routes.ServeHTTP(w, r)
		}
	}))
	e.Config.ErrorLog = log.New(io.Discard, "", 0)
	e.StartTLS()
	t.Cleanup(e.Close)
	return e
}

func (e *enclosure) admits(w http.ResponseWriter, r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	isSignedIn := password == labenv.BMCPassword && !e.noBasic || e.sessions[r.Header.Get("X-Auth-Token")]
	path := strings.TrimSuffix(r.URL.Path, "/")
	isPublic := path == "/redfish" || path == "/redfish/v1" || path == sessionsPath
	switch {
	case e.wantsAccept && r.Header.Get("Accept") != "application/json":
		w.WriteHeader(http.StatusNotAcceptable)
	case e.wantsSlash && path == r.URL.Path:
		http.Redirect(w, r, e.link(path+"/"), http.StatusPermanentRedirect)
	case !isPublic && !isSignedIn:
		w.WriteHeader(http.StatusUnauthorized)
	case e.isDizzy && r.Method == http.MethodGet:
		e.isDizzy = false
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		return true
	}
	return false
}

func (e *enclosure) link(path string) string {
	if e.absolute {
		return "https://bmc.invalid" + path
	}
	return path
}

func (e *enclosure) routes() *http.ServeMux {
	routes, links := http.NewServeMux(), `{"Sessions": {"@odata.id": "`+sessionsPath+`"}}`
	if e.noSessionLink {
		links = "{}"
	}
	for path, body := range (fields{
		"/redfish":    `{"v1": "/redfish/v1/"}`,
		"/redfish/v1": `{"RedfishVersion": "1.6.0", "Systems": {"@odata.id": "/redfish/v1/Systems"}, "Links": ` + links + `}`,

		"/redfish/v1/Systems/empty-bay":       `{"Id": "empty-bay", "PowerState": "Off", "Status": {"State": "Absent"}}`,
		"/redfish/v1/AccountService/Accounts": `{"Members": [{"@odata.id": "/redfish/v1/AccountService/Accounts/3"}]}`,
		"/redfish/v1/AccountService/Accounts/3": fmt.Sprintf(`{"UserName": %q, "RoleId": %q}`,
			labenv.BMCUser, cmp.Or(e.role, "Operator")),
	}) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	routes.HandleFunc("GET /redfish/v1/Systems", e.list)
	routes.HandleFunc("GET /redfish/v1/Systems/{id}", e.describe)
	routes.HandleFunc("GET /redfish/v1/Systems/{id}/ResetActionInfo", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"Parameters": [{"Name": "ResetType", "AllowableValues": %s}]}`, e.allowed)
	})
	routes.HandleFunc("POST /redfish/v1/Oem/Switch/{id}", e.reset)
	routes.HandleFunc("POST "+sessionsPath, e.signIn)
	routes.HandleFunc("DELETE "+sessionsPath+"/{id}", func(_ http.ResponseWriter, r *http.Request) {
		delete(e.sessions, "token-"+r.PathValue("id"))
	})
	return routes
}

func (e *enclosure) list(w http.ResponseWriter, r *http.Request) {
	member := func(id string) string { return `{"@odata.id": "` + e.link("/redfish/v1/Systems/"+id) + `"}` }
	switch {
	case !e.paged:
		fmt.Fprintf(w, `{"Members@odata.count": 2, "Members": [%s, %s]}`, member("blade-1"), member("blade-2"))
	case r.URL.Query().Get("$skip") == "":
		fmt.Fprintf(w, `{"Members": [%s], "Members@odata.nextLink": "/redfish/v1/Systems?$skip=1"}`, member("blade-1"))
	default:
		fmt.Fprintf(w, `{"Members": [%s]}`, member("blade-2"))
	}
}

func (e *enclosure) describe(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if e.power[id] == "" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	allowed := `"ResetType@Redfish.AllowableValues": ` + e.allowed
	if e.actionInfo {
		allowed = `"@Redfish.ActionInfo": "` + r.URL.Path + `/ResetActionInfo"`
	}
	w.Header().Set("ETag", `"`+e.power[id]+`"`)
	fmt.Fprintf(w, `{"@odata.id": "/redfish/v1/Systems/%s", "Id": %[1]q, "Name": "Blade", "PowerState": %q,
		"PowerRestorePolicy": %q, "Actions": {"#ComputerSystem.Reset": {"target": %q, %s}}}`,
		id, e.power[id], fields{"blade-1": "AlwaysOn", "blade-2": "LastState"}[id],
		e.link("/redfish/v1/Oem/Switch/"+id), allowed)
}

func (e *enclosure) signIn(w http.ResponseWriter, r *http.Request) {
	var account struct{ UserName, Password string }
	err := json.NewDecoder(r.Body).Decode(&account)
	if err != nil || account.Password != labenv.BMCPassword {
		http.Error(w, fmt.Sprintf(`{"error": {"message": "%s is wrong"}}`, account.Password), http.StatusUnauthorized)
		return
	}
	if e.slots > 0 && len(e.sessions) >= e.slots {
		refusal{http.StatusServiceUnavailable, "Base.1.8.SessionLimitExceeded"}.write(w)
		return
	}
	e.opened++
	token, place := fmt.Sprint("token-", e.opened), fmt.Sprint(sessionsPath, "/", e.opened)
	e.sessions[token] = true
	w.Header().Set("X-Auth-Token", token)
	if !e.noLocation {
		w.Header().Set("Location", e.link(place))
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{"@odata.id": %q}`, place)
}

func (r refusal) write(w http.ResponseWriter) {
	const format = `{"error": {"message": "See ExtendedInfo", "@Message.ExtendedInfo": [{"MessageId": %q}]}}`
	http.Error(w, fmt.Sprintf(format, r.id), r.status)
}

func (e *enclosure) reset(w http.ResponseWriter, r *http.Request) {
	var asked struct{ ResetType string }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	id, next, tag := r.PathValue("id"), fields{"On": "On", "ForceOff": "Off"}[asked.ResetType], r.Header.Get("If-Match")
	switch {
	case e.wantsETag && tag != `"`+e.power[id]+`"`:
		w.WriteHeader(http.StatusPreconditionRequired)
	case e.hatesETag && tag != "":
		w.WriteHeader(http.StatusPreconditionFailed)
	case next == "" || next == e.power[id]:
		http.Error(w, `{"error": {"message": "not in this state"}}`, http.StatusBadRequest)
	case e.notYet != nil && !e.hasRefused:
		e.hasRefused = true
		e.notYet.write(w)
	default:
		e.power[id], e.hasRefused, e.isDizzy = next, false, e.hiccups
		if e.slow {
			e.power[id] = "Powering" + next
		}
		w.WriteHeader(http.StatusAccepted)
	}
}

// stall holds up the requests whose path has some text. They take effect on release, even if their client is gone.
func (e *enclosure) stall(text string) (release func()) {
	e.locked(func() { e.stalled, e.resume = text, make(chan struct{}) })
	return func() {
		e.locked(func() {
			e.stalled = ""
			close(e.resume)
		})
	}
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
