// Package haproxy sends a backend's traffic to the owner, through HAProxy's runtime API.
package haproxy

import (
	"context"
	"errors"
	"fmt"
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
	Name: "haproxy", Help: "An HAProxy, through its master socket or a stats socket, with the level admin.",
	Connection: []driver.Field{
		{
			Name: "address", Help: "the socket, as unix:///run/haproxy-master.sock or as a host and port",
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
	Forgets:    true,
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
	now, err := p.find(ctx)
	if err != nil {
		return driver.Validation{}, err
	}
	level, err := now.ask(ctx, "show cli level")
	switch {
	case err != nil:
		return driver.Validation{}, err
	case level == "operator", level == "user":
		return driver.Validation{}, driver.Denied("the socket %s has the level %s, and needs admin", p.address, level)
	case level != "admin":
		return driver.Validation{}, fmt.Errorf("%s is not HAProxy's socket; check the address", p.address)
	}
	_, err = now.oldProcesses(ctx)
	if errors.Is(err, errOutOfSight) {
		return driver.Validation{Unfit: map[string]string{"shield": err.Error()}}, nil
	}
	return driver.Validation{}, err
}

func (p proxy) Resources(ctx context.Context) (found []driver.Discovered, _ error) {
	now, err := p.find(ctx)
	if err != nil {
		return nil, err
	}
	all, err := now.statistics(ctx, everyBackend)
	for i, s := range all {
		if i == 0 || s.backend != all[i-1].backend {
			found = append(found, driver.Discovered{ID: s.backend, Name: "backend"})
		}
		found = append(found, driver.Discovered{ID: s.String(), Name: "server"})
	}
	return found, err
}

func (p proxy) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	now, err := p.find(ctx)
	if err != nil {
		return driver.Answer{}, err
	}
	name, serverName, _ := strings.Cut(call.Resource, "/")
	all, err := now.servers(ctx, name)
	if err != nil {
		return driver.Answer{}, err
	}
	b := backend{process: now, name: name, servers: all}
	if call.Capability == "shield" {
		return b.callShield(ctx, serverName, call)
	}
	return b.callService(ctx, call)
}
