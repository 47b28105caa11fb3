package fog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/wire"
)

// unserved are the Controller's commands that the node acknowledges, and does not carry out.
var unserved = []string{"reboot", "version", "prune", "tunnel", "diagnostics", "isImageSnapshot"}

// sync hears what the Controller wants before it tells the Controller what runs, so that neither overwrites the other.
func (r *round) sync(ctx context.Context) error {
	changes, err := r.agent.Changes(ctx)
	if err != nil {
		return err
	}
	if changes.Has("deleteNode") {
		_, err := r.unlink(ctx, "The Controller deleted it.", iofog.Agent.ConfirmDeletion)
		return cmp.Or(err, errUnlinked)
	}
	if changes.Has("microserviceList", "microserviceConfig") || r.link.Echo || r.mustRegister() {
		if err := r.list(ctx); err != nil {
			return err
		}
	}
	if err := r.followSessions(ctx, changes); err != nil {
		return err
	}
	if err := r.agent.Acknowledge(ctx, changes); err != nil {
		return err
	}
	for _, command := range unserved {
		if changes.Has(command) {
			r.logger.Warn("the Controller asked for something that Holdfast does not do", "command", command)
		}
	}
	if r.link.DeleteAsked {
		r.problems = append(r.problems,
			"the Controller asks to delete its own container, which is not done; "+
				"use holdfast deprovision, then holdfast controlplane delete")
	}
	if r.link.Order != (controlplane.Order{}) {
		return r.merge(ctx)
	}
	if r.mustRegister() {
		return r.register(ctx)
	}
	return nil
}

// list stores what it hears before anything acts on it: the Controller tells of a rebuild only once.
func (r *round) list(ctx context.Context) error {
	listed, err := r.agent.Microservices(ctx)
	if err != nil {
		return err
	}
	r.isListed = r.workload != nil && slices.ContainsFunc(listed, func(m iofog.Microservice) bool {
		return m.UUID == r.workload.ControllerUUID
	})
	return r.save(ctx, func(l *link) { l.hear(listed, r.workload) })
}

// hear takes in the Controller's list. The workload may be nil.
func (l *link) hear(listed []iofog.Microservice, w *controlplane.Workload) {
	l.Others = nil
	l.DeleteAsked = false
	for _, m := range listed {
		if w == nil || m.UUID != w.ControllerUUID {
			l.Others = append(l.Others, m)
		} else if l.Own.UUID == m.UUID && l.Own.RestoredAt == w.RestoredAt {
			// Else it is from before this provisioning or from a backup, and about to be overwritten.
			l.hearOwn(m, w.Generation)
		}
	}
	l.Echo = false
}

// hearOwn compares the row with what it was, and not with the manifest. After a
// patch the row is behind until it is registered again, and that is no order to go back.
func (l *link) hearOwn(m iofog.Microservice, generation int64) {
	order := l.Order
	l.DeleteAsked = m.Delete
	if m.Image != "" && m.Image != l.Own.Image {
		order.Image = m.Image
		l.Own.Image = m.Image
	}
	if m.Registry != 0 && m.Registry != l.Own.Registry {
		order.Registry = m.Registry
		l.Own.Registry = m.Registry
	}
	if m.Rebuild {
		order.Rebuild = order.Rebuild || l.SkippedRebuild && !l.Echo
		l.SkippedRebuild = true
	}
	if order != l.Order {
		order.UUID = m.UUID
		order.Generation = generation
		l.Order = order
	}
}

// merge keeps an order that may yet go through, such as one that waits for an update or for quorum.
func (r *round) merge(ctx context.Context) error {
	err := r.plane.Manifests.Merge(ctx, r.link.Order)
	switch {
	case fault.Is(err, fault.ApplyInProgress):
		return nil
	case err != nil:
		r.problems = append(r.problems, "the Controller's change to its own container waits: "+fault.Public(err).Message)
		return nil
	}
	return r.save(ctx, func(l *link) { l.Order = controlplane.Order{} })
}

func registrationKey(w *controlplane.Workload) string {
	return fmt.Sprint(w.ControllerUUID, " ", w.Generation, w.ActiveGeneration, w.APIPort, w.ConsolePort)
}

func (r *round) mustRegister() bool {
	w := r.workload
	return w != nil && !w.Busy && w.RuntimeState == wire.RuntimeRunning && r.link.RegisteredAs != registrationKey(w)
}

func (r *round) register(ctx context.Context) error {
	w := r.workload
	if err := r.save(ctx, func(l *link) { l.Echo = true }); err != nil {
		return err
	}
	register := r.agent.Register
	if r.isListed {
		register = r.agent.RegisterAgain
	}
	err := register(ctx, registrationOf(w))
	if problem := whyNotRegistered(err, w); problem != "" {
		r.problems = append(r.problems, problem)
		return r.save(ctx, func(l *link) { l.Echo = false })
	}
	if err == nil {
		err = r.save(ctx, func(l *link) {
			l.Own = ownRow{w.ControllerUUID, w.ActiveImage, w.Registry, w.RestoredAt}
			l.RegisteredAs = registrationKey(w)
		})
	}
	if err != nil {
		return err
	}
	r.loop.Wake(reportTask)
	return r.list(ctx)
}

// whyNotRegistered explains the Controller's refusals. For anything else it returns "".
func whyNotRegistered(err error, w *controlplane.Workload) string {
	const prefix = "the Controller's container is not registered with it: "
	failure, answered := errors.AsType[*iofog.Error](err)
	switch {
	case !answered:
		return ""
	case failure.Status == http.StatusForbidden:
		return prefix + "this fog is no system fog; run holdfast deprovision, then holdfast controlplane provision"
	case failure.Status == http.StatusNotFound && failure.Foreign:
		return prefix + "that needs Controller 3.8 or later"
	case failure.Status == http.StatusNotFound:
		return fmt.Sprintf(prefix+"the Controller has no registry %d; add the registry there, and give it the same id here",
			w.Registry)
	case failure.Status == http.StatusBadRequest:
		return prefix + "it refuses the description, and its log says why"
	}
	return ""
}

func registrationOf(w *controlplane.Workload) iofog.Registration {
	c := w.Container
	r := iofog.Registration{
		UUID:         w.ControllerUUID,
		Image:        w.ActiveImage,
		Registry:     w.Registry,
		Capabilities: c.Capabilities,
	}
	for _, port := range c.Ports {
		r.Ports = append(r.Ports, iofog.Port{Internal: port.Container, External: port.Host, Protocol: "tcp"})
	}
	for _, mount := range c.Mounts {
		volume := iofog.VolumeMapping{
			Host:       filepath.Base(mount.Source),
			Container:  mount.Target,
			AccessMode: "rw",
			Type:       "volume",
		}
		if mount.ReadOnly { // the folder at tls.path
			volume.Host = mount.Source
			volume.AccessMode = "ro"
			volume.Type = "bind"
		}
		r.Volumes = append(r.Volumes, volume)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		r.Environment = append(r.Environment, iofog.Variable{Key: name, Value: c.Env[name]})
	}
	return r
}
