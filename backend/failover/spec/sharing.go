package spec

import (
	"fmt"
	"maps"
	"slices"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file finds the bindings that act on the same thing, whatever their plans, controllers and spellings.

// located is a binding, with what it acts on.
type located struct {
	engine.Binding
	locations []driver.Location
}

func (b *located) overlaps(other *located) bool {
	for _, location := range b.locations {
		if slices.ContainsFunc(other.locations, location.Overlaps) {
			return true
		}
	}
	return false
}

// isLocal reports whether what the binding reaches depends on the host that calls it.
func (b *located) isLocal() bool {
	return slices.ContainsFunc(b.locations, func(location driver.Location) bool { return location.Local })
}

// acts reports whether a plan changes anything through the binding, and does not only observe it.
func (b *located) acts() bool {
	return b.Role != driver.RoleHealth && (b.Role != driver.RoleReadiness || b.RelaxAfter > 0)
}

// locatedPlan is a plan whose bindings are located.
type locatedPlan struct {
	*engine.Plan
	bindings []*located
}

// actingOn lists the bindings through which the plan acts on something that another plan binds. Either may be nil.
func (p *locatedPlan) actingOn(other *locatedPlan) (acting []*located) {
	if p == nil || other == nil {
		return nil
	}
	for _, b := range p.bindings {
		if b.acts() && slices.ContainsFunc(other.bindings, b.overlaps) {
			acting = append(acting, b)
		}
	}
	return acting
}

// atlas locates the plans of an estate, each when it is first asked for.
type atlas struct {
	Estate
	types Types
	known map[string]*locatedPlan
}

func newAtlas(estate Estate, types Types) *atlas {
	return &atlas{Estate: estate, types: types, known: map[string]*locatedPlan{}}
}

// plan returns nil for a plan that is not in the estate.
func (a *atlas) plan(id string) *locatedPlan {
	if a.known[id] == nil && a.Plans[id] != nil {
		a.known[id] = a.locate(a.Plans[id])
	}
	return a.known[id]
}

func (a *atlas) locate(plan *engine.Plan) *locatedPlan {
	p := &locatedPlan{Plan: plan}
	for _, b := range plan.Bindings() {
		found := &located{Binding: b}
		if controller := a.Controllers[b.Controller]; controller != nil {
			call := driver.Call{Capability: b.Capability, Resource: b.Resource, Params: b.Params}
			found.locations = a.types[controller.Config.Type].Locations(controller.Config.Connection, call)
		}
		p.bindings = append(p.bindings, found)
	}
	return p
}

// withTwoPersonRule lists the ids of the plans that have one of their own.
func (a *atlas) withTwoPersonRule() (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(a.Plans)) {
		if peopleOf(a.Plans[id]).takesTwo() {
			ids = append(ids, id)
		}
	}
	return ids
}

// People says how many people a plan's requests take. A retirement takes as many as an attestation.
type People struct{ Attestation, Override int }

func peopleOf(plan *engine.Plan) People {
	return People{Attestation: plan.Fencing.Attesting.Approvals, Override: plan.Override.Approvals}
}

func (p People) takesTwo() bool { return p.Attestation >= 2 || p.Override >= 2 }

func (p People) atLeast(other People) People {
	return People{Attestation: max(p.Attestation, other.Attestation), Override: max(p.Override, other.Override)}
}

// PeopleFor returns the highest counts of a plan and of all plans whose resources it acts on.
// Running holds the configurations that operations are running with, which count beside those of the estate.
func PeopleFor(id string, estate Estate, running []*engine.Plan, types Types) People {
	a := newAtlas(estate, types)
	var own, rules []*locatedPlan
	for _, plan := range slices.Concat(slices.Collect(maps.Values(estate.Plans)), running) {
		switch {
		case plan.ID == id:
			own = append(own, a.locate(plan))
		case peopleOf(plan).takesTwo():
			rules = append(rules, a.locate(plan))
		}
	}
	var people People
	for _, plan := range own {
		people = people.atLeast(peopleOf(plan.Plan))
		for _, other := range rules {
			if len(plan.actingOn(other)) > 0 {
				people = people.atLeast(peopleOf(other.Plan))
			}
		}
	}
	return people
}

// Additions returns the bindings of a plan that a change adds or alters. If one of them names something that a foreign
// plan binds, it says so instead. Observing counts too, as the other team could then not alter its own binding.
func Additions(
	id string, before, after Estate, types Types, isForeign func(plan string) bool,
) (added []engine.Binding, trespass string) {
	was, will := newAtlas(before, types).plan(id), newAtlas(after, types)
	if will.plan(id) == nil {
		return nil, ""
	}
	others := slices.Sorted(maps.Keys(after.Plans))
	for _, b := range will.plan(id).bindings {
		if was != nil && slices.ContainsFunc(was.bindings, b.isSameCall) {
			continue
		}
		added = append(added, b.Binding)
		for _, other := range others {
			if other != id && isForeign(other) && slices.ContainsFunc(will.plan(other).bindings, b.overlaps) {
				return nil, fmt.Sprintf("its binding %s reaches a resource of plan %s, which is another team's", b.ID, other)
			}
		}
	}
	return added, ""
}
