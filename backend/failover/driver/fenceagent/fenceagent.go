// Package fenceagent fences through the ClusterLabs agents, which know most power switches, hypervisors and clouds.
package fenceagent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"holdfast/backend/failover/driver"
)

var (
	isOneLine = driver.Matches(`[^\x00-\x1f]*`, "must be one line")
	plug      = &driver.Field{Name: "resource", Help: "the plug or machine, if the device has several", Check: driver.Matches(`[^\x00-\x1f,-][^\x00-\x1f,]*`, "must name one plug")}
)

func offer(id string, class driver.Class, help string) driver.Offer {
	return driver.Offer{Capability: driver.Capability{ID: id, Roles: []driver.Role{driver.RoleFence}, Class: class}, Help: help, Resource: plug}
}

// Type is the controller type "fence-agent".
var Type = driver.Type{
	Name: "fence-agent", Help: "A ClusterLabs fence agent in the node's --fence-agents-dir. Any other key of the connection is one of the agent's parameters.",
	Connection: []driver.Field{
		{Name: "agent", Help: "the agent's name, such as fence_ipmilan", Required: true, Check: driver.Matches(`fence_\w+`, "must be a name such as fence_ipmilan, not a path")},
		driver.Node,
	},
	Others: checkParameter,
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.Password, {Name: "secret", Secrets: []string{"value"}, Config: []driver.Field{
		{Name: "parameter", Help: "the parameter that takes the secret, such as community", Required: true, Check: checkName},
	}}},
	Offers: []driver.Offer{
		offer("power", driver.Compute, "For an agent that switches a machine off."),
		offer("port", driver.Network, "For an agent that shuts a switch's port."),
		offer("storage", driver.Resource, "For an agent that takes a machine's disks away."),
	},
	Open: open,
}

var (
	isParameter = driver.Matches(`[a-z][a-z0-9_]*`, "is not a parameter's name")
	// reserved are the parameters that choose the action or its target, that run or write something else, or that make an agent say "off" without knowing.
	reserved = regexp.MustCompile(`^(action|option|plug|port|nodename|missing_as_off|debug|debug_file|logfile|verbose.*|help|version|sudo|use_sudo|ssh_options|exec)$|_script$|[a-z]_path$`)
	secretly = regexp.MustCompile(`passw|secret|token$|community|api_?key`)
)

func checkName(name string) error {
	if reserved.MatchString(name) && name != "api_path" {
		return errors.New("cannot be set: Holdfast chooses the action, a binding's resource is the plug, and an agent may run nothing else")
	}
	return isParameter(name)
}

func checkParameter(name, value string) error {
	if err := checkName(name); err != nil {
		return err
	} else if secretly.MatchString(name) {
		return errors.New("is a secret, and every viewer reads this; use the auth method password or secret")
	}
	return isOneLine(value)
}

type agent struct {
	name, program string
	parameters    map[string]string
}

func open(settings driver.Settings) (driver.Driver, error) {
	if settings.Host.FenceAgents == "" {
		return nil, errors.New("this node runs no fence agents; start it with --fence-agents-dir, such as /usr/sbin")
	}
	a := agent{name: settings.Connection["agent"], parameters: maps.Clone(settings.Connection)}
	a.program = filepath.Join(settings.Host.FenceAgents, a.name)
	delete(a.parameters, "agent")
	delete(a.parameters, driver.Node.Name)
	switch settings.AuthMethod {
	case driver.Password.Name:
		a.parameters["username"], a.parameters["password"] = settings.Auth["username"], settings.Secrets["password"].Reveal()
	case "secret":
		a.parameters[settings.Auth["parameter"]] = settings.Secrets["value"].Reveal()
	}
	return a, nil
}

func (a agent) Validate(ctx context.Context) (found driver.Validation, err error) {
	about, err := a.metadata(ctx)
	if err == nil {
		err = about.knows(a.parameters)
	}
	if err != nil {
		return found, err
	}
	// An agent says the same of a wrong address as of a wrong password, and takes long to say it.
	reached, err := about.probe(ctx, a.parameters)
	if err != nil {
		return found, err
	}
	result, err := a.run(ctx, "monitor", "")
	if err == nil && result.code != 0 && reached {
		err = driver.Denied("the device answers, but %v", result)
	} else if err == nil && result.code != 0 {
		err = result
	}
	if !about.can("reboot") {
		found.Unfit = map[string]string{"power": a.name + " cannot switch a machine off; use the capability port or storage"}
	}
	return found, err
}

func (a agent) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	if about, err := a.metadata(ctx); err != nil {
		return nil, err
	} else if !about.can("list") {
		return nil, driver.ErrNoDiscovery
	}
	result, err := a.run(ctx, "list", "")
	if err != nil {
		return nil, err
	} else if result.code != 0 {
		return nil, result
	}
	for line := range strings.Lines(result.stdout) {
		if id, name, listed := strings.Cut(strings.TrimSpace(line), ","); listed {
			found = append(found, driver.Discovered{ID: id, Name: name})
		}
	}
	return found, nil
}

var actions = map[driver.Action]string{driver.Observe: "status", driver.Fence: "off", driver.Unfence: "on"}

func (a agent) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	if actions[call.Action] == "" {
		return driver.Answer{}, driver.Unsupported(call)
	}
	switch result, err := a.run(ctx, actions[call.Action], call.Resource); {
	case err != nil:
		return driver.Answer{}, err
	case call.Action == driver.Observe && (result.code == 0 || result.saysOff()):
		return driver.Either(result.saysOff(), driver.Fenced, driver.Unfenced, result.stdout), nil
	case call.Action == driver.Observe:
		return driver.Answer{}, result
	case result.code != 0: // it may have failed only in waiting for what it had asked for
		return driver.Answer{}, fmt.Errorf("%w: %w", driver.ErrUnanswered, result)
	}
	return driver.Answer{}, nil
}
