package docker

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
)

const reconnectDelay = time.Second

// Event says that a container changed, or that any may have.
type Event struct {
	// Resync is set when the stream has begun or ended. Events may have been missed, and the
	// other fields are empty.
	Resync      bool
	Action      string // the engine's word, such as start, die or destroy
	ContainerID string
}

// Watch reports changes in the state of containers that have all these labels, until ctx ends.
// It waits for an engine that is not there, and outlives the engine's restarts.
func (e *Engine) Watch(ctx context.Context, labels map[string]string, notify func(Event)) {
	filter := labelFilter(labels)
	filter.Add("type", string(events.ContainerEventType))
	for _, action := range []events.Action{
		events.ActionStart, events.ActionDie, events.ActionDestroy, events.ActionPause, events.ActionUnPause,
	} {
		filter.Add("event", string(action))
	}
	e.watch(ctx, filter, notify)
}

// WatchNetwork is Watch for containers that leave a network. The engine gives those events no labels.
func (e *Engine) WatchNetwork(ctx context.Context, name string, notify func()) {
	e.watch(ctx, filters.NewArgs(
		filters.Arg("type", string(events.NetworkEventType)),
		filters.Arg("network", name),
		filters.Arg("event", string(events.ActionDisconnect)),
	), func(Event) { notify() })
}

func (e *Engine) watch(ctx context.Context, filter filters.Args, notify func(Event)) {
	for {
		e.follow(ctx, filter, notify)
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectDelay):
		}
	}
}

// follow reads one stream to its end. It reports no errors: the caller's resync meets the same ones.
func (e *Engine) follow(ctx context.Context, filter filters.Args, notify func(Event)) {
	api, err := e.connect(ctx)
	if err != nil {
		return
	}
	// The engine answers before it subscribes. Since covers what happens between the two.
	messages, ended := api.Events(ctx, events.ListOptions{Filters: filter, Since: time.Now().Format(time.RFC3339Nano)})
	notify(Event{Resync: true})
	for {
		select {
		case message := <-messages:
			notify(Event{Action: string(message.Action), ContainerID: message.Actor.ID})
		case <-ended: // the pass that follows finds out what is wrong with the engine
			if ctx.Err() == nil {
				e.Close()
				notify(Event{Resync: true})
			}
			return
		}
	}
}
