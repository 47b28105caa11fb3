package fog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/wire"
)

// round is one pass over a task.
type round struct {
	*Service
	agent    iofog.Agent
	link     link
	workload *controlplane.Workload // nil if the node has no ControlPlane
	// isListed is set if the Controller's last list had a row for its own container.
	isListed bool
	// problems are what a user should know of, other than a failed call.
	problems []string
}

// doTask keeps its pace whatever the Controller answers. No answer ever deprovisions
// the node: a Controller that is restarting refuses good tokens.
func (s *Service) doTask(ctx context.Context, task string) (reconcile.Result, error) {
	stored, err := load(ctx, s.store)
	if err != nil || stored.Link == nil {
		return reconcile.Done, err
	}
	r := &round{Service: s, link: *stored.Link}
	r.workload, err = s.plane.Container.Workload(ctx)
	if err != nil {
		return reconcile.Done, err
	}
	r.agent = clientFor(stored.Settings, stored.Settings.ControllerURL, r.workload).As(r.link.Identity)

	seconds := stored.Settings.StatusFrequencySeconds
	if task == syncTask {
		seconds = stored.Settings.ChangeFrequencySeconds
		err = r.sync(ctx)
	} else {
		err = r.agent.Report(ctx, r.statuses())
	}
	if ctx.Err() != nil || errors.Is(err, errUnlinked) {
		return reconcile.Done, ctx.Err()
	}
	s.noteContact(task, r.problems, err)
	return reconcile.After(time.Duration(seconds) * time.Second), nil
}

var errUnlinked = errors.New("the node was deprovisioned meanwhile")

// save edits the stored link, unless it is no longer the one that the round began with.
func (r *round) save(ctx context.Context, edit func(*link)) error {
	current := false
	_, err := r.change(ctx, func(stored *record) {
		current = stored.Link != nil && stored.Link.Identity.PrivateKey.Reveal() == r.link.Identity.PrivateKey.Reveal()
		if current {
			edit(stored.Link)
			r.link = *stored.Link
		}
	})
	if err == nil && !current {
		return errUnlinked
	}
	return err
}

const notRunHere = "Holdfast runs the Controller alone, and no other microservice"

func (r *round) statuses() (statuses []iofog.MicroserviceStatus) {
	w := r.workload
	if w != nil && w.ControllerUUID == r.link.Own.UUID {
		statuses = append(statuses, iofog.MicroserviceStatus{
			ID: w.ControllerUUID, Status: strings.ToUpper(string(w.RuntimeState)), ContainerID: w.ContainerID,
			StartTime: max(w.StartedAt.UnixMilli(), 0), ErrorMessage: w.LastError,
		})
	}
	for _, other := range r.link.Others {
		statuses = append(statuses, iofog.MicroserviceStatus{ID: other.UUID, Status: "UNKNOWN", ErrorMessage: notRunHere})
	}
	return statuses
}

// contact is how a task last went. It stays in memory.
type contact struct {
	connection wire.FogConnection
	problems   []string
	lastGood   time.Time
}

func (s *Service) noteContact(task string, problems []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.contacts[task]
	after := contact{wire.FogConnected, problems, time.Now().UTC()}
	if err != nil {
		after = contact{wire.FogFaulty, append(problems, err.Error()), before.lastGood}
		if failure, ok := errors.AsType[*iofog.Error](err); ok {
			after.connection = failure.Connection
		}
	}
	if after.connection == wire.FogRefused {
		after.problems[len(problems)] = "the Controller refuses this node's key; " +
			"if that lasts, run holdfast deprovision and provision again"
	}
	s.contacts[task] = after
	if before.connection == after.connection && slices.Equal(before.problems, after.problems) {
		return
	}
	s.events.Publish(Event{})
	if len(after.problems) > 0 {
		s.logger.Warn("the agent has a problem", "connection", after.connection, "problem",
			strings.Join(after.problems, "; "))
	}
}

func (c contact) addTo(status *wire.FogStatus) {
	if c.connection != "" && (status.Connection == "" || status.Connection == wire.FogConnected) {
		status.Connection = c.connection
	}
	if !c.lastGood.IsZero() && (status.LastContact == nil || c.lastGood.After(*status.LastContact)) {
		status.LastContact = &c.lastGood
	}
	for _, problem := range c.problems {
		if !slices.Contains(status.Problems, problem) {
			status.Problems = append(status.Problems, problem)
		}
	}
}
