package vip

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"holdfast/backend/failover/driver"
)

// renewEvery is well within the shortest lifetime.
const renewEvery = 500 * time.Millisecond

// Keeper renews the addresses on this host, so that the kernel takes them off once the node is dead or frozen.
// It needs no quorum. It never adds an address: only the leader's call does.
type Keeper struct {
	config Config
	wake   chan struct{}

	// mu is held throughout each call and each renewal, so no renewal can undo a call.
	mu   sync.Mutex
	held map[netip.Addr]*holding
}

// holding is an address that this host has.
type holding struct {
	// binding has no id until a plan is seen to bind the address.
	binding driver.Bound
	// announceUntil is when a dead node's host has certainly let go. Until then that host may answer for the address.
	announceUntil time.Time
}

// NewKeeper touches nothing.
func NewKeeper(config Config) *Keeper {
	return &Keeper{config: config, wake: make(chan struct{}, 1), held: map[netip.Addr]*holding{}}
}

func lifetimeOf(call driver.Call) time.Duration {
	seconds, _ := strconv.Atoi(call.Params.Text(lifetime))
	return time.Duration(seconds) * time.Second
}

func (k *Keeper) noteTaken(address netip.Addr, lifetime time.Duration) {
	k.held[address] = &holding{announceUntil: time.Now().Add(lifetime + 2*time.Second)}
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// Run renews until the context ends. That is a clean stop, so the addresses then get the node's grace as well.
func (k *Keeper) Run(ctx context.Context) {
	lastFailure := ""
	for ctx.Err() == nil {
		holdsAny, err := k.renewAll(ctx, 0)
		if err != nil && err.Error() != lastFailure && ctx.Err() == nil {
			lastFailure = err.Error()
			k.config.Logger.Error("cannot renew this host's VIPs", "error", err)
		}
		var next <-chan time.Time
		if holdsAny || err != nil {
			next = time.After(renewEvery)
		}
		select {
		case <-next:
		case <-k.wake:
		case <-ctx.Done():
		}
	}
	if _, err := k.renewAll(context.WithoutCancel(ctx), k.config.Grace); err != nil {
		k.config.Logger.Error("cannot renew this host's VIPs for the time that the node is away", "error", err)
	}
}

func (k *Keeper) renewAll(ctx context.Context, extra time.Duration) (holdsAny bool, _ error) {
	bindings, err := k.config.Bindings(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil { // otherwise what was last known stands
		err = k.follow(bindings)
	}
	for address, h := range k.held {
		err = errors.Join(err, k.renew(address, lifetimeOf(h.binding.Call)+h.binding.PausedFor+extra))
	}
	return len(k.held) > 0, err
}

// follow brings the holdings in line with the plans. A binding that names another address now lets the old one
// run out. One that is gone leaves it for good, as deleting a plan leaves its sites as they are.
func (k *Keeper) follow(bindings []driver.Bound) (err error) {
	isBound := map[netip.Addr]bool{}
	for _, binding := range bindings {
		address, _ := netip.ParseAddr(binding.Resource)
		isBound[address] = true
		if k.held[address] == nil {
			k.held[address] = &holding{} // the host may have it from before the node started
		}
		k.held[address].binding = binding
	}
	for address, h := range k.held {
		if isBound[address] || h.binding.ID == "" {
			continue
		}
		wasEdited := slices.ContainsFunc(bindings, func(b driver.Bound) bool {
			return b.Plan == h.binding.Plan && b.ID == h.binding.ID
		})
		if !wasEdited {
			err = errors.Join(err, k.renew(address, forEver))
		}
		delete(k.held, address)
	}
	return err
}

// renew forgets an address that the host does not have.
func (k *Keeper) renew(address netip.Addr, lifetime time.Duration) error {
	held, _, err := find(address)
	if err != nil {
		return err
	}
	if held == nil {
		delete(k.held, address)
		return nil
	}
	link, err := netlink.LinkByIndex(held.LinkIndex)
	if err != nil {
		return err
	}
	if err := put(link, address, lifetime); err != nil {
		return err
	}
	if time.Now().Before(k.held[address].announceUntil) {
		return announce(link.Attrs(), address)
	}
	return nil
}
