//go:build !linux

package vip

import (
	"context"
	"errors"

	"holdfast/backend/failover/driver"
)

// Keeper has nothing to keep on this system.
type Keeper struct{}

// NewKeeper returns a keeper that refuses every call.
func NewKeeper(Config) *Keeper { return &Keeper{} }

// Run returns at once.
func (*Keeper) Run(context.Context) {}

func (*Keeper) open(driver.Settings) (driver.Driver, error) {
	return nil, errors.New("the type vip needs Linux")
}
