package docker

import (
	"maps"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"
)

// Spec describes a container to create. It is never privileged, and the engine never restarts it:
// whether it may run is for the caller to decide each time.
type Spec struct {
	Name         string
	Image        string
	Env          map[string]string
	Labels       map[string]string
	Ports        []Port
	Mounts       []Mount
	Capabilities []string
	Network      string
	Aliases      []string // names that resolve to the container on Network
}

// Port publishes a TCP port on every address of the host.
type Port struct {
	Host, Container int
}

// Mount shows a folder of the host inside the container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

func (s Spec) config() *container.Config {
	config := &container.Config{Image: s.Image, Labels: s.Labels, ExposedPorts: nat.PortSet{}}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		config.Env = append(config.Env, name+"="+s.Env[name])
	}
	for _, port := range s.Ports {
		config.ExposedPorts[port.inside()] = struct{}{}
	}
	return config
}

func (s Spec) hostConfig() *container.HostConfig {
	host := &container.HostConfig{
		NetworkMode:  container.NetworkMode(s.Network),
		CapAdd:       s.Capabilities,
		PortBindings: nat.PortMap{},
	}
	for _, port := range s.Ports {
		binding := nat.PortBinding{HostPort: strconv.Itoa(port.Host)}
		host.PortBindings[port.inside()] = append(host.PortBindings[port.inside()], binding)
	}
	for _, m := range s.Mounts {
		host.Mounts = append(host.Mounts,
			mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return host
}

func (s Spec) networkConfig() *network.NetworkingConfig {
	return &network.NetworkingConfig{
		EndpointsConfig: map[string]*network.EndpointSettings{s.Network: {Aliases: s.Aliases}},
	}
}

func (p Port) inside() nat.Port { return nat.Port(strconv.Itoa(p.Container) + "/tcp") }
