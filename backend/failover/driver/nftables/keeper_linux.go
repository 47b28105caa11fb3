package nftables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

const (
	// slowCheck finds a change whose event was missed.
	slowCheck = 5 * time.Second
	// retryCheck is the pause after a check that failed.
	retryCheck = 100 * time.Millisecond
	// tries is how often one piece of work starts again because the firewall has changed under it.
	tries = 5
)

// Keeper holds this node's fences, shields and dead-men in the firewall. It needs no leader and no quorum.
//
// It puts back only what a plan still binds. So once a binding is gone, an operator can delete its table by hand.
type Keeper struct {
	config Config
	wake   chan struct{}
	// room is how many rules a transaction can hold.
	room atomic.Int64

	// mu is held throughout each call and each check, so no check can undo a call.
	mu      sync.Mutex
	journal *journal
	// liftedReviewed says that reviewLifted has done its work.
	liftedReviewed bool
}

// NewKeeper reads the journal. It does not touch the firewall.
func NewKeeper(config Config) *Keeper {
	return &Keeper{config: config, wake: make(chan struct{}, 1), journal: openJournal(config.Folder, config.Logger)}
}

// Run checks the firewall at each change to it, until the context ends. It rests while the journal is empty.
func (k *Keeper) Run(ctx context.Context) {
	var listening sync.WaitGroup
	defer listening.Wait()
	startListening := sync.OnceFunc(func() { listening.Go(func() { k.listen(ctx) }) })
	if err := k.adoptBound(ctx); err != nil {
		k.config.Logger.Error("cannot look for this node's fences in the firewall", "error", err)
	}
	lastFailure := ""
	for ctx.Err() == nil {
		if k.isIdle() {
			k.sleep(ctx, time.Hour)
			continue
		}
		startListening()
		err := retry(func() error { return k.check(ctx) })
		if err == nil {
			lastFailure = ""
			k.sleep(ctx, slowCheck)
			continue
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			k.config.Logger.Error("cannot put back what this node keeps in the firewall", "error", err)
		}
		time.Sleep(retryCheck) // not k.sleep: the check's own changes would end that at once
	}
}

func (k *Keeper) isIdle() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.journal.isEmpty()
}

func (k *Keeper) sleep(ctx context.Context, longest time.Duration) {
	select {
	case <-k.wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

func (k *Keeper) wakeUp() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// listen wakes the keeper at each change to the firewall.
func (k *Keeper) listen(ctx context.Context) {
	for {
		err := k.subscribe(ctx)
		if ctx.Err() != nil {
			return
		}
		k.config.Logger.Warn("cannot listen for changes to the firewall", "error", err)
		select {
		case <-time.After(slowCheck):
		case <-ctx.Done():
		}
	}
}

// subscribe does not read the events, as any of them is a reason to check.
func (k *Keeper) subscribe(ctx context.Context) error {
	events, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{Groups: 1 << (unix.NFNLGRP_NFTABLES - 1)})
	if err != nil {
		return err
	}
	defer events.Close()
	stop := context.AfterFunc(ctx, func() { _ = events.Close() })
	defer stop()
	for {
		k.wakeUp()
		// A large reload overflows the socket, which says no less than its events would.
		if _, err := events.Receive(); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return err
		}
	}
}

// withFirewall runs some work that has the journal and a connection to itself.
func (k *Keeper) withFirewall(work func(*nftables.Conn) error) error {
	conn, err := nftables.New(nftables.AsLasting(), nftables.WithSockOptions(k.makeRoom))
	if err != nil {
		return fmt.Errorf("cannot open the firewall: %w", err)
	}
	defer func() { _ = conn.CloseLasting() }()
	k.mu.Lock()
	defer k.mu.Unlock()
	return work(conn)
}

// retry runs some work again if it fails, as it does when someone else changes the firewall meanwhile.
func retry(work func() error) (err error) {
	for range tries {
		err = work()
		if err == nil || errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return err
}

// adoptBound starts to keep what the plans bind and the firewall holds, but the journal lacks.
// That is what an earlier release has set, or what was set just before the node died.
func (k *Keeper) adoptBound(ctx context.Context) error {
	bindings, err := k.config.Bindings(ctx)
	if err != nil || len(bindings) == 0 {
		return err
	}
	spared := k.config.ClusterPorts(ctx)
	return k.withFirewall(func(conn *nftables.Conn) (all error) {
		for _, binding := range bindings {
			var err error
			if binding.Capability == deadManCapability {
				_, err = k.inspectAndAdopt(conn, portOf(binding.Resource))
			} else {
				_, err = k.observeBlock(ctx, conn, blockOf(binding.Call, spared))
			}
			all = errors.Join(all, err)
		}
		return all
	})
}

// check makes the firewall agree with the journal. What closes comes before what opens.
func (k *Keeper) check(ctx context.Context) error {
	return k.withFirewall(func(conn *nftables.Conn) (all error) {
		var open []deadMan
		for _, d := range k.journal.deadMen {
			if d.shouldBeOpen() {
				open = append(open, d)
			} else {
				all = errors.Join(all, k.checkDeadMan(ctx, conn, d))
			}
		}
		all = errors.Join(all, k.followEdits(ctx, conn), k.restoreBlocks(ctx, conn))
		for _, d := range open {
			all = errors.Join(all, k.checkDeadMan(ctx, conn, d))
		}
		all = errors.Join(all, k.removeLifted(ctx, conn))
		k.journal.saveAgain()
		return all
	})
}

// restoreBlocks comes before a closed port is opened, so that no dead-man opens one that a fence should close.
func (k *Keeper) restoreBlocks(ctx context.Context, conn *nftables.Conn) (all error) {
	for _, b := range k.journal.blocks {
		all = errors.Join(all, k.checkBlock(ctx, conn, b))
	}
	return all
}

func (k *Keeper) checkBlock(ctx context.Context, conn *nftables.Conn, b block) error {
	found, err := b.inspect(conn)
	if err != nil || found == whole {
		return err
	}
	isThis := func(binding driver.Bound) bool { return blockOf(binding.Call, nil).name() == b.name() }
	if !k.isBound(ctx, isThis) {
		return errors.Join(k.journal.forgetLifted(b.name()), k.journal.forgetBlock(b))
	}
	return k.restoreBlock(conn, b)
}

func (k *Keeper) checkDeadMan(ctx context.Context, conn *nftables.Conn, d deadMan) error {
	found, err := inspectPort(conn, d.Port)
	if err != nil || !d.differsFrom(found) {
		return err
	}
	isThis := func(binding driver.Bound) bool {
		return binding.Capability == deadManCapability && portOf(binding.Resource) == d.Port
	}
	// A port that should be open is reopened even so: a reload must not close it because its plan has gone.
	// Nor must a boot, as nobody would open it again.
	if (found.unguarded != nil || d.wasDisarmed) && !k.isBound(ctx, isThis) {
		return k.journal.forgetDeadMan(d.Port)
	}
	return k.restoreDeadMan(ctx, conn, d)
}

// isBound reports whether a plan has such a binding. If the plans cannot be read, it takes that to be so.
func (k *Keeper) isBound(ctx context.Context, isThis func(driver.Bound) bool) bool {
	bindings, err := k.config.Bindings(ctx)
	return err != nil || slices.ContainsFunc(bindings, isThis)
}
