package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
)

// State is the engine's word for what a container is doing.
type State string

// The states that callers tell apart. The engine also knows restarting and dead.
const (
	Created  State = "created"
	Running  State = "running"
	Paused   State = "paused"
	Exited   State = "exited"
	Removing State = "removing"
)

// Container is what the engine knows of a container.
type Container struct {
	ID         string
	Name       string
	Image      string
	ImageID    string
	Address    string // on its network, while it runs
	Networks   []string
	Labels     map[string]string
	State      State
	ExitCode   int
	OOMKilled  bool
	StartedAt  time.Time // zero if it never ran
	FinishedAt time.Time // zero if it never ended
}

// Create creates a container from an image that the engine holds, and returns its id.
func (e *Engine) Create(ctx context.Context, spec Spec) (id string, err error) {
	err = e.call(ctx, "creating the container", func(ctx context.Context, api *client.Client) error {
		host := spec.hostConfig()
		host.LogConfig, err = e.boundedLog(ctx, api)
		if err != nil {
			return err
		}
		created, err := api.ContainerCreate(ctx, spec.config(), host, spec.networkConfig(), nil, spec.Name)
		id = created.ID
		return err
	})
	if err != nil && strings.Contains(err.Error(), "bind source path does not exist") {
		err = fmt.Errorf("%w; the engine must see the node's folders at the same path as the node does", err)
	}
	return id, err
}

// Start starts a container. It returns a *PortTakenError if one of its host ports is in use.
func (e *Engine) Start(ctx context.Context, id string) error {
	err := e.call(ctx, "starting the container", func(ctx context.Context, api *client.Client) error {
		return api.ContainerStart(ctx, id, container.StartOptions{})
	})
	if err != nil {
		if port, ok := takenPort(err.Error()); ok {
			return &PortTakenError{Port: port}
		}
	}
	return err
}

// Stop asks a container to end, and kills it after grace. A container that is gone counts as stopped.
func (e *Engine) Stop(ctx context.Context, id string, grace time.Duration) error {
	return ignoreNotFound(e.call(ctx, "stopping the container", func(ctx context.Context, api *client.Client) error {
		return api.ContainerStop(ctx, id, container.StopOptions{Timeout: new(int(grace.Seconds()))})
	}))
}

// Remove kills and removes a container, and returns once it is gone, whoever removed it.
func (e *Engine) Remove(ctx context.Context, id string) error {
	return ignoreNotFound(e.call(ctx, "removing the container", func(ctx context.Context, api *client.Client) error {
		for {
			// A conflict means that another removal is under way. The engine's wait call can miss
			// the end of that one, so ask again.
			err := api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
			if !cerrdefs.IsConflict(err) {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
	}))
}

// Inspect returns the container with that id or name, or ErrNotFound.
func (e *Engine) Inspect(ctx context.Context, id string) (found Container, err error) {
	err = e.call(ctx, "inspecting the container", func(ctx context.Context, api *client.Client) error {
		answer, err := api.ContainerInspect(ctx, id)
		if err != nil {
			return err
		}
		if answer.ContainerJSONBase == nil || answer.State == nil || answer.Config == nil {
			return errors.New("the engine's answer is incomplete")
		}
		found = Container{
			ID:         answer.ID,
			Name:       strings.TrimPrefix(answer.Name, "/"),
			Image:      answer.Config.Image,
			ImageID:    answer.Image,
			Address:    addressOf(answer.NetworkSettings),
			Networks:   networksOf(answer.NetworkSettings),
			Labels:     answer.Config.Labels,
			State:      State(answer.State.Status),
			ExitCode:   answer.State.ExitCode,
			OOMKilled:  answer.State.OOMKilled,
			StartedAt:  timeOrZero(answer.State.StartedAt),
			FinishedAt: timeOrZero(answer.State.FinishedAt),
		}
		return nil
	})
	return found, err
}

// Find returns every container, running or not, that has all these labels, newest first.
func (e *Engine) Find(ctx context.Context, labels map[string]string) ([]Container, error) {
	var listed []container.Summary
	err := e.call(ctx, "listing containers", func(ctx context.Context, api *client.Client) (err error) {
		listed, err = api.ContainerList(ctx, container.ListOptions{All: true, Filters: labelFilter(labels)})
		return err
	})
	if err != nil {
		return nil, err
	}
	var found []Container
	for _, summary := range listed {
		one, err := e.Inspect(ctx, summary.ID)
		switch {
		case err == nil:
			found = append(found, one)
		case !errors.Is(err, ErrNotFound): // else it was removed since the list
			return nil, err
		}
	}
	return found, nil
}

// Describe returns all that the engine knows of a container, as its own JSON. That includes the environment.
func (e *Engine) Describe(ctx context.Context, id string) (description []byte, err error) {
	err = e.call(ctx, "inspecting the container", func(ctx context.Context, api *client.Client) (err error) {
		_, description, err = api.ContainerInspectWithRaw(ctx, id, false)
		return err
	})
	return description, err
}

func addressOf(settings *container.NetworkSettings) string {
	if settings != nil {
		for _, endpoint := range settings.Networks {
			return endpoint.IPAddress
		}
	}
	return ""
}

func networksOf(settings *container.NetworkSettings) []string {
	if settings == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(settings.Networks))
}

func labelFilter(labels map[string]string) filters.Args {
	filter := filters.NewArgs()
	for name, value := range labels {
		filter.Add("label", name+"="+value)
	}
	return filter
}

func timeOrZero(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return time.Time{}
	}
	return parsed
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
