// Package driver is the interface between plans and the things that they act on.
// Each type of controller has a folder below this one.
package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"holdfast/backend/secret"
)

// Type is a type of controller.
type Type struct {
	Name string
	// Connection lists the keys of a controller's `connection`. None is secret.
	Connection []Field
	// AuthMethods lists the ways to authenticate. The first is the default.
	AuthMethods []AuthMethod
	// Open returns a driver for settings that have passed the fields' checks. It contacts nothing.
	Open func(Settings) (Driver, error)
}

// AuthMethod finds a method by its name. No name means the default.
func (t Type) AuthMethod(name string) (AuthMethod, bool) {
	if i := slices.IndexFunc(t.AuthMethods, func(method AuthMethod) bool { return name == "" || method.Name == name }); i >= 0 {
		return t.AuthMethods[i], true
	}
	return AuthMethod{}, false
}

// Field is one setting.
type Field struct {
	Name string
	// Help completes the sentence "give …".
	Help     string
	Required bool
	// Check says what is wrong with a value, without repeating it. It may be nil.
	Check func(value string) error
}

// AuthMethod is one way to authenticate to a target.
type AuthMethod struct {
	Name string
	// Config lists the keys of `auth.config`, and Secrets the keys of the secret that `credentials_ref` names.
	Config  []Field
	Secrets []string
}

// Settings are what a driver is opened with.
type Settings struct {
	Connection map[string]string
	AuthMethod string
	Auth       map[string]string
	Secrets    map[string]secret.Value
}

// Driver talks to one controller. Its errors are shown to users, so they hold no secret.
type Driver interface {
	// Validate checks that the target answers, and returns what it can do. It changes nothing.
	Validate(ctx context.Context) (*Manifest, error)
	// Call returns by the context's deadline. If the target may still act on a call
	// that failed, the error wraps ErrUnanswered.
	Call(ctx context.Context, call Call) (Answer, error)
	// Resources lists what bindings can name. A type that cannot tell returns ErrNoDiscovery.
	Resources(ctx context.Context) ([]Discovered, error)
	Close()
}

// Discovered is something that a controller can act on.
type Discovered struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// ErrNoDiscovery means that a controller cannot list its resources.
var ErrNoDiscovery = errors.New("it cannot list its resources")

// ErrUnanswered marks a call that may have reached its target, and got no answer.
var ErrUnanswered = errors.New("no answer")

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

// Capability finds a capability by its id. A nil manifest has none.
func (m *Manifest) Capability(id string) (Capability, bool) {
	if m != nil {
		for _, capability := range m.Capabilities {
			if capability.ID == id {
				return capability, true
			}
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
	for _, capability := range m.Capabilities {
		switch {
		case capability.ID == "" || seen[capability.ID]:
			return errors.New("each capability needs an id of its own")
		case len(capability.Roles) == 0 || slices.ContainsFunc(capability.Roles, func(r Role) bool { return !slices.Contains(Roles, r) }):
			return fmt.Errorf("capability %q needs roles from %v", capability.ID, Roles)
		case slices.Contains(capability.Roles, RoleFence) && !slices.Contains(Classes, capability.Class):
			return fmt.Errorf("capability %q is a fence, and needs a class from %v", capability.ID, Classes)
		}
		seen[capability.ID] = true
	}
	return nil
}
