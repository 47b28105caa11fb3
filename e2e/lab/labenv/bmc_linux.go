package labenv

import (
	"bufio"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// The account on every BMC.
const (
	BMCUser     = "holdfast"
	BMCPassword = "bmc-MARKER-51"
)

// Chassis is what a BMC switches.
type Chassis struct {
	// Switch is called when the power changes. It may be nil.
	Switch func(on bool)

	mu       sync.Mutex
	off      bool
	commands []string
	delay    time.Duration
}

// DelayPowerOff has the chassis go off only some time after a BMC has told it to.
func (c *Chassis) DelayPowerOff(delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delay = delay
}

// IsOn says whether it has power.
func (c *Chassis) IsOn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.off
}

// Set switches it, as its own button would.
func (c *Chassis) Set(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.off == on && c.Switch != nil {
		c.Switch(on)
	}
	c.off = !on
}

// Commands lists what a BMC has told it, such as "set power 0".
func (c *Chassis) Commands() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]string{}, c.commands...)
}

func (c *Chassis) obey(command string) string {
	if command == "get power" {
		if c.IsOn() {
			return "power:1"
		}
		return "power:0"
	}
	c.mu.Lock()
	c.commands = append(c.commands, command)
	delay := c.delay
	c.mu.Unlock()
	if command == "set power 0" && delay > 0 {
		time.AfterFunc(delay, func() { c.Set(false) })
	} else if strings.HasPrefix(command, "set power") {
		c.Set(command == "set power 1")
	}
	return ""
}

// StartBMC runs OpenIPMI's simulator on port 623 of an address in the namespace.
func StartBMC(t testing.TB, ns *Namespace, address string, chassis *Chassis) *harness.Process {
	t.Helper()
	listener := ns.Listen(t, "127.0.0.1:0")
	dir := Dir(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			command, _ := bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintln(conn, chassis.obey(strings.TrimSpace(command)))
			_ = conn.Close()
		}
	}()
	script := harness.WriteFile(t, dir, "chassis", `exec 3<>/dev/tcp/`+strings.Replace(listener.Addr().String(), ":", "/",
		1)+`; echo "$*" >&3; read -r answer <&3; echo "$answer"`)
	config := harness.WriteFile(t, dir, "lan.conf", fmt.Sprintf(`name "lab"
set_working_mc 0x20
startlan 1
  addr %s 623
  priv_limit admin
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "/bin/bash %s"
serial 15 127.0.0.1 9002 codec VM
startnow false
user 2 true "%s" "%s" admin 32 md5
`, address, script, BMCUser, BMCPassword))
	board := harness.WriteFile(t, dir, "board",
		"mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n")
	process := harness.Background(t,
		ns.Command(Need(t, "ipmi_sim", "openipmi"), "-c", config, "-f", board, "-s", dir, "-n"))
	require.Eventually(t, func() bool {
		said, _ := ns.Command("ss", "-Hlun").Output()
		return strings.Contains(string(said), ":623")
	}, Patience, Tick)
	return process
}
