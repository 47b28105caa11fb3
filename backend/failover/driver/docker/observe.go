package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

func (e engine) observe(ctx context.Context, c container, call driver.Call) (driver.Answer, error) {
	switch call.Capability {
	case "health":
		return c.observeHealth(), nil
	case "network":
		return e.observeNetwork(ctx, c, driver.Split(call.Params.Text(networks)))
	}
	return e.observePower(ctx, c, call.Params.Text(restartPolicy))
}

func (c container) observeHealth() driver.Answer {
	detail, check := "the container is "+c.State.Status, c.State.Health.Status
	if check != "" {
		detail += ", and " + check
	}
	return driver.Either(c.State.Status == "running" && check != "unhealthy", driver.Healthy, driver.Unhealthy, detail)
}

func (e engine) observeNetwork(ctx context.Context, c container, named []string) (driver.Answer, error) {
	if mode := c.HostConfig.NetworkMode; mode == "host" || strings.HasPrefix(mode, "container:") {
		return driver.Answer{State: driver.Unknown, Detail: "the container has no network of its own"}, nil
	}
	count := len(c.NetworkSettings.Networks)
	detail := fmt.Sprintf("the container is on %d networks", count)
	if count > 0 {
		return driver.Answer{State: driver.Unfenced, Detail: detail}.Despite(c.isOnlyOn(named)), nil
	}
	var missing error
	for _, network := range named {
		missing = errors.Join(missing, e.Get(ctx, "/networks/"+network, &struct{}{}))
	}
	return driver.Answer{State: driver.Fenced, Detail: detail}.Despite(missing), nil
}

func (c container) isOnlyOn(named []string) error {
	for _, network := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		if !slices.Contains(named, network) {
			return fmt.Errorf("the container is also on the network %s, which params.networks does not list", network)
		}
	}
	return nil
}

var errAutoRemove = errors.New("the container was run with --rm, so a fence would delete it, " +
	"and could be neither verified nor lifted; run it without --rm")

// statusesAtRest are those of Docker and of Podman in which a container has no process.
var statusesAtRest = []string{"exited", "created", "dead", "stopped", "configured", "initialized"}

func (e engine) observePower(ctx context.Context, c container, unfencedPolicy string) (driver.Answer, error) {
	answer := driver.Answer{State: driver.Fenced, Detail: "the container is " + c.State.Status}
	switch {
	case c.State.Running || !slices.Contains(statusesAtRest, c.State.Status): // paused and restarting included
		answer.State = driver.Unfenced
	case c.policy() != "no":
		answer.State = driver.Unknown
		answer.Detail += ", but its restart policy, " + c.policy() + ", may start it"
		return answer, nil
	}
	switch {
	case c.HostConfig.AutoRemove && answer.State == driver.Unfenced:
		return answer.Despite(errAutoRemove), nil
	case c.policy() != "no" || unfencedPolicy != "no":
		return answer.Despite(e.canSetPolicies(ctx)), nil
	}
	return answer, nil
}

// canSetPolicies tries the route on a name that no container can have. An engine with the route says that it has none.
func (e engine) canSetPolicies(ctx context.Context) error {
	reply, err := e.Do(ctx, http.MethodPost, "/containers/-/update", struct{}{})
	if err != nil {
		return err
	}
	if strings.Contains(strings.ToLower(string(reply.Body)), "no such container") {
		return nil
	}
	return fmt.Errorf("%s cannot change a restart policy; run the container with none, and set no restart_policy", e.Base)
}
