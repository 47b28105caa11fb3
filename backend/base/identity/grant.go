package identity

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
)

// Target is something that one can be made an operator of. Its text is stored, and is also how messages name it.
type Target string

const (
	// Everything cannot be granted, so only the role operator covers it.
	Everything Target = ""
	// ControlPlane covers every node's ControlPlane, with the registries and images.
	ControlPlane Target = "the ControlPlane"

	namespacePrefix = "namespace "
	planPrefix      = "plan "
)

// Namespace covers the hosts, Subnets, pools, templates and addresses of a namespace.
func Namespace(name string) Target { return Target(namespacePrefix + name) }

// Plan covers one availability plan.
func Plan(id string) Target { return Target(planPrefix + id) }

// Area is a set of targets, as people write it.
type Area struct {
	Namespaces   []string `json:"namespaces,omitempty"`
	Plans        []string `json:"plans,omitempty"`
	ControlPlane bool     `json:"controlPlane,omitempty"`
}

// Targets lists the area's targets.
func (a Area) Targets() (targets []Target) {
	for _, name := range a.Namespaces {
		targets = append(targets, Namespace(name))
	}
	for _, id := range a.Plans {
		targets = append(targets, Plan(id))
	}
	if a.ControlPlane {
		targets = append(targets, ControlPlane)
	}
	return targets
}

// IsEmpty reports whether the area has no target.
func (a Area) IsEmpty() bool { return len(a.Targets()) == 0 }

func (a Area) String() string {
	var names []string
	for _, target := range a.Targets() {
		names = append(names, string(target))
	}
	return strings.Join(names, ", ")
}

// Grant makes someone an operator of one target.
type Grant struct {
	Target Target `json:"target"`
	// Since is when an admin gave it. Like an Identity's, it is zero for the provider's people.
	Since time.Time `json:"since,omitzero"`
}

// IsTeam reports whether the identity is an operator of some targets only.
func (who Identity) IsTeam() bool { return len(who.Grants) > 0 && !who.Role.Includes(Operator) }

// Operates reports whether the identity is an operator of every one of the targets.
func (who Identity) Operates(targets ...Target) bool {
	if who.Role.Includes(Operator) {
		return true
	}
	lacks := func(target Target) bool { return who.grantOf(target) == nil }
	return who.IsTeam() && !slices.ContainsFunc(targets, lacks)
}

func (who Identity) grantOf(target Target) *Grant {
	at := slices.IndexFunc(who.Grants, func(g Grant) bool { return g.Target == target })
	if at < 0 || target == Everything {
		return nil
	}
	return &who.Grants[at]
}

// Granted returns the targets of a team's member. It is empty for anyone else.
func (who Identity) Granted() (area Area) {
	if !who.IsTeam() {
		return area
	}
	for _, grant := range who.Grants {
		if name, ok := strings.CutPrefix(string(grant.Target), namespacePrefix); ok {
			area.Namespaces = append(area.Namespaces, name)
		}
		if id, ok := strings.CutPrefix(string(grant.Target), planPrefix); ok {
			area.Plans = append(area.Plans, id)
		}
	}
	area.ControlPlane = who.Operates(ControlPlane)
	return area
}

// NarrowedTo returns the identity as a viewer who operates those of an area's targets that it operates now.
func (who Identity) NarrowedTo(area Area) Identity {
	var grants []Grant
	for _, target := range area.Targets() {
		if who.Role.Includes(Operator) {
			grants = append(grants, Grant{Target: target})
		} else if grant := who.grantOf(target); grant != nil {
			grants = append(grants, *grant)
		}
	}
	if who.Role.Includes(Viewer) {
		who.Role = Viewer
	}
	who.Grants = grants
	return who
}

// OperatorSince is Since, or the later time at which the identity was granted the last of some targets.
func (who Identity) OperatorSince(targets ...Target) time.Time {
	since := who.Since
	for _, target := range targets {
		if grant := who.grantOf(target); grant != nil && who.IsTeam() && grant.Since.After(since) {
			since = grant.Since
		}
	}
	return since
}

// RequireOn refuses a caller who is not an operator of every one of the targets. With no targets it lets in anyone
// who is an operator of something, and the method must check again once it knows what it acts on.
func RequireOn(ctx context.Context, action string, targets ...Target) error {
	who := From(ctx)
	if !who.IsTeam() {
		return Require(ctx, Operator, action)
	}
	for _, target := range targets {
		if !who.Operates(target) {
			return who.refusal(target, action)
		}
	}
	return Require(ctx, Viewer, action)
}

func (who Identity) refusal(target Target, action string) error {
	where := "on " + string(target)
	if target == Everything {
		where = "on everything"
	}
	return fault.New(fault.Forbidden, "you need the role operator %s to %s, and %s has it only on %s",
		where, action, who.Name, who.Granted())
}
