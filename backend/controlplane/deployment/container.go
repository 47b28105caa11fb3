package deployment

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"

	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
)

// HostPorts are the node's ports for the Controller's API and console. The manifest moves only the container's.
type HostPorts struct {
	API     int `json:"api"`
	Console int `json:"console"`
}

// DefaultPorts are Edgelet's.
var DefaultPorts = HostPorts{API: 51121, Console: 80}

// Explain adds to the error of a taken port the flag that moves it.
func (h HostPorts) Explain(err error) string {
	taken, ok := errors.AsType[*docker.PortTakenError](err)
	switch {
	case !ok:
		return err.Error()
	case taken.Port == h.API:
		return err.Error() + ", or start the node with --controller-api-port"
	default:
		return err.Error() + ", or start the node with --controller-console-port"
	}
}

// The container's network, volumes and label.
const (
	Network = "edgelet"
	domain  = ".svc.bridge.local"

	DatabaseVolume = "iofog-controller-db"
	LogVolume      = "iofog-controller-log"
	logMount       = "/var/log/iofog-controller"

	// DigestLabel tells whether a container was made from a given release.
	DigestLabel = "holdfast/spec-digest"
)

// ContainerOf describes the container that runs a release.
func ContainerOf(id Identity, r *Release, volumes docker.Volumes, setting spec.Setting) docker.Spec {
	container := docker.Spec{
		Name:  id.ContainerName(),
		Image: r.Image,
		Env:   spec.Environment(spec.Identity(id), r.Spec, setting),
		Labels: map[string]string{
			"app.kubernetes.io/name":     id.Name,
			"app.kubernetes.io/instance": id.UUID,
			"app.kubernetes.io/part-of":  id.Namespace,
			"edgelet.iofog.org/scope":    "local",
			"edgelet.iofog.org/system":   "true",
			DigestLabel:                  r.Digest,
		},
		Ports: []docker.Port{
			{Host: r.Ports.API, Container: r.Spec.APIPort()},
			{Host: r.Ports.Console, Container: r.Spec.ConsolePort()},
		},
		Mounts: []docker.Mount{
			{Source: volumes.Path(DatabaseVolume), Target: cmp.Or(r.DataFolder, setting.DataFolder)},
			{Source: volumes.Path(LogVolume), Target: logMount},
		},
		Capabilities: []string{"NET_RAW"},
		Network:      Network,
	}
	if !r.ChecksDatabase {
		delete(container.Env, spec.DatabaseCAVariable)
	}
	maps.Copy(container.Labels, id.Labels())
	for _, name := range []string{"edgelet.controller", "controller." + id.Namespace, id.Namespace + "." + id.Name} {
		container.Aliases = append(container.Aliases, name+domain, name)
	}
	if folder := r.Spec.TLS.Folder(); folder != "" {
		container.Mounts = append(container.Mounts, docker.Mount{Source: folder, Target: spec.TLSMount, ReadOnly: true})
	}
	return container
}

// ContainerName returns the name of the deployment's container.
func (id Identity) ContainerName() string { return "edgelet_" + id.UUID }

const uuidLabel = "edgelet.iofog.org/microservice-uid"

// ControllerLabels are how a container claims to be a Controller.
func ControllerLabels() map[string]string {
	return map[string]string{"edgelet.iofog.org/role": "controller"}
}

// Labels are what makes a container the deployment's own. Its name proves nothing.
func (id Identity) Labels() map[string]string {
	labels := ControllerLabels()
	labels[uuidLabel] = id.UUID
	return labels
}

// Owns reports whether a container is the deployment's own.
func (id Identity) Owns(c docker.Container) bool {
	for name, value := range id.Labels() {
		if c.Labels[name] != value {
			return false
		}
	}
	return true
}

// Volumes returns the deployment's volumes in a node's data folder.
func (id Identity) Volumes(dataDir string) docker.Volumes {
	return docker.Volumes{Folder: filepath.Join(dataDir, "volumes", "data", id.UUID), Labels: id.Labels()}
}
