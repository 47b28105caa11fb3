// Package team keeps RoleBindings, which make people operators of some namespaces and plans only.
package team

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
)

// Table holds the bindings. A cluster has it from Format on.
const (
	Table  = "role_bindings"
	Format = 2
)

// Spec is a RoleBinding's.
type Spec struct {
	Role   identity.Role `json:"role"`
	Users  []string      `json:"users,omitempty"`
	Groups []string      `json:"groups,omitempty"`

	Namespaces   []string `json:"namespaces,omitempty"`
	Plans        []string `json:"plans,omitempty"`
	ControlPlane bool     `json:"controlPlane,omitempty"`
	// Controllers are kept for the binding's plans. No other team can bind them.
	Controllers []string `json:"controllers,omitempty"`
}

// Area returns what the binding grants.
func (s Spec) Area() identity.Area {
	return identity.Area{Namespaces: s.Namespaces, Plans: s.Plans, ControlPlane: s.ControlPlane}
}

// Binding is a stored RoleBinding.
type Binding struct {
	store.Row
	Labels map[string]string `gorm:"serializer:json"`
	Spec   Spec              `gorm:"serializer:json"`
	// Added holds when each user and each target came into the binding.
	Added map[string]time.Time `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Binding) TableName() string { return Table }

func userKey(name string) string { return "user " + strings.ToLower(name) }

func (b *Binding) binds(who identity.Identity) bool {
	isThem := func(name string) bool { return userKey(name) == userKey(who.Name) }
	isTheirs := func(group string) bool { return slices.Contains(who.Groups, group) }
	return slices.ContainsFunc(b.Spec.Users, isThem) || slices.ContainsFunc(b.Spec.Groups, isTheirs)
}

// Bindings are all of a cluster's.
type Bindings []*Binding

// Read returns the stored bindings, by name.
func Read(r store.Reader) (Bindings, error) {
	if store.FormatOf(r) < Format {
		return nil, nil
	}
	return store.Select[Binding](r, nil)
}

// Named returns those of someone's groups that a binding names.
func (all Bindings) Named(groups []string) (named []string) {
	for _, group := range groups {
		if slices.ContainsFunc(all, func(b *Binding) bool { return slices.Contains(b.Spec.Groups, group) }) {
			named = append(named, group)
		}
	}
	return named
}

// Raise returns an identity with the grants that its name and some groups give it.
func (all Bindings) Raise(who identity.Identity, groups []string) identity.Identity {
	who.Groups = all.Named(groups)
	who.Grants = nil
	if who.Role != identity.Viewer { // an operator needs none, and someone with no role has no access
		return who
	}
	for _, b := range all {
		if !b.binds(who) {
			continue
		}
		for _, target := range b.Spec.Area().Targets() {
			who.Grants = append(who.Grants, b.grant(who, target))
		}
	}
	// Of two grants of one target, the older stays.
	slices.SortFunc(who.Grants, func(a, b identity.Grant) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), a.Since.Compare(b.Since))
	})
	who.Grants = slices.CompactFunc(who.Grants, func(a, b identity.Grant) bool { return a.Target == b.Target })
	return who
}

func (b *Binding) grant(who identity.Identity, target identity.Target) identity.Grant {
	if who.Kind == identity.OIDC {
		return identity.Grant{Target: target}
	}
	times := []time.Time{b.Added[userKey(who.Name)], b.Added[string(target)]}
	return identity.Grant{Target: target, Since: slices.MaxFunc(times, time.Time.Compare)}
}

// Separate reports whether some team has a namespace, and lacks another.
func (all Bindings) Separate(namespace, other string) bool {
	return slices.ContainsFunc(all, func(b *Binding) bool {
		return slices.Contains(b.Spec.Namespaces, namespace) && !slices.Contains(b.Spec.Namespaces, other)
	})
}

// KeptFor returns the plans that a controller is kept for. It is empty for one that no binding names.
func (all Bindings) KeptFor(controller string) (plans []string) {
	for _, b := range all {
		if slices.Contains(b.Spec.Controllers, controller) {
			plans = append(plans, b.Spec.Plans...)
		}
	}
	return plans
}
