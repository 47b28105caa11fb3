package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"time"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// System is the host's network.
type System interface {
	// Observe returns the NICs, and the addresses that are in use, without prefix lengths.
	Observe() (nics []wire.NIC, addresses []string, err error)
	// Generate checks the files in root/etc/netplan, and changes nothing outside root.
	Generate(ctx context.Context, root string) error
	Apply(ctx context.Context) error
	// RemoveLink and RemoveAddress succeed if there is none.
	RemoveLink(name string) error
	RemoveAddress(address netip.Prefix) error
}

// Host is the machine that the agent runs on.
type Host struct{}

// Generate implements System.
func (Host) Generate(ctx context.Context, root string) error {
	return runNetplan(ctx, "generate", "--root-dir", root)
}

// Apply implements System.
func (Host) Apply(ctx context.Context) error { return runNetplan(ctx, "apply") }

func runNetplan(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "netplan", args...)
	cmd.WaitDelay = time.Second
	endWithParent(cmd)
	if output, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("netplan %s failed (%w): %.600s", args[0], err, withoutFrames(netplan.MaskSecrets(string(output))))
	}
	return nil
}

var pythonFrames = regexp.MustCompile(`(?m)^Traceback \(most recent call last\):\n(  .*\n)+`)

// withoutFrames leaves a traceback's last line, which has the cause, within reach of a short message.
func withoutFrames(output string) string { return pythonFrames.ReplaceAllString(output, "") }
