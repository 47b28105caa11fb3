// Package libvirt fences, checks and restarts virtual machines.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"holdfast/backend/failover/driver"
)

var (
	domainName = &driver.Field{
		Name: "resource", Help: "the domain's name", Required: true,
		Check: driver.Matches(`[^\x00-\x1f/]+`, "must be a domain's name"),
	}
	autostart = driver.Field{
		Name: "autostart", Help: "true if an unfence is to turn the domain's autostart on",
		Default: "false", Choices: driver.Flag,
	}
	keepDown = driver.Field{
		Name: "keep_down", Help: "the MAC addresses of the interfaces that an unfence leaves down", Shape: driver.List,
		Check: driver.Matches(`([[:xdigit:]]{2}:){5}[[:xdigit:]]{2}`, "must be MAC addresses"),
	}
	hostKey = driver.Field{
		Name: "host_key", Help: "the host's public key for SSH, as ssh-keyscan prints it", Check: checkHostKey,
	}
	sshKey = driver.AuthMethod{Name: "ssh-key", Config: []driver.Field{driver.Username}, Secrets: []string{"key"}}
)

// Type is the controller type "libvirt".
var Type = driver.Type{
	Name: "libvirt", Help: "A hypervisor that runs libvirt, through its socket, TLS or SSH.",
	Connection: []driver.Field{{
		Name: "uri", Required: true, Check: checkURI,
		Help: "libvirt's URI, such as qemu:///system, qemu+tls://kvm.example.com/system or qemu+ssh://kvm.example.com/system",
	}, hostKey, driver.CA, driver.Insecure, driver.Node},
	Check:       checkConnection,
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.MTLS, sshKey, driver.Password},
	Offers: []driver.Offer{{
		Capability: driver.FenceCapability("power", driver.Compute),
		Help:       "Turns the domain's autostart off, and destroys it. One that is paused or saved is not fenced.",
		Resource:   domainName,
		Params:     []driver.Field{autostart},
	}, {
		Capability: driver.FenceCapability("network", driver.Network),
		Help:       "Sets the link of each of the domain's interfaces down, now and for its next start.",
		Resource:   domainName,
		Params:     []driver.Field{keepDown},
	}, {
		Capability: driver.CapabilityFor("health", driver.RoleHealth),
		Help:       "Healthy while the domain runs.",
		Resource:   domainName,
	}, {
		Capability: driver.CapabilityFor("restart", driver.RoleRecovery),
		Help:       "Destroys the domain, and starts it again.",
		Resource:   domainName,
	}},
	Locate:     locate,
	ActsAtOnce: true,
	Open:       open,
}

// locate uses the family of fence agents, as fence_virsh reaches the same domains.
func locate(connection map[string]string, binding driver.Call) []driver.Location {
	to, _ := parseURI(connection["uri"])
	location := driver.At(driver.PowerFamily, to.host, connection)
	if to.host == "" {
		location = driver.At(driver.PowerFamily, "localhost", connection)
	}
	location.Naming = "name"
	return []driver.Location{location.Within(driver.NormalName(binding.Resource))}
}

func (h hypervisor) Validate(ctx context.Context) (driver.Validation, error) {
	return driver.Validation{}, h.with(ctx, func(*libvirt.Libvirt) error { return nil })
}

func (h hypervisor) Resources(ctx context.Context) (found []driver.Discovered, _ error) {
	err := h.with(ctx, func(client *libvirt.Libvirt) error {
		all, _, err := client.ConnectListAllDomains(1, 0)
		for _, one := range all {
			found = append(found, driver.Discovered{ID: one.Name, Name: fmt.Sprintf("domain %x", one.UUID)})
		}
		return err
	})
	slices.SortFunc(found, func(a, b driver.Discovered) int { return strings.Compare(a.ID, b.ID) })
	return found, err
}

func (h hypervisor) Call(ctx context.Context, call driver.Call) (answer driver.Answer, _ error) {
	err := h.with(ctx, func(client *libvirt.Libvirt) error {
		d, err := findDomain(client, call.Resource)
		if err != nil {
			return err
		}
		if call.Action == driver.Observe {
			answer, err = d.observe(call.Capability)
			return err
		}
		return d.act(call)
	})
	return answer, err
}

func (d *domain) observe(capability string) (driver.Answer, error) {
	switch capability {
	case "power":
		return d.observePower(), nil
	case "network":
		return d.observeNetwork()
	}
	if d.isHandingOver() {
		return driver.Answer{}, errHandingOver
	}
	isWell := d.state == libvirt.DomainRunning || d.state == libvirt.DomainBlocked
	return driver.Either(isWell, driver.Healthy, driver.Unhealthy, d.describe()), nil
}

func (d *domain) act(call driver.Call) error {
	isFence := call.Action == driver.Fence
	switch {
	case call.Capability == "network" && (isFence || call.Action == driver.Unfence):
		return d.setLinks(isFence, driver.Split(strings.ToLower(call.Params.Text(keepDown))))
	case isFence:
		return errors.Join(d.setAutostart(false), d.switchOff())
	case call.Action == driver.Unfence:
		return errors.Join(d.switchOn(), d.setAutostart(call.Params.Text(autostart) == "true"))
	case call.Action == driver.Recover:
		if err := d.switchOff(); err != nil {
			return err
		}
		return d.client.DomainCreate(d.Domain)
	}
	return driver.Unsupported(call)
}
