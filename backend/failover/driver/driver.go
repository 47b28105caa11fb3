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
	Type         string       `json:"type"`
	Version      string       `json:"version"`
	Capabilities []Capability `json:"capabilities"`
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
func (m *Manifest) Capability(id string) (Capability, bool) {
	if m == nil {
		return Capability{}, false
	}
	for _, capability := range m.Capabilities {
		if capability.ID == id {
			return capability, true
		}
	}
	return Capability{}, false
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
		seen[capability.ID] = true
	}
	return nil
}
