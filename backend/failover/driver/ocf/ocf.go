// Package ocf runs a service through an unchanged OCF resource agent, as Pacemaker would.
package ocf

import (
	"cmp"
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
	agentField = driver.Field{
		Name: "agent", Help: "the agent with its provider, such as heartbeat:Dummy", Required: true,
		Check: driver.Matches(`(ocf::?)?\w[\w.-]*:\w[\w.-]*`, "must be a provider and an agent, such as heartbeat:Dummy"),
	}
	instanceField = driver.Field{
		Name: "instance_name", Help: "the name that the agent knows the service by, if not the controller's id",
		Check: driver.Matches(`\w[\w.-]*`, "must be letters, digits, dots, dashes and underscores"),
	}
	promotableField = driver.Field{
		Name: "promotable", Help: "false to start and stop the service, even though its agent can promote",
		Choices: driver.Flag,
	}
	ownFields = []driver.Field{driver.Node.Needed(), agentField, instanceField, promotableField}

	isParameter = driver.Matches(`[a-zA-Z][\w-]*`, "is not a parameter's name")
	isValue     = driver.Matches(`[^\x00]*`, "must be text")
	holdsSecret = regexp.MustCompile(`(?i)(passw(or)?d|_pass|pwd|secret|token|cookie|(api|secret)_?key)$`)

	secretMethod = driver.AuthMethod{
		Name: "secret", Secrets: []string{"value"}, SecretsFor: secretKeys,
		Config: []driver.Field{{
			Name: "parameter", Help: "the parameter that takes the secret; with several, the secret has a key for each",
			Required: true, Shape: driver.List, Check: isParameter,
		}},
	}
)

func secretKeys(config map[string]string) []string {
	if names := driver.Split(config["parameter"]); len(names) > 1 {
		return names
	}
	return []string{"value"}
}

// Config is what the type needs of its node.
type Config struct {
	// Root is the folder of `serve --ocf-root`, or "".
	Root string
	// Folder holds a mark for each service that is fenced.
	Folder string
}

// Type returns the controller type "ocf".
func Type(config Config) driver.Type {
	all := &services{config: config}
	return driver.Type{
		Name: "ocf", Help: "A service on a node's host, through an OCF resource agent in the node's --ocf-root.",
		Connection:  ownFields,
		Others:      checkParameter,
		OthersHelp:  "the agent's own parameters",
		AuthMethods: []driver.AuthMethod{driver.NoAuth, secretMethod},
		Offers: []driver.Offer{{
			Capability: driver.CapabilityFor("role", driver.RoleSwitchover),
			Help:       "Starts and stops the service, or promotes and demotes it if its agent can.",
		}, {
			Capability: driver.CapabilityFor("health", driver.RoleHealth),
			Help:       "Healthy while the agent's monitor finds the service running, and promoted if it can be.",
		}, {
			Capability: driver.FenceCapability("stop", driver.Application),
			Help:       "Stops the service. Its node must answer, so a site also needs a fence that another can call.",
		}, {
			Capability: driver.CapabilityFor("restart", driver.RoleRecovery),
			Help:       "Stops the service, and makes it active again.",
		}},
		// Only the agent knows which of its parameters tell two services apart.
		Locate: func(connection map[string]string, _ driver.Call) []driver.Location {
			_, name := splitAgent(connection[agentField.Name])
			return []driver.Location{{Family: "ocf", Node: connection[driver.Node.Name], Part: driver.PartOf(name)}}
		},
		ActsAtOnce: true,
		Open:       all.open,
	}
}

func checkParameter(name, value string) error {
	if holdsSecret.MatchString(name) {
		return errors.New("is a secret, and every viewer reads this; use the auth method secret")
	}
	return cmp.Or(isParameter(name), isValue(value))
}

// splitAgent also takes the spellings of Pacemaker's tools, ocf:heartbeat:Dummy and ocf::heartbeat:Dummy.
func splitAgent(text string) (provider, name string) {
	parts := strings.Split(":"+text, ":")
	return parts[len(parts)-2], parts[len(parts)-1]
}

func (all *services) open(settings driver.Settings) (driver.Driver, error) {
	if all.config.Root == "" {
		return nil, errors.New("this node runs no resource agents; start it with --ocf-root, such as /usr/lib/ocf")
	}
	root, err := filepath.Abs(all.config.Root)
	if err != nil {
		return nil, err
	}
	a := agent{
		root: root, instance: cmp.Or(settings.Connection[instanceField.Name], settings.Controller),
		promotable: settings.Connection[promotableField.Name], parameters: maps.Clone(settings.Connection),
	}
	a.provider, a.name = splitAgent(settings.Connection[agentField.Name])
	for _, field := range ownFields {
		delete(a.parameters, field.Name)
	}
	keys := secretKeys(settings.Auth)
	for i, name := range driver.Split(settings.Auth["parameter"]) {
		a.parameters[name] = settings.Secrets[keys[i]].Reveal()
	}
	return opened{all, a}, nil
}

// opened is the driver.
type opened struct {
	services *services
	agent    agent
}

func (o opened) Validate(ctx context.Context) (found driver.Validation, _ error) {
	s, err := o.services.prepare(ctx, o.agent)
	if err != nil {
		return found, err
	}
	// Only two of its answers are about the parameters. The others may be about what only the active site has,
	// such as a mounted disk.
	checked, err := s.run(ctx, "validate-all")
	switch {
	case err != nil:
		return found, err
	case checked.code == badArguments || checked.code == notConfigured:
		return found, checked
	case checked.code != success && checked.code != unimplemented:
		found.Warnings = append(found.Warnings, checked.Error())
	}
	return found, nil
}

// Resources lists the one service that the controller stands for.
func (o opened) Resources(ctx context.Context) ([]driver.Discovered, error) {
	s, err := o.services.prepare(ctx, o.agent)
	if err != nil {
		return nil, err
	}
	return []driver.Discovered{{ID: s.instance, Name: s.about.Summary}}, nil
}

func (o opened) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	s, err := o.services.prepare(ctx, o.agent)
	if err != nil {
		return driver.Answer{}, err
	}
	release, err := o.services.takeTurn(ctx, s.agent)
	if err != nil {
		return driver.Answer{}, fmt.Errorf("%s is still busy with an earlier call", s.name)
	}
	defer release()
	if call.Action == driver.Observe {
		return s.observe(ctx, call)
	}
	return driver.Answer{}, s.act(ctx, call)
}
