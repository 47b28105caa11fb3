package fog

import (
	"context"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
)

// managed is Edgelet's word for a microservice that the Controller has assigned to the fog.
const managed = "managed"

var sources = []string{"all", deployment.Source, managed, "local"}

// Microservices lists the microservices of one source. No source means all.
func (s *Service) Microservices(ctx context.Context, source string) ([]*wire.Microservice, error) {
	if err := identity.Require(ctx, identity.Viewer, "list microservices"); err != nil {
		return nil, err
	}
	if source != "" && !slices.Contains(sources, source) {
		return nil, fault.New(fault.InvalidArgument, "source must be one of %s", strings.Join(sources, ", "))
	}
	all := []*wire.Microservice{}
	plane, err := s.plane.Get(ctx, s.node)
	switch {
	case err == nil:
		all = append(all, &wire.Microservice{
			UUID: plane.ControllerUUID, Name: plane.Name, Application: plane.Namespace, Source: plane.Source, Type: plane.Type,
			State: string(plane.RuntimeState), StatusText: plane.LastError, ContainerID: plane.ContainerID, Image: plane.Image,
		})
	case !fault.Is(err, fault.NotFound):
		return nil, err
	}
	r, err := load(ctx, s.store)
	if r.Link != nil {
		for _, m := range r.Link.Others {
			all = append(all, &wire.Microservice{
				UUID: m.UUID, Name: m.Name, Application: m.Application, Source: managed, Type: managed,
				State: "not_run", StatusText: notRunHere, Image: m.Image,
			})
		}
	}
	return slices.DeleteFunc(all, func(m *wire.Microservice) bool {
		return source != "" && source != "all" && m.Source != source
	}), err
}

// find takes a UUID, or application.name.
func (s *Service) find(ctx context.Context, id string) (*wire.Microservice, error) {
	all, err := s.Microservices(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		if id == m.UUID || id == m.Application+"."+m.Name {
			return m, nil
		}
	}
	return nil, fault.New(fault.NotFound,
		"there is no microservice %q; give a UUID or application.name, as holdfast ms ls lists them", id)
}

// findOwn is find for the one microservice that has a container.
func (s *Service) findOwn(ctx context.Context, id string) (*wire.Microservice, error) {
	m, err := s.find(ctx, id)
	if err == nil && m.Source == managed {
		return nil, fault.New(fault.NotFound, "%s has no container: %s", id, notRunHere)
	}
	return m, err
}

// Inspect returns one microservice, with what the engine knows of its container.
func (s *Service) Inspect(ctx context.Context, id string) (*wire.Microservice, error) {
	if err := identity.Require(ctx, identity.Viewer, "inspect a microservice"); err != nil {
		return nil, err
	}
	m, err := s.find(ctx, id)
	if err != nil || m.ContainerID == "" {
		return m, err
	}
	description, err := s.plane.Container.Inspect(ctx)
	if fault.Is(err, fault.NotFound) || fault.Is(err, fault.Unavailable) { // the state says why
		return m, nil
	}
	m.Raw = &wire.MicroserviceDetails{EngineInspect: description}
	return m, err
}

// Logs returns lines of a microservice's log. Only the Controller has one.
func (s *Service) Logs(ctx context.Context, id string, query docker.LogQuery) (*wire.MicroserviceLog, error) {
	if err := identity.Require(ctx, identity.Viewer, "read a microservice's log"); err != nil {
		return nil, err
	}
	m, err := s.findOwn(ctx, id)
	if err != nil {
		return nil, err
	}
	lines, err := s.plane.Container.LogLines(ctx, s.node, query)
	return &wire.MicroserviceLog{MicroserviceUUID: m.UUID, Entries: lines}, err
}

// FollowLog returns the function that passes on a microservice's log as it is written, until its container stops.
func (s *Service) FollowLog(
	ctx context.Context, id string, query docker.LogQuery,
) (func(context.Context, func(wire.LogLine) error) error, error) {
	if err := identity.Require(ctx, identity.Viewer, "read a microservice's log"); err != nil {
		return nil, err
	}
	query.Follow = true
	_, err := s.findOwn(ctx, id)
	return func(ctx context.Context, each func(wire.LogLine) error) error {
		return s.plane.Container.Logs(ctx, query, each)
	}, err
}

// RefuseVerb answers Edgelet's start, stop, restart, kill and rm. No microservice
// here takes them: the Controller's life is the ControlPlane's, and no other one runs.
func (s *Service) RefuseVerb(ctx context.Context, id, verb string) error {
	if err := identity.RequireOn(ctx, verb+" a microservice", identity.ControlPlane); err != nil {
		return err
	}
	m, err := s.find(ctx, id)
	switch {
	case err != nil:
		return err
	case m.Source == managed:
		return fault.New(fault.Conflict, "%s has no container: %s", id, notRunHere)
	case verb == "rm":
		return fault.New(fault.Forbidden, "%s is the Controller; remove it with holdfast controlplane delete", id)
	default:
		return fault.New(fault.Forbidden,
			"%s is the Controller, which the node keeps running; use holdfast controlplane restart, or apply a changed manifest",
			id)
	}
}
