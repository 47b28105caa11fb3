// Package driver is the interface between plans and the things that they act on.
// Each type of controller has a folder below this one.
package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Driver talks to one controller. It is opened for one use, and holds no connection between calls.
type Driver interface {
	// Validate checks that the target answers, and accepts the credentials. It changes nothing.
	Validate(ctx context.Context) (Validation, error)
	// Call returns by the context's deadline. If the target may still act on a call
	// that failed, the error wraps ErrUnanswered.
	Call(ctx context.Context, call Call) (Answer, error)
	// Resources lists what bindings can name. A type that cannot tell returns ErrNoDiscovery.
	Resources(ctx context.Context) ([]Discovered, error)
}

// Validation is what is found of a target that answers.
type Validation struct {
	// Manifest comes from a controller that has its own.
	Manifest *Manifest
	Warnings []string
	// Unfit says, by capability, why this target cannot serve as one.
	Unfit map[string]string
}

// Discovered is something that a controller can act on.
type Discovered struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Manifest says what a controller can do.
type Manifest struct {
	Type         string      `json:"type"`
	Version      string      `json:"version"`
	Capabilities []Described `json:"capabilities"`
}

// Described is a capability in a manifest. An external controller may say more of it, for forms and for checks.
type Described struct {
	Capability
	Help     string `json:"help,omitempty"`
	Resource *Field `json:"resource,omitempty"`
	// Params is nil if it takes any, and empty if it takes none.
	Params []Field `json:"params,omitzero" required:"false"`
}

// SameAs reports whether two manifests are of one controller that can do the same. Descriptions may differ.
func (m *Manifest) SameAs(other *Manifest) bool {
	isSame := func(a, b Described) bool { return a.ID == b.ID && a.Class == b.Class && slices.Equal(a.Roles, b.Roles) }
	return other != nil && m.Type == other.Type && m.Version == other.Version &&
		slices.EqualFunc(m.Capabilities, other.Capabilities, isSame)
}

// Capability is one thing that a controller can do.
type Capability struct {
	ID    string `json:"id"`
	Roles []Role `json:"roles"`
	// Class is set for a fence.
	Class Class `json:"class,omitempty"`
}

// CapabilityFor returns a capability with one role, which is not a fence.
func CapabilityFor(id string, role Role) Capability { return Capability{ID: id, Roles: []Role{role}} }

// FenceCapability returns a capability that is a fence of a class.
func FenceCapability(id string, class Class) Capability {
	return Capability{ID: id, Roles: []Role{RoleFence}, Class: class}
}

// Capability finds a capability by its id. A nil manifest has none.
func (m *Manifest) Capability(id string) (Described, bool) {
	if m == nil {
		return Described{}, false
	}
	for _, capability := range m.Capabilities {
		if capability.ID == id {
			return capability, true
		}
	}
	return Described{}, false
}

// Check says what keeps plans from relying on the manifest.
func (m *Manifest) Check() error {
	if len(m.Capabilities) == 0 {
		return errors.New("it lists no capabilities")
	}
	seen := map[string]bool{}
	isUnknown := func(role Role) bool { return !slices.Contains(Roles, role) }
	for _, capability := range m.Capabilities {
		switch {
		case capability.ID == "" || seen[capability.ID]:
			return errors.New("each capability needs an id of its own")
		case len(capability.Roles) == 0 || slices.ContainsFunc(capability.Roles, isUnknown):
			return fmt.Errorf("capability %q needs roles from %v", capability.ID, Roles)
		case slices.Contains(capability.Roles, RoleFence) && !slices.Contains(Classes, capability.Class):
			return fmt.Errorf("capability %q is a fence, and needs a class from %v", capability.ID, Classes)
		}
		if err := capability.checkFields(); err != nil {
			return fmt.Errorf("in capability %q, %w", capability.ID, err)
		}
		seen[capability.ID] = true
	}
	return nil
}

func (d Described) checkFields() error {
	if d.Resource != nil && d.Resource.Shape != "" && d.Resource.Shape != List {
		return fmt.Errorf("the resource may have no shape but %s", List)
	}
	seen := map[string]bool{}
	for _, param := range d.Params {
		switch {
		case param.Name == "" || seen[param.Name]:
			return errors.New("each of the params needs a name of its own")
		case !slices.Contains([]string{"", List, BySite}, param.Shape):
			return fmt.Errorf("the param %q may have no shape but %s or %s", param.Name, List, BySite)
		case param.Default != "" && param.Problem(param.Default) != nil:
			return fmt.Errorf("the default of the param %q is none of its choices", param.Name)
		}
		seen[param.Name] = true
	}
	return nil
}
