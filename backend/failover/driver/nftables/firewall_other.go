//go:build !linux

package nftables

import (
	"context"
	"errors"
	"time"

	"holdfast/backend/failover/driver"
)

// Keeper has nothing to keep on this system.
type Keeper struct{}

// NewKeeper returns a keeper that refuses every call.
func NewKeeper(Config) *Keeper { return &Keeper{} }

// Run returns at once.
func (*Keeper) Run(context.Context) {}

var errNeedsLinux = errors.New("the type nftables needs Linux")

// GuardClosed fails.
func (*Keeper) GuardClosed(Port) error { return errNeedsLinux }

// OpenToReaders fails.
func (*Keeper) OpenToReaders(Port, time.Duration, func() bool) error { return errNeedsLinux }

// CloseToReaders has nothing to close.
func (*Keeper) CloseToReaders(Port) error { return nil }

func (*Keeper) open(driver.Settings) (driver.Driver, error) {
	return nil, errNeedsLinux
}
