// Package docker fences, checks and restarts containers. It makes its few requests of the
// Engine API itself, since it must know of each failure whether the engine may still act.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

var (
	isName        = driver.Matches(`[a-zA-Z0-9][\w.-]*`, "must be a name that Docker takes")
	containerName = &driver.Field{Name: "resource", Help: "the container's name", Required: true, Check: isName}
	restartPolicy = driver.Field{
		Name: "restart_policy", Help: "the restart policy that an unfence sets",
		Default: "no", Choices: []string{"no", "always", "unless-stopped", "on-failure"},
	}
	networks = driver.Field{
		Name: "networks", Help: "the container's networks", Required: true, Shape: driver.List, Check: isName,
	}
	aliases = driver.Field{
		Name: "aliases", Help: "the names that an unfence gives it there", Shape: driver.List, Check: isName,
	}
)

// Type is the controller type "docker".
var Type = driver.Type{
	Name: "docker", Help: "A Docker engine.",
	Connection: []driver.Field{{
		Name: "url", Required: true, Check: checkURL,
		Help: "the engine's address, such as unix:///var/run/docker.sock or https://docker.example.com:2376",
	}, driver.CA, driver.Insecure, driver.Node},
	Check:       driver.SocketNeedsNode("url"),
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.MTLS},
	Offers: []driver.Offer{{
		Capability: driver.FenceCapability("power", driver.Compute),
		Help:       "Turns the container's restart policy off, and kills it.",
		Resource:   containerName,
		Params:     []driver.Field{restartPolicy},
	}, {
		Capability: driver.FenceCapability("network", driver.Network),
		Help:       "Takes the container off its networks. It is fenced once it is on none.",
		Resource:   containerName,
		Params:     []driver.Field{networks, aliases},
	}, {
		Capability: driver.CapabilityFor("health", driver.RoleHealth),
		Help:       "Healthy while the container runs, unless its own health check fails.",
		Resource:   containerName,
	}, {
		Capability: driver.CapabilityFor("restart", driver.RoleRecovery),
		Help:       "Restarts the container.",
		Resource:   containerName,
	}},
	Locate: func(connection map[string]string, binding driver.Call) []driver.Location {
		return []driver.Location{driver.At("docker", connection["url"], connection).Within(binding.Resource)}
	},
	ActsAtOnce: true,
	Open: func(settings driver.Settings) (driver.Driver, error) {
		client, err := web.New(settings.Connection["url"], settings)
		return engine{client}, err
	},
}

func checkURL(text string) error {
	socket, local := strings.CutPrefix(text, "unix://")
	if local && driver.IsPath(socket) == nil || web.CheckURL(text) == nil {
		return nil
	}
	return errors.New("must be unix:// and a socket's path, " +
		"or a URL with https:// or http:// in the place of Docker's tcp://")
}

type engine struct{ *web.Client }

type container struct {
	ID, Name string
	State    struct {
		Status          string
		Running, Paused bool
		Health          struct{ Status string }
	}
	HostConfig struct {
		NetworkMode   string
		AutoRemove    bool
		RestartPolicy struct{ Name string }
	}
	NetworkSettings struct{ Networks map[string]struct{} }
}

func (e engine) Validate(ctx context.Context) (driver.Validation, error) {
	var version struct{ APIVersion string }
	err := e.Get(ctx, "/version", &version)
	if err == nil && version.APIVersion == "" {
		err = fmt.Errorf("%s is not a Docker engine; check the address", e.Base)
	}
	return driver.Validation{}, err
}

func (e engine) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	var all []struct {
		Names []string
		Image string
	}
	err = e.Get(ctx, "/containers/json?all=1", &all)
	for _, c := range all {
		if len(c.Names) > 0 {
			found = append(found, driver.Discovered{ID: strings.TrimPrefix(c.Names[0], "/"), Name: c.Image})
		}
	}
	return found, err
}

func (e engine) inspect(ctx context.Context, name string) (c container, err error) {
	// The engine also takes the start of an id, so a missing "db" could be taken for another container.
	err = e.Get(ctx, "/containers/"+url.PathEscape(name)+"/json", &c)
	if err == nil && c.Name != "/"+name {
		err = fmt.Errorf("%s has no container named %s", e.Base, name)
	}
	return c, err
}

// post takes 304 for success: it means that the container was so already.
func (e engine) post(ctx context.Context, path string, body any) error {
	reply, err := e.Do(ctx, http.MethodPost, path, body)
	if err == nil && reply.Status/100 != 2 && reply.Status != http.StatusNotModified {
		err = reply.Failure()
	}
	return err
}

func (e engine) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	c, err := e.inspect(ctx, call.Resource)
	if err != nil {
		return driver.Answer{}, err
	}
	acts := call.Action == driver.Fence || call.Action == driver.Unfence
	switch {
	case call.Action == driver.Observe:
		return e.observe(ctx, c, call)
	case acts && call.Capability == "power":
		err = e.power(ctx, c, call)
	case acts && call.Capability == "network":
		err = e.network(ctx, c, call)
	case call.Action == driver.Recover:
		err = e.post(ctx, "/containers/"+c.ID+"/restart", nil)
	default:
		err = driver.Unsupported(call)
	}
	return driver.Answer{}, err
}

func (e engine) power(ctx context.Context, c container, call driver.Call) error {
	place := "/containers/" + c.ID
	if call.Action == driver.Fence {
		if c.HostConfig.AutoRemove {
			return errAutoRemove
		}
		return errors.Join(e.setPolicy(ctx, c, "no"), e.post(ctx, place+"/stop?t=0", nil))
	}
	start := "/start"
	if c.State.Paused {
		start = "/unpause"
	}
	// It starts even if it cannot have its policy: the site must serve.
	return errors.Join(e.setPolicy(ctx, c, call.Params.Text(restartPolicy)), e.post(ctx, place+start, nil))
}

func (c container) policy() string { return cmp.Or(c.HostConfig.RestartPolicy.Name, "no") }

// setPolicy asks only for a change, as not every engine can make one.
func (e engine) setPolicy(ctx context.Context, c container, policy string) error {
	if c.policy() == policy {
		return nil
	}
	return e.post(ctx, "/containers/"+c.ID+"/update", map[string]map[string]string{"RestartPolicy": {"Name": policy}})
}

func (e engine) network(ctx context.Context, c container, call driver.Call) (err error) {
	named := driver.Split(call.Params.Text(networks))
	for _, network := range named {
		_, joined := c.NetworkSettings.Networks[network]
		switch {
		case joined && call.Action == driver.Fence:
			body := map[string]any{"Container": c.ID, "Force": true}
			err = errors.Join(err, e.post(ctx, "/networks/"+network+"/disconnect", body))
		case !joined && call.Action == driver.Unfence:
			endpoint := map[string][]string{"Aliases": driver.Split(call.Params.Text(aliases))}
			body := map[string]any{"Container": c.ID, "EndpointConfig": endpoint}
			err = errors.Join(err, e.post(ctx, "/networks/"+network+"/connect", body))
		}
	}
	if call.Action == driver.Fence {
		err = errors.Join(err, c.isOnlyOn(named))
	}
	return err
}
