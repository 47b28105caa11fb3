//go:build !linux

package vip

import (
	"errors"

	"holdfast/backend/failover/driver"
)

func open(driver.Settings) (driver.Driver, error) { return nil, errors.New("the type vip needs Linux") }
