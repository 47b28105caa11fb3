// Package border keeps a team from the addresses of others.
//
// There are two sorts of rule. What a team's member writes is checked as they write it. A host is rendered later, and
// by the node itself, so its rule goes by its namespace: once a RoleBinding names that, the host takes new addresses
// only from the Subnets that all of its teams have. Where no binding names it, each narrowed token counts as a team.
// The owner of a Subnet can share it with an annotation.
package border

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/team"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

// Border works within one transaction. A nil one allows everything.
type Border struct {
	tx     *store.Tx
	layout *layout.Layout
	caller identity.Identity

	bindings team.Bindings
	// narrowed holds the namespaces of each narrowed token.
	narrowed [][]string
	isRead   bool
	refusal  error
}

// New returns the border of a caller's transaction.
func New(tx *store.Tx, l *layout.Layout, caller identity.Identity) *Border {
	return &Border{tx: tx, layout: l, caller: caller}
}

// Binds reports whether the caller is a team's member, so that what they write must be checked.
func (b *Border) Binds() bool { return b != nil && b.caller.IsTeam() }

// Refusal returns the first thing that the caller was refused, which must fail their request. It may be nil.
func (b *Border) Refusal() error { return b.refusal }

// Forbid keeps a reason to fail the caller's request.
func (b *Border) Forbid(format string, args ...any) {
	if b.refusal == nil {
		b.refusal = fault.New(fault.Forbidden, format, args...)
	}
}

// IsAnothersPlan is IsAnothers for a plan.
func (b *Border) IsAnothersPlan(id string) bool {
	return b.Binds() && id != "" && !b.caller.Operates(identity.Plan(id))
}

// IsAnothers reports whether the caller is a team's member, and the object with an id is not that team's.
func (b *Border) IsAnothers(id string) bool {
	return b.Binds() && id != "" && !b.caller.Operates(spec.TargetOf(id))
}

// isCallers reports whether the caller is a team's member, and has a namespace.
func (b *Border) isCallers(namespace string) bool {
	return b.Binds() && b.caller.Operates(identity.Namespace(namespace))
}

// Parts reports whether the object with an id lies beyond a namespace's border.
func (b *Border) Parts(namespace, id string) bool {
	other := spec.Ref("", id).Namespace
	if b == nil || id == "" || other == namespace {
		return false
	}
	return b.separates(namespace, other) || b.isCallers(namespace) && b.IsAnothers(id)
}

// noNamespace is one that no team has, so it is separate from each that some team does have.
const noNamespace = ""

// separates reports whether some team has a namespace, and lacks another.
func (b *Border) separates(namespace, other string) bool {
	if !b.isRead {
		var errBindings, errTokens error
		b.bindings, errBindings = team.Read(b.tx.Peek())
		b.narrowed, errTokens = auth.NarrowedNamespaces(b.tx.Peek(), b.tx.Now)
		b.isRead = true
		b.tx.Fail(cmp.Or(errBindings, errTokens))
	}
	if b.bindings.Separate(namespace, noNamespace) {
		return b.bindings.Separate(namespace, other)
	}
	return slices.ContainsFunc(b.narrowed, func(has []string) bool {
		return slices.Contains(has, namespace) && !slices.Contains(has, other)
	})
}

// Confines reports whether a namespace is some team's.
func (b *Border) Confines(namespace string) bool {
	return b != nil && b.separates(namespace, noNamespace)
}

// Grants reports whether an address lies in Subnets that a namespace may use, and no other team's object holds it.
// Holders are the ids of what has it now.
func (b *Border) Grants(namespace string, addr address.Scoped, holders ...string) bool {
	owners := b.owners(addr)
	return len(owners) > 0 &&
		!slices.ContainsFunc(owners, func(s *layout.Subnet) bool { return !b.Allows(namespace, s) }) &&
		!slices.ContainsFunc(holders, func(id string) bool { return b.Parts(namespace, id) })
}

func isShared(annotations map[string]string, namespace string) bool {
	with := strings.Fields(strings.ReplaceAll(annotations[spec.SharedWithAnnotation], ",", " "))
	return slices.Contains(with, "*") || slices.Contains(with, namespace)
}

// Allows reports whether a namespace may take addresses from a Subnet.
func (b *Border) Allows(namespace string, s *layout.Subnet) bool {
	return !b.Parts(namespace, s.ID) || isShared(s.Annotations, namespace)
}

// CheckSubnet fails unless a namespace may take addresses from a Subnet.
func (b *Border) CheckSubnet(namespace string, s *layout.Subnet) error {
	if s == nil || b.Allows(namespace, s) {
		return nil
	}
	return b.unshared(namespace, spec.KindSubnet, s.ID)
}

// CheckPool fails unless a namespace may have blocks cut from a pool.
func (b *Border) CheckPool(namespace string, p *layout.Pool) error {
	if !b.Parts(namespace, p.ID) || isShared(p.Annotations, namespace) {
		return nil
	}
	return b.unshared(namespace, spec.KindPool, p.ID)
}

func (b *Border) unshared(namespace, kind, id string) error {
	return b.stop(namespace, "%s %s is not for the team of namespace %s; its owner can share it with the annotation %s",
		kind, id, namespace, spec.SharedWithAnnotation)
}

// stop returns an error, which also fails the request if the namespace is the caller's. Else it fails only a render.
func (b *Border) stop(namespace, format string, args ...any) error {
	if b.isCallers(namespace) {
		b.Forbid(format, args...)
	}
	return fault.New(fault.Forbidden, format, args...)
}

// owners returns the Subnets that have a say in an address: the one that gives it out, or else all around it.
func (b *Border) owners(addr address.Scoped) []*layout.Subnet {
	if giving := b.layout.SubnetGiving(addr); giving != nil {
		return []*layout.Subnet{giving}
	}
	return lists.Filter(b.layout.Subnets, func(s *layout.Subnet) bool {
		return s.Space() == addr.Space && s.CIDR.Contains(addr.Addr)
	})
}

// CheckAddress fails unless a namespace may take an address. The holder is the id of the IPaddr that has it, or "".
func (b *Border) CheckAddress(namespace string, addr address.Scoped, holder string) error {
	if b == nil {
		return nil
	}
	for _, s := range b.owners(addr) {
		if err := b.CheckSubnet(namespace, s); err != nil {
			return err
		}
	}
	if b.Parts(namespace, holder) {
		return b.stop(namespace, "%s belongs to IPaddr %s, which is another team's", addr, holder)
	}
	return nil
}

// CheckForPlan fails unless the caller may have a plan move an address. Holders are the ids of what has it now.
func (b *Border) CheckForPlan(addr netip.Addr, holders ...string) error {
	if !b.Binds() {
		return nil
	}
	for _, s := range b.owners(address.Scoped{Addr: addr}) {
		isSharedWith := func(namespace string) bool { return isShared(s.Annotations, namespace) }
		if b.IsAnothers(s.ID) && !slices.ContainsFunc(append(b.caller.Granted().Namespaces, "*"), isSharedWith) {
			b.Forbid("%s is in Subnet %s, which is another team's", addr, s.ID)
		}
	}
	if holder := lists.Filter(holders, b.IsAnothers); len(holder) > 0 {
		b.Forbid("%s belongs to %s, which is another team's", addr, holder[0])
	}
	return b.refusal
}
