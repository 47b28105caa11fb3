// Package lab is what the demo's plan protects: one real process for each site, a proxy
// in front of them, and the external controller that Holdfast works both through.
package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"holdfast/backend/failover/driver"
)

var manifest = driver.Manifest{Type: "demo-lab", Version: "1", Capabilities: []driver.Described{
	{Capability: driver.FenceCapability("power", driver.Compute), Help: "Ends the site's process."},
	{Capability: driver.CapabilityFor("role", driver.RoleSwitchover), Help: "Makes the shop active, or a standby."},
	{Capability: driver.CapabilityFor("shield", driver.RoleShield), Help: "Keeps the other sites away."},
	{Capability: driver.CapabilityFor("proxy", driver.RoleService), Help: "Sends clients to the owner."},
}}

// Lab is the running sites.
type Lab struct {
	// URL is the controller's, and ServiceURL the proxy's.
	URL, ServiceURL string
	servers         []*http.Server

	mu       sync.Mutex
	hosts    map[string]*host
	pointsAt string
	epochs   map[string]uint64 // by plan
}

// Start starts a process for each site. The command, followed by a site's name, must run ServeShop.
func Start(command []string, sites ...string) (*Lab, error) {
	l := &Lab{hosts: map[string]*host{}, epochs: map[string]uint64{}}
	for _, site := range sites {
		l.hosts[site] = &host{command: append(slices.Clone(command), site)}
		if err := l.hosts[site].powerOn(); err != nil {
			return nil, errors.Join(fmt.Errorf("start site %s: %w", site, err), l.Close())
		}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/manifest", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, manifest)
	})
	routes.HandleFunc("POST /v1/call", l.call)
	routes.HandleFunc("PUT /{fault}/{site}", l.setFault)
	routes.HandleFunc("DELETE /{fault}/{site}", l.setFault)
	for at, handler := range map[*string]http.Handler{
		&l.URL:        http.NewCrossOriginProtection().Handler(routes),
		&l.ServiceURL: http.HandlerFunc(l.proxy),
	} {
		server, url, err := serve(handler)
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		*at, l.servers = url, append(l.servers, server)
	}
	return l, nil
}

// Close stops the servers and the processes.
func (l *Lab) Close() (err error) {
	for _, server := range l.servers {
		err = errors.Join(err, server.Close())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.hosts {
		h.powerOff()
	}
	return err
}

func (l *Lab) call(w http.ResponseWriter, r *http.Request) {
	var call driver.Call
	if json.NewDecoder(r.Body).Decode(&call) != nil {
		reply(w, http.StatusBadRequest, driver.Answer{Detail: "the body is not a call"})
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if call.Epoch < l.epochs[call.Plan] {
		reply(w, http.StatusConflict, driver.Answer{Epoch: l.epochs[call.Plan]})
		return
	}
	l.epochs[call.Plan] = call.Epoch
	answer, err := l.carryOut(r.Context(), call)
	if err != nil {
		reply(w, http.StatusInternalServerError, driver.Answer{Detail: err.Error()})
		return
	}
	reply(w, http.StatusOK, answer)
}

func (l *Lab) carryOut(ctx context.Context, call driver.Call) (driver.Answer, error) {
	h := l.hosts[call.Resource]
	switch {
	case call.Capability == "proxy":
		if call.Action == driver.Point {
			l.pointsAt = call.Site
		}
		if l.pointsAt == "" {
			return driver.Answer{State: driver.Unknown, Detail: "it points nowhere yet"}, nil
		}
		return driver.Answer{State: driver.Pointed, Site: l.pointsAt}, nil
	case h != nil && call.Capability == "shield":
		h.shielded = call.Action == driver.Raise || h.shielded && call.Action != driver.Lower
		return driver.Either(h.shielded, driver.Raised, driver.Lowered, ""), nil
	case h != nil && h.fault == dead:
		return driver.Answer{State: driver.Unknown, Detail: "nothing at that site answers"}, nil
	case h != nil && call.Capability == "power":
		return h.power(call.Action)
	case h != nil && call.Capability == "role":
		return h.role(ctx, call.Action)
	}
	return driver.Answer{}, fmt.Errorf("there is no %s for %q", call.Capability, call.Resource)
}

func (l *Lab) setFault(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.hosts[r.PathValue("site")]
	fault := r.PathValue("fault")
	switch {
	case h == nil || faults[fault] == "":
		http.Error(w, "there is no such site or fault", http.StatusNotFound)
	case r.Method == http.MethodPut:
		h.fault = fault
		if fault == dead {
			h.powerOff()
		}
		fmt.Fprintln(w, faults[fault])
	default:
		h.fault = ""
		fmt.Fprintln(w, "The switch works again.")
	}
}

func (l *Lab) proxy(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	var target *url.URL
	h := l.hosts[l.pointsAt]
	shieldsAgainstIt := func(other *host) bool { return other.shielded && other != h }
	shielded := slices.ContainsFunc(slices.Collect(maps.Values(l.hosts)), shieldsAgainstIt)
	if h != nil && h.isOn() && !shielded {
		target, _ = url.Parse(h.url) // without a target, the caller is told so below
	}
	l.mu.Unlock()
	if target == nil || r.URL.Path != "/" {
		http.Error(w, "no site is serving this", http.StatusServiceUnavailable)
		return
	}
	httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
