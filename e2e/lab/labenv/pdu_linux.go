package labenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// PDUCommunity is the SNMP community of a PDU.
const PDUCommunity = "community-MARKER-3"

// The tables of an APC MasterSwitch. An outlet is 1 when it is on, and 2 when it is off.
const (
	outletStates = ".1.3.6.1.4.1.318.1.1.4.4.2.1.3"
	outletNames  = ".1.3.6.1.4.1.318.1.1.4.4.2.1.4"
)

// PDU is snmpd, serving the tables of a power strip with eight outlets. They are named host-1 to host-8.
type PDU struct {
	t  testing.TB
	ns *Namespace
}

// StartPDU serves a PDU whose outlets are all on, at 127.0.0.1:161 in a namespace.
func StartPDU(t testing.TB, ns *Namespace) *PDU {
	t.Helper()
	Need(t, "snmpget", "snmp")
	config := []string{"agentaddress udp:127.0.0.1:161", "rwcommunity " + PDUCommunity + " 127.0.0.1"}
	for outlet := 1; outlet <= 8; outlet++ {
		config = append(config,
			fmt.Sprintf("override -rw %s.%d integer 1", outletStates, outlet),
			fmt.Sprintf("override %s.%d octet_str host-%[2]d", outletNames, outlet))
	}
	dir := Dir(t)
	file := filepath.Join(dir, "pdu.conf")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(config, "\n")+"\n"), 0o600))
	server := ns.Command(Need(t, "snmpd", "snmpd"), "-f", "-C", "-c", file, "-I", "-smux", "-Lf", dir+"/log")
	server.Env = append(os.Environ(), "SNMP_PERSISTENT_DIR="+dir, "MIBS=")
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	pdu := &PDU{t: t, ns: ns}
	pdu.IsOn(1) // which asks until the server answers
	return pdu
}

func (p *PDU) ask(program string, args ...string) string {
	common := []string{"-m", "", "-Oqv", "-v2c", "-c", PDUCommunity, "-t", "0.2", "-r", "100", "127.0.0.1"}
	return Output(p.t, p.ns.Command(program, append(common, args...)...))
}

// IsOn reads an outlet without a fence agent.
func (p *PDU) IsOn(outlet int) bool {
	return p.ask("snmpget", fmt.Sprintf("%s.%d", outletStates, outlet)) == "1"
}

// SwitchOff switches an outlet off without a fence agent.
func (p *PDU) SwitchOff(outlet int) {
	p.ask("snmpset", fmt.Sprintf("%s.%d", outletStates, outlet), "i", "2")
}
