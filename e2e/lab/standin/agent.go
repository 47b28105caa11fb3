package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

func (a *api) addAgentRoutes() {
	a.route("POST /api/v3/agent/provision", a.provision)
	for route, serve := range map[string]func(*http.Request, *fog) (int, any){
		"GET config/changes":       func(*http.Request, *fog) (int, any) { return http.StatusOK, a.db.Changes },
		"PATCH config/changes":     a.acknowledge,
		"GET microservices":        a.microservices,
		"PUT status":               a.report,
		"POST controller/register": a.register,
		"POST deprovision":         a.deprovision,
		"DELETE delete-node": func(_ *http.Request, f *fog) (int, any) { //nolint:unparam // the table's signature
			delete(a.db.Fogs, f.UUID)
			return http.StatusNoContent, nil
		},
		"GET logs/sessions": func(*http.Request, *fog) (int, any) {
			return http.StatusOK, object{"logSessions": a.db.Sessions["logs"]}
		},
		"GET exec/sessions": func(*http.Request, *fog) (int, any) {
			return http.StatusOK, object{"execSessions": a.db.Sessions["exec"]}
		},
	} {
		a.route(strings.Replace(route, " ", " /api/v3/agent/", 1), func(r *http.Request) (int, any) {
			if f := a.agentOf(r); f != nil {
				return serve(r, f)
			}
			return http.StatusUnauthorized, "the token is not accepted"
		})
	}
	a.HandleFunc("GET /api/v3/agent/{kind}/microservice/{uuid}/{session}", a.session)
}

// agentOf accepts a token once, if a provisioned fog has signed it.
func (a *api) agentOf(r *http.Request) (f *fog) {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
		func(*jwt.Token) (any, error) {
			f = a.db.Fogs[claims.Subject]
			if f == nil || f.PublicKey == nil {
				return nil, jwt.ErrInvalidKey
			}
			return ed25519.PublicKey(f.PublicKey), nil
		}, jwt.WithValidMethods([]string{"EdDSA"}), jwt.WithExpirationRequired())
	if err != nil || claims.ID == "" || claims.NotBefore != nil || a.usedTokens[claims.ID] || a.db.Refusing {
		a.db.Refusals++
		return nil
	}
	a.usedTokens[claims.ID] = true
	return f
}

func (a *api) provision(r *http.Request) (int, any) {
	var body struct {
		Key, Engine string
		Type        int
	}
	if !read(r, &body) || body.Type < 1 || body.Type > 4 || body.Engine != "docker" {
		return http.StatusBadRequest, "it needs a key, a type and an engine"
	}
	f := a.db.Fogs[a.db.Keys[body.Key]]
	delete(a.db.Keys, body.Key)
	if f == nil {
		return http.StatusNotFound, "no such key " + body.Key
	}
	public, private, _ := ed25519.GenerateKey(nil)
	f.PublicKey = public
	a.flag("microserviceList", "registries")
	jwk, _ := json.Marshal(object{
		"kty": "OKP",
		"crv": "Ed25519",
		"x":   base64.RawURLEncoding.EncodeToString(public),
		"d":   base64.RawURLEncoding.EncodeToString(private.Seed()),
	})
	return http.StatusCreated, object{
		"uuid":       f.UUID,
		"privateKey": base64.StdEncoding.EncodeToString(jwk),
		"namespace":  "lab",
	}
}

func (a *api) acknowledge(r *http.Request, _ *fog) (int, any) {
	var body struct{ LastUpdated string }
	if !read(r, &body) {
		return http.StatusBadRequest, "it needs lastUpdated"
	}
	if body.LastUpdated == a.db.Changes["lastUpdated"] {
		a.db.Changes = object{"lastUpdated": body.LastUpdated, "microserviceList": false}
	}
	return http.StatusNoContent, nil
}

func (a *api) microservices(*http.Request, *fog) (int, any) {
	listed := []object{
		{
			"uuid":        "router-uuid",
			"name":        "router",
			"application": "system-fog",
			"imageId":     "router:1",
			"registryId":  1,
			"rebuild":     nil,
			"delete":      nil,
		},
	}
	if a.db.Own != nil {
		listed = append(listed, maps.Clone(a.db.Own))
		a.db.Own["rebuild"] = false
	}
	return http.StatusOK, object{"microservices": listed}
}

func (a *api) report(r *http.Request, _ *fog) (int, any) {
	var body struct{ DaemonStatus, WarningMessage, MicroserviceStatus *string }
	var statuses []object
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.DaemonStatus == nil || body.WarningMessage == nil ||
		body.MicroserviceStatus == nil ||
		json.Unmarshal([]byte(*body.MicroserviceStatus), &statuses) != nil {
		return http.StatusBadRequest, "it needs daemonStatus, warningMessage, and microserviceStatus as a string"
	}
	a.db.Statuses = statuses
	return http.StatusNoContent, nil
}

func (a *api) register(r *http.Request, f *fog) (int, any) {
	var body struct {
		UUID, Name string
		Images     []struct {
			ContainerImage string
			ArchID         int
		}
		RegistryID int
		Ports      []struct {
			Internal, External int
			Protocol           string
		}
		VolumeMappings []struct{ HostDestination, ContainerDestination, AccessMode, Type string }
		Env            []struct{ Key, Value string }
		CapAdd         []string
	}
	switch {
	case a.db.Old:
		return http.StatusNotFound, []byte("<html>Cannot POST</html>")
	case !read(r, &body) || body.Name != "controller" || body.UUID == "" || len(body.Images) != 1:
		return http.StatusBadRequest, "this is no registration"
	case !f.IsSystem:
		return http.StatusForbidden, "this is no system fog"
	case !slices.Contains([]int{1, 2}, body.RegistryID):
		return http.StatusNotFound, "no such registry"
	}
	var ports []int
	for _, port := range body.Ports {
		if slices.Contains(a.db.Ports, port.External) { // the row's own count too
			return http.StatusBadRequest, "the port is not available"
		}
		ports = append(ports, port.External)
	}
	if body.Ports != nil {
		a.db.Ports = ports
	}
	if len(ports) > 0 {
		a.db.Registrations++
	}
	content, _ := json.Marshal(body)
	a.db.Registration = nil
	_ = json.Unmarshal(content, &a.db.Registration)
	// The upsert looks like a change to it, so it asks for a rebuild.
	a.db.Own = object{
		"uuid":         body.UUID,
		"name":         body.Name,
		"application":  "system-" + f.Name,
		"isController": true,
		"imageId":      body.Images[0].ContainerImage,
		"registryId":   body.RegistryID,
		"rebuild":      true,
		"delete":       false,
		"config":       nil,
	}
	a.flag("microserviceList")
	return http.StatusOK, object{"uuid": body.UUID}
}

func (a *api) deprovision(r *http.Request, f *fog) (int, any) {
	var body struct{ MicroserviceUuids []string }
	if !read(r, &body) || body.MicroserviceUuids == nil {
		return http.StatusBadRequest, "it needs microserviceUuids"
	}
	f.PublicKey = nil
	return http.StatusNoContent, nil
}
