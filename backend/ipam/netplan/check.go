package netplan

import "net/netip"

// maxDevices bounds the checks that compare devices with each other.
const maxDevices = 512

// checker finds the mistakes that involve more than one value: those that
// netplan refuses, and those that it lets through to break a host.
type checker struct {
	*report
	*network
	nics   []NIC
	issued []netip.Addr
	source Source
}

func (c *checker) run() {
	switch {
	case len(c.devices) == 0:
		c.failf("file", "it is empty, which would leave the host with no network; define an interface")
	case len(c.devices) > maxDevices:
		c.failf("file", "it defines more than %d interfaces; check the template's loops", maxDevices)
		return
	}
	c.checkIdentities()
	c.checkAddresses()
	c.checkDefaultRoutes()
	for _, d := range c.devices {
		c.checkStacking(d)
		c.checkMTU(d)
		c.checkRoutes(d)
		c.checkBackend(d)
		if check := sectionChecks[d.section]; check != nil {
			check(c, d)
		}
	}
}

var sectionChecks = map[string]func(*checker, *device){
	ethernets: (*checker).checkEthernet,
	bonds:     (*checker).checkBond,
	vlans:     (*checker).checkVLAN,
	tunnels:   (*checker).checkTunnel,
	bridges:   (*checker).checkBridge,
	vrfs:      (*checker).checkVRF,
}

func (c *checker) require(d *device, keys ...string) {
	for _, key := range keys {
		if !d.has(key) {
			c.failf(d.place(), "has no %s; add one", key)
		}
	}
}
