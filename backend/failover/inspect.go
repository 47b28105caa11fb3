package failover

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
)

// Finding is the result of one check of a controller, from one node.
type Finding struct {
	Node string `json:"node"`
	driver.Finding
}

type inspection struct {
	Controller *ControllerConfig
	Probes     []driver.Call
}

const (
	inspectionTimeout = 50 * time.Second
	mostProbes        = 20
)

// Check runs the read-only part of the conformance suite on a controller, from every node that may call it.
// It observes the bindings that use the controller, or else the named resource, or else what discovery lists.
func (s *Service) Check(ctx context.Context, id, resource string) ([]*Finding, error) {
	if err := identity.Require(ctx, identity.Operator, "check a controller"); err != nil {
		return nil, err
	}
	controller, err := s.Controller(ctx, id)
	if err != nil {
		return nil, err
	}
	config, err := s.callable(ctx, id)
	if err != nil {
		return nil, fault.New(fault.Refused, "%v", err)
	}
	probes, err := s.probesOf(ctx, controller, resource)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout+relaySlack)
	defer cancel()
	nodes := slices.DeleteFunc(s.cluster.Voters(ctx), func(voter cluster.Voter) bool { return !config.callableBy(voter.Name, voter.Site) })
	if len(nodes) == 0 {
		return nil, fault.New(fault.Unavailable, "%s", s.whyNoCaller(ctx, config))
	}
	found := make([][]*Finding, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			theirs, err := cluster.Ask[[]driver.Finding](ctx, s.cluster, node.Name, "inspect-controller", inspection{config, probes})
			if err != nil {
				theirs = []driver.Finding{{Check: "answers", Result: driver.Failed, Detail: err.Error()}}
			}
			for _, finding := range theirs {
				found[i] = append(found[i], &Finding{node.Name, finding})
			}
		})
	}
	asking.Wait()
	return slices.Concat(found...), nil
}

func (s *Service) probesOf(ctx context.Context, c *ControllerView, resource string) (probes []driver.Call, err error) {
	view := s.newView(ctx, nil)
	for _, id := range c.Plans {
		if p := view.plan(id); p != nil && resource == "" {
			for _, b := range p.row.Resolved.Bindings() {
				if b.Controller == c.ID && b.Role != driver.RoleRecovery {
					probes = append(probes, driver.Call{
						Capability: b.Capability, Resource: b.Resource, Params: b.Params, Role: b.Role, Plan: id, Site: cmp.Or(b.Site, p.Status.Owner),
						Owner: p.Status.Owner, Epoch: p.Status.Epoch, TimeoutSeconds: p.Plan.Fencing.VerifyTimeout.Seconds(),
					})
				}
			}
		}
	}
	if len(probes) == 0 {
		probes, err = s.guessProbes(ctx, c, resource)
	}
	return probes[:min(len(probes), mostProbes)], cmp.Or(err, view.err)
}

// guessProbes pairs each enabled capability with the resources that it takes.
func (s *Service) guessProbes(ctx context.Context, c *ControllerView, named string) (probes []driver.Call, err error) {
	resources := []string{named}
	if named == "" {
		listed, _ := s.Resources(ctx, c.ID) // the check itself reports a failure
		for _, found := range listed {
			resources = append(resources, found.ID)
		}
		resources = resources[min(len(listed), 1):]
	}
	for _, enabled := range c.Config.Capabilities {
		capability, _ := c.Manifest.Capability(enabled.ID)
		offer, builtIn := s.types[c.Config.Type].Offer(enabled.ID)
		for _, resource := range resources {
			fits := !builtIn && resource != "" || builtIn && offer.ResourceProblem(resource) == nil
			for _, role := range capability.Roles {
				if fits && role != driver.RoleRecovery {
					probes = append(probes, driver.Call{Capability: enabled.ID, Resource: resource, Params: enabled.Config, Role: role, Site: c.Config.Site, TimeoutSeconds: 5})
				}
			}
		}
	}
	if len(probes) == 0 && named != "" {
		return nil, fault.New(fault.InvalidArgument, "no capability of controller %s takes that resource", c.ID)
	}
	return probes, nil
}

func (s *Service) inspectHere(ctx context.Context, _ string, asked inspection) ([]driver.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	controller, err := s.open(ctx, asked.Controller, "", credential.Fresh)
	if err != nil {
		return []driver.Finding{{Check: "answers", Result: driver.Failed, Detail: err.Error()}}, nil
	}
	return driver.Inspect(ctx, perCapability{controller, s, asked.Controller}, asked.Probes), nil
}

// perCapability makes each call with that capability's own credentials.
type perCapability struct {
	driver.Driver
	service *Service
	config  *ControllerConfig
}

func (p perCapability) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	controller, err := p.service.open(ctx, p.config, call.Capability, credential.Remembered)
	if err != nil {
		return driver.Answer{}, err
	}
	return controller.Call(ctx, call)
}
