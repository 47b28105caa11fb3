package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

type object = map[string]any

// database is kept in the volume, as the real one's is.
type database struct {
	Fogs map[string]*fog
	// Keys holds the fog of each provisioning key that has not been used.
	Keys map[string]string
	// Own is the row for the Controller's own container, and Registration the last request that wrote it.
	Own, Registration object
	// Registrations counts those that gave ports, and Ports holds the external ones of the last that named any or none.
	Registrations int
	Ports         []int
	Statuses      []object
	Changes       object
	// Sessions holds the open ones by kind, and Heard what agents have sent in each.
	Sessions map[string][]object
	Heard    map[string]string
	// Refusing makes it answer 401 to every agent, as the real one does while it starts.
	// Old makes it a version before 3.8.
	Refusing, Old bool
	Refusals      int
}

type fog struct {
	UUID, Name string
	IsSystem   bool
	PublicKey  []byte
}

type api struct {
	*http.ServeMux
	mu         sync.Mutex
	db         database
	userToken  string
	usedTokens map[string]bool
}

// databaseFile has the real one's name, though it holds JSON.
func databaseFile() string { return filepath.Join(dataFolder, "controller_db.sqlite") }

// handler returns a status and a body. A string is an error's message.
type handler func(r *http.Request) (int, any)

func newAPI(ready bool) (*api, error) {
	a := &api{ServeMux: http.NewServeMux(), userToken: rand.Text(), usedTokens: map[string]bool{}, db: database{
		Fogs:     map[string]*fog{},
		Keys:     map[string]string{},
		Changes:  object{},
		Sessions: map[string][]object{},
		Heard:    map[string]string{},
	}}
	a.db.Old = before38
	if content, err := os.ReadFile(databaseFile()); err == nil && json.Unmarshal(content, &a.db) != nil {
		return nil, errors.New("the database is damaged")
	}
	a.save()
	a.route("GET /api/v3/status", func(*http.Request) (int, any) {
		if !ready {
			return http.StatusServiceUnavailable, "not ready"
		}
		return http.StatusOK, object{"status": "online"}
	})
	a.route("POST /api/v3/user/login", a.login)
	a.route("GET /api/v3/iofog-list", a.forUsers(a.listFogs))
	a.route("POST /api/v3/iofog", a.forUsers(a.addFog))
	a.route("GET /api/v3/iofog/{uuid}/provisioning-key", a.forUsers(a.makeKey))
	a.addAgentRoutes()

	// Tests read the database here, and change it as the Controller's users would.
	a.route("GET /lab", func(*http.Request) (int, any) { return http.StatusOK, a.db })
	a.route("PATCH /lab", func(r *http.Request) (int, any) {
		if !read(r, &a.db) {
			return http.StatusBadRequest, "no such field"
		}
		a.flag("microserviceList", "microserviceLogs", "execSessions")
		return http.StatusOK, a.db
	})
	a.route("POST /lab/stall", func(*http.Request) (int, any) {
		ready = false
		return http.StatusOK, object{}
	})
	a.route("POST /lab/churn", func(*http.Request) (int, any) {
		go churn()
		return http.StatusOK, object{}
	})
	return a, nil
}

// churn writes to the volume without a pause, as a Controller with many agents does.
func churn() {
	_ = os.WriteFile(filepath.Join(dataFolder, "ballast"), make([]byte, 8<<20), 0o600) // so that a copy takes a while
	for {
		_ = os.WriteFile(filepath.Join(dataFolder, "journal"), []byte(rand.Text()), 0o600)
		time.Sleep(time.Millisecond)
	}
}

func (a *api) save() {
	if content, _ := json.Marshal(a.db); os.WriteFile(databaseFile()+".new", content, 0o600) == nil {
		_ = os.Rename(databaseFile()+".new", databaseFile())
	}
}

func (a *api) route(pattern string, serve handler) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		status, body := serve(r)
		a.save()
		w.WriteHeader(status)
		if body == nil {
			return
		}
		if page, isPage := body.([]byte); isPage {
			_, _ = w.Write(page)
			return
		} else if message, isError := body.(string); isError {
			body = object{"name": "Error", "message": message}
		}
		_ = json.NewEncoder(w).Encode(body)
	})
}

// read refuses unknown keys, and any body but JSON.
func read(r *http.Request, into any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return r.Header.Get("Content-Type") == "application/json" && decoder.Decode(into) == nil
}

func (a *api) flag(names ...string) {
	for _, name := range names {
		a.db.Changes[name] = true
	}
	a.db.Changes["lastUpdated"] = strconv.FormatInt(time.Now().UnixNano(), 10)
}

func (a *api) login(r *http.Request) (int, any) {
	var body struct{ Email, Password, TOTP string }
	if !hasAccounts() || !read(r, &body) || body.Email != os.Getenv("OIDC_BOOTSTRAP_ADMIN_USERNAME") ||
		body.Password != os.Getenv("OIDC_BOOTSTRAP_ADMIN_PASSWORD") {
		return http.StatusUnauthorized, "wrong password " + body.Password
	}
	return http.StatusOK, object{"accessToken": a.userToken}
}

func (a *api) forUsers(serve handler) handler {
	return func(r *http.Request) (int, any) {
		if r.Header.Get("Authorization") != "Bearer "+a.userToken {
			return http.StatusUnauthorized, "sign in"
		}
		return serve(r)
	}
}

func (a *api) listFogs(*http.Request) (int, any) {
	fogs := []object{}
	for _, f := range a.db.Fogs {
		fogs = append(fogs, object{"uuid": f.UUID, "name": f.Name, "isSystem": f.IsSystem})
	}
	return http.StatusOK, object{"fogs": fogs}
}

func (a *api) addFog(r *http.Request) (int, any) {
	var body struct {
		Name, Host, RouterMode, NatsMode string
		IsSystem                         bool
		ArchID                           *int
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Name == "" || body.Host == "" || body.ArchID == nil ||
		body.IsSystem && (body.RouterMode != "interior" || body.NatsMode != "server") {
		return http.StatusBadRequest, "a fog needs a name, a host and an archId, and a system fog a router and NATS"
	}
	f := &fog{UUID: rand.Text(), Name: body.Name, IsSystem: body.IsSystem || len(a.db.Fogs) == 0}
	a.db.Fogs[f.UUID] = f
	return http.StatusCreated, object{"uuid": f.UUID}
}

func (a *api) makeKey(r *http.Request) (int, any) {
	if a.db.Fogs[r.PathValue("uuid")] == nil {
		return http.StatusNotFound, "no such fog"
	}
	key := rand.Text()
	a.db.Keys[key] = r.PathValue("uuid")
	return http.StatusCreated, object{"key": key}
}
