//go:build !linux

package agent

import (
	"errors"
	"net/netip"
	"os/exec"

	"holdfast/backend/wire"
)

var errNotLinux = errors.New("the agent runs on Linux alone")

func endWithParent(*exec.Cmd) {}

// Observe implements System.
func (Host) Observe() ([]wire.NIC, []string, error) { return nil, nil, errNotLinux }

// RemoveLink implements System.
func (Host) RemoveLink(string) error { return errNotLinux }

// RemoveAddress implements System.
func (Host) RemoveAddress(netip.Prefix) error { return errNotLinux }
