// Package haproxy sends a backend's traffic to the owner, through HAProxy's runtime API.
package haproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

// A semicolon would begin another command, so names are held to what HAProxy itself allows.
const namePattern = `\w[\w.:-]*`

var (
	isName  = driver.Matches(namePattern, "must be a name that HAProxy takes")
	servers = driver.Field{
		Name: "servers", Help: "each site's server, if they are not named after the sites",
		Shape: driver.BySite, Check: isName,
	}
)

// Type is the controller type "haproxy".
var Type = driver.Type{
	Name: "haproxy", Help: "An HAProxy, through a stats socket with the level admin.",
	Connection: []driver.Field{
		{
			Name: "address", Help: "the stats socket, as unix:///run/haproxy/admin.sock or as a host and port",
			Required: true, Check: checkAddress,
		},
		{Name: "tls", Help: "true if the socket has ssl; mtls implies it", Default: "false", Choices: driver.Flag},
		driver.CA, driver.Insecure, driver.Node,
	},
	Check:       driver.SocketNeedsNode("address"),
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.MTLS},
	Offers: []driver.Offer{{
		Capability: driver.CapabilityFor("backend", driver.RoleService),
		Help:       "Leaves the owner's server as the backend's only one, and ends the sessions of the others.",
		Resource:   &driver.Field{Name: "resource", Help: "the backend's name", Required: true, Check: isName},
		Params:     []driver.Field{servers},
	}, {
		Capability: driver.CapabilityFor("shield", driver.RoleShield),
		Help:       "Puts another site's server into maintenance, and ends its sessions.",
		Resource: &driver.Field{
			Name: "resource", Help: "that server, as backend/server", Required: true,
			Check: driver.Matches(namePattern+"/"+namePattern, "must be backend/server"),
		},
	}},
	Locate: func(connection map[string]string, binding driver.Call) []driver.Location {
		proxy := driver.At("haproxy", connection["address"], connection)
		return []driver.Location{proxy.Within(strings.Split(binding.Resource, "/")...)}
	},
	ActsAtOnce: true,
	Open:       open,
}

func checkAddress(text string) error {
	if socket, local := strings.CutPrefix(text, "unix://"); local {
		return driver.IsPath(socket)
	}
	if driver.WithPort(text, "1") != text {
		return errors.New("must be unix:// and a socket's path, or a host with a port")
	}
	return driver.IsAddress(text)
}

func (p proxy) Validate(ctx context.Context) (driver.Validation, error) {
	level, err := p.ask(ctx, "show cli level")
	switch {
	case err != nil, level == "admin":
	case level == "operator", level == "user":
		err = driver.Denied("the socket %s has the level %s, and needs admin", p.address, level)
	default:
		err = fmt.Errorf("%s is not HAProxy's stats socket; check the address", p.address)
	}
	return driver.Validation{}, err
}

func (p proxy) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	all, err := p.servers(ctx, everyBackend)
	for i, s := range all {
		if i == 0 || s.backend != all[i-1].backend {
			found = append(found, driver.Discovered{ID: s.backend, Name: "backend"})
		}
		found = append(found, driver.Discovered{ID: s.String(), Name: "server"})
	}
	return found, err
}

func (p proxy) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	backend, wanted, _ := strings.Cut(call.Resource, "/")
	all, err := p.servers(ctx, backend)
	if err != nil {
		return driver.Answer{}, err
	}
	if call.Capability == "backend" && call.Action == driver.Observe {
		return pointing(all, call.Params.BySite(servers)), nil
	}
	wanted = cmp.Or(wanted, call.Params.BySite(servers)[call.Site], call.Site)
	at := slices.IndexFunc(all, func(s server) bool { return s.name == wanted })
	if at < 0 {
		return driver.Answer{}, fmt.Errorf("the backend %s has no server %s", backend, wanted)
	}
	s := all[at]
	switch call.Action {
	case driver.Observe:
		detail := fmt.Sprintf("%s is %s, with %d sessions", s, s.status, s.sessions)
		if s.inMaintenance && s.sessions > 0 {
			detail += "; those that a client has closed end only by `timeout server-fin`"
		}
		return driver.Either(s.inMaintenance && s.sessions == 0, driver.Raised, driver.Lowered, detail), nil
	case driver.Raise:
		return driver.Answer{}, p.order(ctx, s.shut()...)
	case driver.Lower:
		return driver.Answer{}, p.order(ctx, "enable server "+s.String())
	case driver.Point:
		return driver.Answer{}, p.point(ctx, s, slices.Delete(all, at, at+1))
	}
	return driver.Answer{}, driver.Unsupported(call)
}

// point also takes the others' weight, so that they stay out when a shield is lowered.
// That comes after their sessions are ended, and so shows that they were.
func (p proxy) point(ctx context.Context, owner server, others []server) error {
	var commands []string
	for _, other := range others {
		commands = append(commands, other.shut()...)
		commands = append(commands, "set weight "+other.String()+" 0")
	}
	commands = append(commands, "set weight "+owner.String()+" 100%", "set server "+owner.String()+" state ready")
	return p.order(ctx, commands...)
}

// shut is two commands, as maintenance alone leaves open connections alive.
func (s server) shut() []string {
	return []string{"disable server " + s.String(), "shutdown sessions server " + s.String()}
}

// pointing names no site unless exactly one server takes connections, and no other has any. That is how a restart
// shows. HAProxy cannot end a session whose client has hung up on a dead server. Nothing more is sent in such a
// session, so it does not count.
func pointing(all []server, names map[string]string) driver.Answer {
	var inUse []string
	open := false
	for _, s := range all {
		takesConnections := !s.inMaintenance && s.weight > 0
		wasShut := s.inMaintenance && s.weight == 0
		if takesConnections || s.sessions > 0 && !wasShut {
			inUse = append(inUse, s.name)
			open = takesConnections
		}
	}
	detail := "the servers in use are " + cmp.Or(strings.Join(inUse, ", "), "none")
	answer := driver.Answer{State: driver.Pointed, Detail: detail}
	if len(inUse) != 1 || !open {
		return answer
	}
	if len(names) == 0 {
		answer.Site = inUse[0]
	}
	for site, name := range names {
		if name == inUse[0] {
			answer.Site = site
		}
	}
	return answer
}
