//go:build !linux

package agent

import (
	"errors"
	"net/netip"
	"os/exec"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

var errNotLinux = errors.New("the agent runs on Linux alone")

func endWithParent(*exec.Cmd) {}

// Observe implements System.
func (Host) Observe() ([]wire.NIC, []wire.AgentLink, error) { return nil, nil, errNotLinux }

// RemoveLink implements System.
func (Host) RemoveLink(string) error { return errNotLinux }

// RemoveMember implements System.
func (Host) RemoveMember(string, netplan.Link) error { return errNotLinux }

// RemoveAddress implements System.
func (Host) RemoveAddress(netip.Prefix) error { return errNotLinux }
