package nftables

import (
	"context"
	"errors"

	"github.com/google/nftables"

	"holdfast/backend/failover/driver"
)

// callBlock is a call to a fence or a shield.
//
// The journal never holds a block that the firewall has not held, so a node that dies in mid-call cannot fence late.
// It may lack one that the firewall holds, and so whoever finds such a block adopts it, unless it is lifted.
func (k *Keeper) callBlock(ctx context.Context, conn *nftables.Conn, b block, call driver.Call) (driver.Answer, error) {
	if _, isHeld := k.journal.blocks[b.name()]; !isHeld {
		// Its binding may just have been edited. If that cannot be followed now, the keeper tries again, and logs it.
		_ = k.followEdits(ctx, conn)
	}
	switch call.Action {
	case driver.Observe:
		found, err := k.observeBlock(ctx, conn, b)
		if found == absent {
			return b.answer(found).Despite(k.hasRoomFor(b)), err
		}
		return b.answer(found), err
	case driver.Fence, driver.Raise:
		if err := k.setBlock(ctx, conn, b); err != nil {
			return driver.Answer{}, err
		}
		_ = k.followEdits(ctx, conn) // so that it is known whose it is before any edit
		return driver.Answer{}, nil
	case driver.Unfence, driver.Lower:
		return driver.Answer{}, k.liftBlock(ctx, conn, b)
	}
	return driver.Answer{}, driver.Unsupported(call)
}

// setBlock installs a block even if its note as lifted cannot be struck out. It is not observed as on until that works.
func (k *Keeper) setBlock(ctx context.Context, conn *nftables.Conn, b block) error {
	wasLifted := k.journal.isLifted(b.name())
	errNote := k.journal.forgetLifted(b.name())
	if err := b.install(ctx, conn); err != nil {
		if wasLifted {
			k.noteLifted(b)
		}
		return err
	}
	k.holdBlock(b)
	return errNote
}

func (k *Keeper) liftBlock(ctx context.Context, conn *nftables.Conn, b block) error {
	_, wasHeld := k.journal.blocks[b.name()]
	if err := k.journal.forgetBlock(b); err != nil {
		return err
	}
	err := b.remove(ctx, conn)
	if err == nil {
		k.noteLifted(b)
	} else if wasHeld {
		k.holdBlock(b)
	}
	return err
}

// observeBlock first undoes what a reload has done, so that shows neither as a lifted fence nor as a new one.
func (k *Keeper) observeBlock(ctx context.Context, conn *nftables.Conn, b block) (condition, error) {
	if held, isHeld := k.journal.blocks[b.name()]; isHeld {
		err := retry(func() error { return k.restoreBlock(conn, held) })
		return whole, errors.Join(err, k.journal.forgetLifted(b.name()))
	}
	var found condition
	err := retry(func() (err error) {
		if err := k.removeLifted(ctx, conn); err != nil {
			return err
		}
		found, err = b.inspect(conn)
		if found != absent && k.journal.isLifted(b.name()) {
			return errComingBack
		}
		return err
	})
	switch {
	case err != nil:
	case found == absent:
		k.noteLifted(b) // an earlier release may have lifted it, or this node just before it died
	case found >= dropping:
		k.holdBlock(b) // the leader is about to rely on it
	}
	return found, err
}

func (k *Keeper) holdBlock(b block) {
	b.Holders = k.journal.blocks[b.name()].Holders
	k.journal.putBlock(b)
	k.wakeUp()
}

// restoreBlock returns nil once the block is whole.
func (k *Keeper) restoreBlock(conn *nftables.Conn, b block) error {
	found, err := b.inspect(conn)
	if err != nil || found == whole {
		return err
	}
	if err := b.install(context.Background(), conn); err != nil {
		return err
	}
	k.config.Logger.Warn("the firewall had lost a "+b.Capability+", and this node has put it back", "table", b.name())
	return nil
}
