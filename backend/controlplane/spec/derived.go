package spec

import (
	"strings"

	"holdfast/backend/controlplane/images"
)

// Identity is what never changes in a ControlPlane's life.
type Identity struct {
	UUID, Namespace, Name string
}

// TLSMount is where the container finds the folder at tls.path.
const TLSMount = "/etc/iofog/controller-cert/"

// The container's ports, unless the manifest moves them.
const (
	defaultAPIPort     = 51121
	defaultConsolePort = 8008
)

// APIPort returns the port on which the container serves the API.
func (s Spec) APIPort() int { return valueOr(s.Controller.Port, defaultAPIPort) }

// ConsolePort returns the port on which the container serves the console.
func (s Spec) ConsolePort() int { return valueOr(s.Console.Port, defaultConsolePort) }

func valueOr(value *int, fallback int) int {
	if value == nil {
		return fallback
	}
	return *value
}

// RegistryID returns the registry that the image comes from.
func (c Controller) RegistryID() int { return valueOr(c.Registry, images.FromCache) }

// HasImageOf reports whether two specs name the same image of the same registry.
func (c Controller) HasImageOf(other Controller) bool {
	return c.Image == other.Image && c.RegistryID() == other.RegistryID()
}

// ForContainer leaves out what makes no difference to the container: where its image comes from.
func (s Spec) ForContainer() Spec {
	s.Controller.Registry = nil
	return s
}

// ExternalDatabaseNote warns of what going back to an earlier generation cannot do.
const ExternalDatabaseNote = "No rollback can undo what a Controller has changed in the external database."

// HasExternalDatabase reports whether the Controller keeps its data outside its volume.
func (s Spec) HasExternalDatabase() bool {
	provider := strings.ToLower(strings.TrimSpace(s.Database.Provider))
	return provider != "" && provider != "sqlite"
}
