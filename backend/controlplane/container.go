package controlplane

import (
	"maps"
	"path/filepath"

	"holdfast/backend/controlplane/engine"
)

// The node's ports are fixed. The manifest moves only the container's.
const (
	hostAPIPort        = 51121
	hostConsolePort    = 80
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
		Image: r.Spec.Controller.Image,
		Env:   environment(id, r.Spec, hasCA),
		Labels: map[string]string{
			"app.kubernetes.io/name":     id.Name,
			"app.kubernetes.io/instance": id.UUID,
			"app.kubernetes.io/part-of":  id.Namespace,
			"edgelet.iofog.org/scope":    "local",
			"edgelet.iofog.org/system":   "true",
			digestLabel:                  r.digest,
		},
		Ports: []engine.Port{
			{Host: hostAPIPort, Container: r.Spec.apiPort()},
			{Host: hostConsolePort, Container: r.Spec.consolePort()},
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

// labels are what makes a container the deployment's own. Its name proves nothing.
func (id deploymentID) labels() map[string]string {
	return map[string]string{
		"edgelet.iofog.org/microservice-uid": id.UUID,
		"edgelet.iofog.org/role":             "controller",
	}
}

func (id deploymentID) volumes(dataDir string) engine.Volumes {
	return engine.Volumes(filepath.Join(dataDir, "volumes", "data", id.UUID))
}

func (s Spec) apiPort() int     { return valueOr(s.Controller.Port, defaultAPIPort) }
func (s Spec) consolePort() int { return valueOr(s.Console.Port, defaultConsolePort) }

func valueOr(value *int, fallback int) int {
	if value == nil {
		return fallback
	}
	return *value
}
