package libvirt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"holdfast/backend/failover/driver"
)

// domain is a virtual machine as it was last read.
type domain struct {
	libvirt.Domain
	client *libvirt.Libvirt

	state  libvirt.DomainState
	reason int32
	// hasImage says that libvirt holds the domain's memory, from which its next start would resume it.
	hasImage, autostarts, isPersistent bool
}

// findDomain fails for a domain that may be running on another host. Nothing here says anything about that one.
func findDomain(client *libvirt.Libvirt, name string) (*domain, error) {
	found, err := client.DomainLookupByName(name)
	if libvirt.IsNotFound(err) {
		return nil, fmt.Errorf("this host has no domain %s; if it has migrated, bind the fence to its new host", name)
	}
	if err != nil {
		return nil, err
	}
	d := &domain{Domain: found, client: client}
	return d, d.read()
}

// read takes the state last, so that a domain that starts meanwhile is seen to run.
func (d *domain) read() error {
	image, errImage := d.client.DomainHasManagedSaveImage(d.Domain, 0)
	autostarts, errAutostart := d.client.DomainGetAutostart(d.Domain)
	persistent, errPersistent := d.client.DomainIsPersistent(d.Domain)
	state, reason, errState := d.client.DomainGetState(d.Domain, 0)
	if err := errors.Join(errImage, errAutostart, errPersistent, errState); err != nil {
		return err
	}
	d.state, d.reason = libvirt.DomainState(state), reason
	d.hasImage, d.autostarts, d.isPersistent = image != 0, autostarts != 0, persistent != 0
	if d.isShutOffAs(libvirt.DomainShutoffMigrated) {
		return fmt.Errorf("the domain %s has migrated to another host; bind the fence to that one", d.Name)
	}
	return nil
}

func (d *domain) isShutOffAs(reason libvirt.DomainShutoffReason) bool {
	return d.state == libvirt.DomainShutoff && d.reason == int32(reason)
}

func (d *domain) isSaved() bool { return d.hasImage || d.isShutOffAs(libvirt.DomainShutoffSaved) }

var errHandingOver = errors.New("the domain is at the end of a migration, and may be running on another host")

func (d *domain) isHandingOver() bool {
	reasons := []libvirt.DomainPausedReason{
		libvirt.DomainPausedMigration, libvirt.DomainPausedPostcopy, libvirt.DomainPausedPostcopyFailed,
	}
	return d.state == libvirt.DomainPaused && slices.Contains(reasons, libvirt.DomainPausedReason(d.reason))
}

var stateNames = map[libvirt.DomainState]string{
	libvirt.DomainNostate: "in no state", libvirt.DomainRunning: "running", libvirt.DomainBlocked: "running",
	libvirt.DomainPaused: "paused", libvirt.DomainShutdown: "shutting down", libvirt.DomainShutoff: "shut off",
	libvirt.DomainCrashed: "crashed", libvirt.DomainPmsuspended: "suspended",
}

func (d *domain) describe() string {
	if d.state == libvirt.DomainShutoff && d.isSaved() {
		return "the domain is saved, and would go on where it stopped"
	}
	return "the domain is " + stateNames[d.state]
}

var errTransient = errors.New("the domain is transient, so a fence would delete it, " +
	"and could be neither verified nor lifted; run `virsh define` on its XML")

func (d *domain) observePower() driver.Answer {
	answer := driver.Answer{State: driver.Unfenced, Detail: d.describe()}
	switch {
	case !d.isPersistent:
		return answer.Despite(errTransient)
	case d.state != libvirt.DomainShutoff || d.isSaved():
	case d.autostarts:
		answer.State, answer.Detail = driver.Unknown, answer.Detail+", but its autostart may start it"
	default:
		answer.State = driver.Fenced
	}
	return answer
}

func (d *domain) setAutostart(on bool) error {
	if on == d.autostarts {
		return nil
	}
	if on {
		return d.client.DomainSetAutostart(d.Domain, 1)
	}
	return d.client.DomainSetAutostart(d.Domain, 0)
}

// switchOff does what a power cut would, so a saved domain loses its memory.
func (d *domain) switchOff() error {
	if !d.isPersistent {
		return errTransient
	}
	if err := d.holdBack(); err != nil {
		return err
	}
	if d.hasImage {
		if err := d.client.DomainManagedSaveRemove(d.Domain, 0); err != nil {
			return err
		}
	}
	if d.isShutOffAs(libvirt.DomainShutoffSaved) {
		// libvirt calls it saved until it is next started. Started paused, the guest runs no instruction.
		if _, err := d.client.DomainCreateWithFlags(d.Domain, uint32(libvirt.DomainStartPaused)); err != nil {
			return err
		}
	} else if d.state == libvirt.DomainShutoff {
		return nil
	}
	return d.client.DomainDestroy(d.Domain)
}

// holdBack cancels any migration, and fails if that came too late: the domain may then be running elsewhere.
func (d *domain) holdBack() error {
	// Unlike a question about the job itself, this one does not wait for a QEMU that hangs.
	control, _, _, err := d.client.DomainGetControlInfo(d.Domain, 0)
	if err == nil && libvirt.DomainControlState(control) == libvirt.DomainControlJob {
		_ = d.client.DomainAbortJob(d.Domain) // the state decides
	}
	if err := d.read(); err != nil {
		return err
	}
	if d.isHandingOver() {
		return errHandingOver
	}
	return nil
}

func (d *domain) switchOn() error {
	switch {
	case d.isHandingOver():
		return errHandingOver
	case d.state == libvirt.DomainShutoff:
		return d.client.DomainCreate(d.Domain)
	case d.state == libvirt.DomainPaused:
		return d.client.DomainResume(d.Domain)
	}
	return nil
}
