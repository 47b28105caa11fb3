package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// System is the host's network.
type System interface {
	// Observe returns the NICs, and the addresses that are in use.
	Observe() (nics []wire.NIC, links []wire.AgentLink, err error)
	// Generate checks the files in root/etc/netplan, and changes nothing outside root.
	Generate(ctx context.Context, root string) error
	// Redefine has the network's service forget how it made its virtual links, and learn that from the present files.
	Redefine(ctx context.Context) error
	Apply(ctx context.Context) error
	// RemoveLink, RemoveMember and RemoveAddress succeed if there is none.
	RemoveLink(name string) error
	RemoveMember(master string, member netplan.Link) error
	RemoveAddress(address netip.Prefix) error
}

// bareAddresses returns the links' addresses without their prefix lengths.
func bareAddresses(links []wire.AgentLink) (addresses []string) {
	for _, link := range links {
		bare, _, _ := strings.Cut(link.Address, "/")
		addresses = append(addresses, bare)
	}
	return addresses
}

// Host is the machine that the agent runs on.
type Host struct{}

// Generate implements System.
func (Host) Generate(ctx context.Context, root string) error {
	return runNetplan(ctx, "generate", "--root-dir", root)
}

// Redefine implements System. Netplan only has networkd reload, after which systemd 250 to 256 make a VLAN anew with
// its old id. The host would then confirm a file that cuts it off at its next boot. A restart leaves the links up.
func (Host) Redefine(ctx context.Context) error {
	if _, err := os.Stat(systemdIsRunning); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := runNetplan(ctx, "generate"); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "systemctl", "try-restart", "systemd-networkd.service")
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("systemd-networkd did not restart (%w): %.600s", err, output)
	}
	return nil
}

// systemdIsRunning is the manager's own socket. The folder that sd_booted(3) looks for will not do: netplan makes it.
const systemdIsRunning = "/run/systemd/private"

// Apply implements System.
func (Host) Apply(ctx context.Context) error { return runNetplan(ctx, "apply") }

func runNetplan(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "netplan", args...)
	cmd.WaitDelay = time.Second
	endWithParent(cmd)
	output, err := cmd.CombinedOutput()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("netplan %s did not finish in time; if the host is that slow, raise the agent's --timeout", args[0])
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("netplan %s failed (%w): %.600s", args[0], err, withoutFrames(netplan.MaskSecrets(string(output))))
	}
	return nil
}

var pythonFrames = regexp.MustCompile(`(?m)^Traceback \(most recent call last\):\n(  .*\n)+`)

// withoutFrames leaves a traceback's last line, which has the cause, within reach of a short message.
func withoutFrames(output string) string { return pythonFrames.ReplaceAllString(output, "") }
