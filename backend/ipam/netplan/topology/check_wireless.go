package topology

import (
	"slices"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
)

func (c *checker) checkWifi(d *Device) {
	c.checkMatch(d)
	if len(d.Get("access-points").All()) == 0 {
		c.Failf(d.place(), "has no access-points; add the network that it is to join")
	}
	wakers := d.Get("wakeonwlan").All()
	isExclusive := func(v *syntax.Value) bool { return v.Text == "default" }
	if len(wakers) > 1 && slices.ContainsFunc(wakers, isExclusive) {
		c.Failf(d.place(), "wakeonwlan has default beside other events; keep one or the other")
	}
	networkd := d.Backend != syntax.NetworkManager
	if networkd && d.Has("match") && !d.Has("set-name") {
		c.Failf(d.place(), "networkd cannot find a Wi-Fi card by match alone; add set-name, or name the card itself")
	}
	if networkd && slices.ContainsFunc(wakers, func(v *syntax.Value) bool { return v.Text == "tcp" }) {
		c.Failf(d.place(), "networkd cannot wake on tcp; remove that, or use renderer: NetworkManager")
	}
	for _, point := range d.Get("access-points").All() {
		if networkd && point.Str("mode") == "ap" {
			c.Failf(d.place(), "networkd cannot run an access point; use renderer: NetworkManager")
		}
		if networkd && point.Has("password") && !isPassphrase(point.Str("password")) {
			c.Failf(d.place(), "the password of %s must have 8 to 63 characters, or be 64 hex digits", point.Key)
		}
	}
}

func isPassphrase(text string) bool {
	isKey := len(text) == 64 && strings.Trim(text, "0123456789abcdefABCDEF") == ""
	return isKey || len(text) >= 8 && len(text) <= 63 || strings.HasPrefix(text, "secret(")
}

func (c *checker) checkModem(d *Device) {
	c.checkMatch(d)
	if d.Backend != syntax.NetworkManager {
		c.Failf(d.place(), "networkd cannot run a modem; add renderer: NetworkManager")
	}
}

func (c *checker) checkPassthrough(d *Device) {
	if !d.Get("networkmanager").Get("passthrough").Has("connection.type") {
		c.Failf(d.place(), "has no connection.type; add it under networkmanager.passthrough")
	}
}
