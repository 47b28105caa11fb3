package topology

import (
	"net/netip"

	"holdfast/backend/ipam/netplan/syntax"
)

// maxDevices bounds the checks that compare devices with each other.
const maxDevices = 512

// checker finds the mistakes that involve more than one value: those that
// netplan refuses, and those that it lets through to break a host.
type checker struct {
	*syntax.Report
	*Network
	host Host
}

// Host is what the checks need to know of the host that a file is for.
type Host struct {
	MACs []string
	// Issued holds the addresses that Subnets gave the host.
	Issued []netip.Addr
	// Claim is told of each other address on an interface, and fails when that is somebody else's.
	Claim func(netip.Addr) error
}

// Check reports the mistakes that would keep the network from working on a host.
func (n *Network) Check(host Host, r *syntax.Report) {
	c := checker{Report: r, Network: n, host: host}
	c.run()
}

func (c *checker) run() {
	switch {
	case len(c.Devices) == 0 && !c.root.Has("renderer"):
		c.Failf("file", "it is empty, which would leave the host with no network; define an interface")
	case len(c.Devices) > maxDevices:
		c.Failf("file", "it defines more than %d interfaces; check the template's loops", maxDevices)
		return
	}
	c.checkPatchPorts()
	c.checkIdentities()
	c.checkAddresses()
	c.checkDefaultRoutes()
	for _, d := range c.Devices {
		c.checkStacking(d)
		c.checkMTU(d)
		c.checkRoutes(d)
		c.checkBackend(d)
		if check := sectionChecks[d.Section]; check != nil {
			check(c, d)
		}
	}
}

var sectionChecks = map[string]func(*checker, *Device){
	syntax.Ethernets: (*checker).checkEthernet,
	syntax.Wifis:     (*checker).checkWifi,
	syntax.Modems:    (*checker).checkModem,
	syntax.Veths:     (*checker).checkVeth,
	syntax.NMDevices: (*checker).checkPassthrough,
	syntax.Bonds:     (*checker).checkBond,
	syntax.Vlans:     (*checker).checkVLAN,
	syntax.Tunnels:   (*checker).checkTunnel,
	syntax.Bridges:   (*checker).checkBridge,
	syntax.Vrfs:      (*checker).checkVRF,
}

func (c *checker) require(d *Device, keys ...string) {
	for _, key := range keys {
		if !d.Has(key) {
			c.Failf(d.place(), "has no %s; add one", key)
		}
	}
}
