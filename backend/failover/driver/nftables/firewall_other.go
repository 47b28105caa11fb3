//go:build !linux

package nftables

import (
	"errors"

	"holdfast/backend/failover/driver"
)

func open(driver.Settings) (driver.Driver, error) {
	return nil, errors.New("the type nftables needs Linux")
}
