package controlplane

import (
	"errors"
	"maps"
	"path/filepath"

	"holdfast/backend/controlplane/engine"
)

// HostPorts are the node's ports for the Controller's API and console. The manifest moves only the container's.
type HostPorts struct {
	API     int `json:"api"`
	Console int `json:"console"`
}

// DefaultPorts are Edgelet's.
var DefaultPorts = HostPorts{API: 51121, Console: 80}

// explain adds to the error of a taken port the flag that moves it.
func (h HostPorts) explain(err error) string {
	taken, ok := errors.AsType[*engine.PortTakenError](err)
	switch {
	case !ok:
		return err.Error()
	case taken.Port == h.API:
		return err.Error() + ", or start the node with --controller-api-port"
	default:
		return err.Error() + ", or start the node with --controller-console-port"
	}
}

// The container's ports, unless the manifest moves them.
const (
	defaultAPIPort     = 51121
	defaultConsolePort = 8008
)

const (
	network = "edgelet"
	domain  = ".svc.bridge.local"

	databaseVolume = "iofog-controller-db"
	databaseMount  = "/home/runner/.npm-global/lib/node_modules/controller/src/data/sqlite_files/"
	logVolume      = "iofog-controller-log"
	logMount       = "/var/log/iofog-controller"
	tlsMount       = "/etc/iofog/controller-cert/"

	// digestLabel tells whether a container was made from a given release.
	digestLabel = "holdfast/spec-digest"
)

// containerOf describes the container that runs a release.
func containerOf(id deploymentID, r *release, volumes engine.Volumes, hasCA bool) engine.Spec {
	container := engine.Spec{
		Name:  id.containerName(),
		Image: r.Image,
		Env:   environment(id, r.Spec, hasCA),
		Labels: map[string]string{
			"app.kubernetes.io/name":     id.Name,
			"app.kubernetes.io/instance": id.UUID,
			"app.kubernetes.io/part-of":  id.Namespace,
			"edgelet.iofog.org/scope":    "local",
			"edgelet.iofog.org/system":   "true",
			digestLabel:                  r.Digest,
		},
		Ports: []engine.Port{
			{Host: r.Ports.API, Container: r.Spec.apiPort()},
			{Host: r.Ports.Console, Container: r.Spec.consolePort()},
		},
		Mounts: []engine.Mount{
			{Source: volumes.Path(databaseVolume), Target: databaseMount},
			{Source: volumes.Path(logVolume), Target: logMount},
		},
		Capabilities: []string{"NET_RAW"},
		Network:      network,
	}
	maps.Copy(container.Labels, id.labels())
	for _, name := range []string{"edgelet.controller", "controller." + id.Namespace, id.Namespace + "." + id.Name} {
		container.Aliases = append(container.Aliases, name+domain, name)
	}
	if folder := r.Spec.TLS.folder(); folder != "" {
		container.Mounts = append(container.Mounts, engine.Mount{Source: folder, Target: tlsMount, ReadOnly: true})
	}
	return container
}

func (id deploymentID) containerName() string { return "edgelet_" + id.UUID }

const uuidLabel = "edgelet.iofog.org/microservice-uid"

// controllerLabels are how a container claims to be a Controller.
func controllerLabels() map[string]string {
	return map[string]string{"edgelet.iofog.org/role": "controller"}
}

// labels are what makes a container the deployment's own. Its name proves nothing.
func (id deploymentID) labels() map[string]string {
	labels := controllerLabels()
	labels[uuidLabel] = id.UUID
	return labels
}

func (id deploymentID) owns(c engine.Container) bool {
	for name, value := range id.labels() {
		if c.Labels[name] != value {
			return false
		}
	}
	return true
}

func (id deploymentID) volumes(dataDir string) engine.Volumes {
	return engine.Volumes{Folder: filepath.Join(dataDir, "volumes", "data", id.UUID), Labels: id.labels()}
}

func (s Spec) apiPort() int     { return valueOr(s.Controller.Port, defaultAPIPort) }
func (s Spec) consolePort() int { return valueOr(s.Console.Port, defaultConsolePort) }

func valueOr(value *int, fallback int) int {
	if value == nil {
		return fallback
	}
	return *value
}
