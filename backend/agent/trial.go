package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// A new file is confirmed by several calls in a row, as the old network can outlast an apply for a moment.
const (
	callsInARow          = 3
	longestCheckInterval = time.Second
)

func (a *Agent) checkInterval() time.Duration { return min(longestCheckInterval, a.Timeout/10) }

// lockTrial waits for whoever tries or restores a file: an agent, or the restore process of one that was killed.
func (a *Agent) lockTrial() (*flock.Flock, error) {
	lock := flock.New(filepath.Join(a.StateDir, "trial.lock"))
	return lock, lock.Lock()
}

// try puts an order's file in the place of what was found. It returns nil once that is confirmed, or the failure is
// on record.
func (a *Agent) try(ctx context.Context, j *journal, found folder, order *wire.AgentOrder) error {
	wanted := found.replacedBy(order.Content)
	if err := a.check(ctx, wanted, order.Hash); err != nil {
		j.Revert = revertOf(order.ID, fmt.Errorf("it was not applied: %w", err))
		return a.saveUnless(ctx, j)
	}
	lock, err := a.lockTrial()
	if err != nil {
		return err
	}
	defer lock.Close()
	stopRestorer, err := a.StartRestorer()
	if err != nil {
		return fmt.Errorf("cannot start the process that would restore the network: %w", err)
	}
	defer stopRestorer()
	_, links, err := a.System.Observe()
	if err != nil {
		return err
	}
	has := bareAddresses(links)
	had := slices.DeleteFunc(addressesOf(found.devices()), func(addr string) bool { return !slices.Contains(has, addr) })
	j.Trial = &trial{Order: order.ID, Before: found, After: wanted, Addresses: had}
	j.Revert = nil
	if err := errors.Join(a.keepCopy(j, found), a.save(j)); err != nil {
		return err
	}
	a.Logger.Info("applying", "revision", order.Revision, "hash", wire.ShortHash(order.Hash))
	if cause := a.prove(ctx, j.Trial); cause != nil {
		return a.revert(ctx, j, cause)
	}
	a.Logger.Info("confirmed", "revision", order.Revision)
	j.Applied = order.Hash
	j.Trial = nil
	return a.save(j)
}

// saveUnless keeps a check that was only interrupted from counting as failed.
func (a *Agent) saveUnless(ctx context.Context, j *journal) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return a.save(j)
}

// check has netplan read the file in a folder of its own, so that a bad one never reaches /etc/netplan.
func (a *Agent) check(ctx context.Context, wanted folder, hash string) error {
	if wanted.digest() != hash {
		return errors.New("its content does not have the approved hash")
	}
	root := filepath.Join(a.StateDir, "check")
	defer func() {
		if err := os.RemoveAll(root); err != nil {
			a.Logger.Warn("cannot remove the files of a check", "error", err)
		}
	}()
	if err := errors.Join(os.RemoveAll(root), wanted.in("").install(filepath.Join(root, etcFolder))); err != nil {
		return err
	}
	return a.System.Generate(ctx, root)
}

// prove applies the new file, and returns why it must go, or nil.
func (a *Agent) prove(ctx context.Context, t *trial) error {
	limited, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	expected := addressesOf(slices.DeleteFunc(t.After.devices(), func(d netplan.Device) bool { return d.Optional }))
	err := a.change(limited, t.Before, t.After)
	if err == nil {
		err = a.await(limited, callsInARow, func() error {
			if err := a.settle(t.Before, t.After, expected); err != nil {
				return err
			}
			err := a.call(limited, func(ctx context.Context) error {
				_, err := a.Node.AgentFile(ctx)
				return err
			})
			if err != nil {
				return fmt.Errorf("the host did not reach Holdfast within %s: %w", a.Timeout, err)
			}
			return nil
		})
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("the agent was stopped before it had confirmed the file")
	}
	return err
}

// await checks until it passes some times in a row, or returns why it did not.
func (a *Agent) await(ctx context.Context, times int, check func() error) error {
	failure := fmt.Errorf("the network had not settled within %s", a.Timeout)
	for passed := 0; ctx.Err() == nil; {
		passed++
		if err := check(); err != nil {
			passed = 0
			failure = err
		}
		if passed == times {
			return nil
		}
		select {
		case <-time.After(a.checkInterval()):
		case <-ctx.Done():
		}
	}
	return failure
}

// change moves the host from one set of files to another. Netplan leaves a bond, VLAN or bridge as it
// was first made, and one that is no longer wanted too, so those are removed for it to make anew.
// It also leaves a member in its bond or bridge when the file no longer mentions it.
func (a *Agent) change(ctx context.Context, from, to folder) error {
	if err := to.installOnHost(a.Root, from); err != nil {
		return err
	}
	before, after := from.devices(), to.devices()
	var err error
	if slices.ContainsFunc(after, func(d netplan.Device) bool { return isBuiltOtherwise(d, before) }) {
		err = a.System.Redefine(ctx)
	}
	for _, old := range before {
		kept := membersOf(after, old.ID)
		for _, member := range membersOf(before, old.ID) {
			if !slices.Contains(kept, member) {
				err = errors.Join(err, a.System.RemoveMember(old.ID, member))
			}
		}
		if isBuiltOtherwise(old, after) {
			err = errors.Join(err, a.System.RemoveLink(old.ID))
		}
	}
	return errors.Join(err, a.System.Apply(ctx))
}

// isBuiltOtherwise reports whether a device is a virtual one that another file lacks, or makes in another way.
func isBuiltOtherwise(d netplan.Device, others []netplan.Device) bool {
	same := func(other netplan.Device) bool { return other.ID == d.ID && other.Build == d.Build }
	return d.Build != "" && !slices.ContainsFunc(others, same)
}

// membersOf returns the members of the bond, bridge or VRF with an id.
func membersOf(devices []netplan.Device, id string) (members []netplan.Link) {
	at := slices.IndexFunc(devices, func(d netplan.Device) bool {
		return d.ID == id && slices.Contains([]string{"bond", "bridge", "vrf"}, d.Kind)
	})
	for _, d := range devices {
		if at >= 0 && slices.Contains(devices[at].Lower, d.ID) {
			members = append(members, d.Link)
		}
	}
	return members
}

// settle removes the addresses that only the earlier files had, and checks for the expected ones. An old address
// that stayed would let the host confirm a file that cuts it off at its next boot.
func (a *Agent) settle(from, to folder, expected []string) error {
	wanted := prefixesOf(to.devices())
	for _, old := range prefixesOf(from.devices()) {
		if !slices.Contains(wanted, old) {
			if err := a.System.RemoveAddress(old); err != nil {
				return err
			}
		}
	}
	_, links, err := a.System.Observe()
	has := bareAddresses(links)
	missing := slices.DeleteFunc(slices.Clone(expected), func(addr string) bool { return slices.Contains(has, addr) })
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("the host did not get %s within %s", strings.Join(missing, ", "), a.Timeout)
	}
	return err
}

func prefixesOf(devices []netplan.Device) (all []netip.Prefix) {
	for _, d := range devices {
		for _, text := range d.Addresses {
			all = append(all, netip.MustParsePrefix(text))
		}
	}
	return all
}

func addressesOf(devices []netplan.Device) (all []string) {
	for _, prefix := range prefixesOf(devices) {
		all = append(all, prefix.Addr().String())
	}
	return all
}

func revertOf(order string, cause error) *wire.AgentRevert {
	return &wire.AgentRevert{
		Order:  order,
		Reason: fmt.Sprintf("%.1500s", strings.Join(strings.Fields(cause.Error()), " ")),
	}
}

// Recover puts the last good files back if a trial was left unfinished. It needs no node.
func (a *Agent) Recover(ctx context.Context) error {
	if _, err := os.Stat(a.journalFile()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	lock, err := a.lockTrial()
	if err != nil {
		return err
	}
	defer lock.Close()
	j, err := a.readJournal()
	if err != nil || j.Trial == nil {
		return err
	}
	return a.revert(ctx, j, errors.New("the agent was killed, or the host restarted, before the file was confirmed"))
}

// revert goes on although ctx has ended. The trial stays in the journal until the old files have taken effect.
func (a *Agent) revert(ctx context.Context, j *journal, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.Timeout)
	defer cancel()
	t := j.Trial
	if j.Revert == nil {
		a.Logger.Warn("going back to the last good files", "cause", cause)
		j.Revert = revertOf(t.Order, cause)
	}
	errJournal := a.save(j) // a full disk must not keep the network down
	err := a.change(ctx, t.After, t.Before)
	if err == nil {
		err = a.await(ctx, 1, func() error { return a.settle(t.After, t.Before, t.Addresses) })
	}
	if err != nil {
		return errors.Join(errJournal, fmt.Errorf("the last good files have not taken effect: %w", err))
	}
	a.Logger.Info("the last good files are in effect")
	j.Trial = nil
	return a.save(j)
}
