// Package fenceagent fences through the ClusterLabs agents, which know most power switches, hypervisors and clouds.
package fenceagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"holdfast/backend/failover/driver"
)

var (
	isOneLine = driver.Matches(`[^\x00-\x1f]*`, "must be one line")
	plugField = &driver.Field{
		Name: "resource", Help: "the plug or machine, if the device has several",
		Check: driver.Matches(`[^\x00-\x1f,-][^\x00-\x1f,]*`, "must name one plug"),
	}
	secretMethod = driver.AuthMethod{Name: "secret", Secrets: []string{"value"}, Config: []driver.Field{{
		Name: "parameter", Help: "the parameter that takes the secret, such as community",
		Required: true, Check: checkName,
	}}}
)

func offer(id string, class driver.Class, help string) driver.Offer {
	return driver.Offer{Capability: driver.FenceCapability(id, class), Help: help, Resource: plugField}
}

// Type is the controller type "fence-agent".
var Type = driver.Type{
	Name: "fence-agent",
	Help: "A ClusterLabs fence agent in the node's --fence-agents-dir. " +
		"Any other key of the connection is one of the agent's parameters.",
	Connection: []driver.Field{{
		Name: "agent", Help: "the agent's name, such as fence_ipmilan", Required: true,
		Check: driver.Matches(`fence_\w+`, "must be a name such as fence_ipmilan, not a path"),
	}, driver.Node},
	Others:      checkParameter,
	OthersHelp:  "the agent's own parameters",
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.Password, secretMethod},
	Offers: []driver.Offer{
		offer("power", driver.Compute, "For an agent that switches a machine off."),
		offer("port", driver.Network, "For an agent that shuts a switch's port."),
		offer("storage", driver.Resource, "For an agent that takes a machine's disks away."),
	},
	Locate: locate,
	Open:   open,
}

var (
	isParameter = driver.Matches(`[a-zA-Z][\w-]*`, "is not a parameter's name")
	// reserved are the parameters that choose the action or its target, that run or write something else,
	// or that make an agent say "off" without knowing.
	reserved = regexp.MustCompile(`^(action|option|plug|port|nodename|missing_as_off|debug|debug_file|logfile|` +
		`verbose.*|help|version|sudo|use_sudo|ssh_options|exec)$|_script$|[a-z]_path$`)
	holdsSecret = regexp.MustCompile(`passw|secret|token$|community|api_?key`)
	// onlyTiming are the parameters that cannot change which device an agent reaches.
	onlyTiming = regexp.MustCompile(`timeout|delay|wait|retry|sleep|^quiet$|separator$`)
	uuid       = regexp.MustCompile(`^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)
	number     = regexp.MustCompile(`^\d+$`)
)

// plain gives a parameter's name one spelling. An agent reads a dash as an underscore.
func plain(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

func checkName(name string) error {
	if reserved.MatchString(plain(name)) && name != "api_path" {
		return errors.New("cannot be set: Holdfast chooses the action, a binding's resource is the plug, " +
			"and an agent may run nothing else")
	}
	return isParameter(name)
}

func checkParameter(name, value string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if holdsSecret.MatchString(plain(name)) {
		return errors.New("is a secret, and every viewer reads this; use the auth method password or secret")
	}
	return isOneLine(value)
}

func locate(connection map[string]string, binding driver.Call) []driver.Location {
	// An agent with no address goes by its own host's devices and settings.
	location := driver.Location{Family: driver.PowerFamily, Address: connection["agent"], Local: true}
	if host := cmp.Or(connection["ip"], connection["ipaddr"]); host != "" {
		location = driver.At(driver.PowerFamily, driver.WithPort(host, connection["ipport"]), connection)
	} else if binding.Resource == "" {
		// With neither an address nor a plug, only the other parameters can say what the agent acts on.
		naming := maps.Clone(connection)
		maps.DeleteFunc(naming, func(name, _ string) bool { return onlyTiming.MatchString(plain(name)) })
		location.Address = fmt.Sprint(naming)
	}
	// Agents take a plug's number or its name, and a machine's name or its UUID.
	plug := driver.NormalName(binding.Resource)
	switch {
	case plug == "":
		return []driver.Location{location}
	case uuid.MatchString(plug):
		location.Naming, plug = "uuid", strings.ReplaceAll(plug, "-", "")
	case number.MatchString(plug):
		location.Naming = "number"
	default:
		location.Naming = "name"
	}
	return []driver.Location{location.Within(plug)}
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
		a.parameters["username"] = settings.Auth["username"]
		a.parameters["password"] = settings.Secrets["password"].Reveal()
	case secretMethod.Name:
		a.parameters[settings.Auth["parameter"]] = settings.Secrets["value"].Reveal()
	}
	return a, nil
}

func (a agent) Validate(ctx context.Context) (found driver.Validation, err error) {
	about, err := a.metadata(ctx)
	if err != nil {
		return found, err
	}
	if err := about.knows(a.parameters); err != nil {
		return found, err
	}
	if err := a.monitor(ctx, about); err != nil {
		return found, err
	}
	if !about.can("reboot") {
		found.Unfit = map[string]string{
			"power": a.name + " cannot switch a machine off; use the capability port or storage",
		}
	}
	return found, nil
}

// monitor has the agent try its device. An agent says the same of a wrong address as of a wrong password,
// so a probe runs beside it. That only explains a failure: a device may well ignore the probe.
func (a agent) monitor(ctx context.Context, about metadata) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probe := sync.OnceValues(func() (bool, error) { return about.probe(ctx, a.parameters) })
	go func() { _, _ = probe() }()
	result, err := a.run(ctx, "monitor", "")
	if err == nil && result.code == 0 {
		return nil
	}
	reached, errProbe := probe()
	switch {
	case errProbe != nil:
		return errProbe
	case err != nil:
		return err
	case reached:
		return driver.Denied("the device answers, but %v", result)
	}
	return result
}

func (a agent) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	switch call.Action {
	case driver.Observe:
		return a.observe(ctx, call.Resource)
	case driver.Fence:
		return driver.Answer{}, a.switchOff(ctx, call.Resource)
	case driver.Unfence:
		_, err := a.act(ctx, "on", call.Resource)
		return driver.Answer{}, err
	}
	return driver.Answer{}, driver.Unsupported(call)
}

func (a agent) observe(ctx context.Context, plug string) (driver.Answer, error) {
	result, err := a.run(ctx, "status", plug)
	switch {
	case err != nil:
		return driver.Answer{}, err
	case result.code == 0:
		a.memoryOf(plug).forget()
		return driver.Answer{State: driver.Unfenced, Detail: result.stdout}, nil
	case !result.saysOff():
		return driver.Answer{}, result
	}
	if err := a.checkPlug(ctx, plug); err != nil {
		return driver.Answer{}, err
	}
	return driver.Answer{State: driver.Fenced, Detail: result.stdout}, nil
}

func (a agent) switchOff(ctx context.Context, plug string) error {
	result, err := a.act(ctx, "off", plug)
	if err != nil {
		return err
	}
	if result.sawItGoOff() {
		a.memoryOf(plug).noteSwitchedOff()
		return nil
	}
	return a.checkPlug(ctx, plug)
}

func (a agent) act(ctx context.Context, action, plug string) (outcome, error) {
	result, err := a.run(ctx, action, plug)
	if err == nil && result.code != 0 { // it may have failed only in waiting for what it had asked for
		return result, fmt.Errorf("%w: %w", driver.ErrUnanswered, result)
	}
	return result, err
}
