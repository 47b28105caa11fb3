package libvirt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"holdfast/backend/failover/driver"
)

// nic is one of a domain's interfaces. It keeps all that it does not know, as libvirt wants the whole of it back.
type nic struct {
	XMLName    xml.Name   `xml:"interface"`
	Attributes []xml.Attr `xml:",any,attr"`
	MAC        struct {
		Address string     `xml:"address,attr"`
		Others  []xml.Attr `xml:",any,attr"`
	} `xml:"mac"`
	Link struct {
		State string `xml:"state,attr"`
	} `xml:"link"`
	Others []element `xml:",any"`
}

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Content    string     `xml:",innerxml"`
}

func (n nic) isDown() bool { return n.Link.State == "down" }

// isPassedThrough is true of a host's own device, whose link libvirt cannot set.
func (n nic) isPassedThrough() bool {
	return slices.Contains(n.Attributes, xml.Attr{Name: xml.Name{Local: "type"}, Value: "hostdev"})
}

// devices are those of the running domain, or those of its next start.
type devices struct {
	Interfaces []nic `xml:"devices>interface"`
	Passed     []struct {
		Type string `xml:"type,attr"`
	} `xml:"devices>hostdev"`
	scope libvirt.DomainDeviceModifyFlags
}

// devices returns those that the domain has now, if it runs, and those that it would start with.
func (d *domain) devices() (all []devices, _ error) {
	read := func(flags libvirt.DomainXMLFlags, scope libvirt.DomainDeviceModifyFlags) error {
		text, err := d.client.DomainGetXMLDesc(d.Domain, flags)
		if err != nil {
			return err
		}
		all = append(all, devices{scope: scope})
		return xml.Unmarshal([]byte(text), &all[len(all)-1])
	}
	var errNow, errNext error
	if d.state != libvirt.DomainShutoff {
		errNow = read(0, libvirt.DomainDeviceModifyLive)
	}
	if d.isPersistent {
		errNext = read(libvirt.DomainXMLInactive, libvirt.DomainDeviceModifyConfig)
	}
	return all, errors.Join(errNow, errNext)
}

// escape says how the domain could reach a network with all its links down, or returns nil.
func (d *domain) escape(all []devices) error {
	if d.isSaved() {
		return errors.New("the domain is saved, and would resume with the links that it had")
	}
	for _, some := range all {
		hasOwnDevice := slices.ContainsFunc(some.Interfaces, nic.isPassedThrough)
		for _, device := range some.Passed {
			hasOwnDevice = hasOwnDevice || device.Type == "pci" || device.Type == "net"
		}
		if hasOwnDevice {
			return errors.New("the domain has a device of the host's, whose link libvirt cannot set; use the fence power")
		}
	}
	return nil
}

func (d *domain) observeNetwork() (driver.Answer, error) {
	if d.isHandingOver() {
		return driver.Answer{}, errHandingOver
	}
	all, err := d.devices()
	if err != nil {
		return driver.Answer{}, err
	}
	isUp := map[string]bool{}
	up := 0
	for _, some := range all {
		for _, one := range some.Interfaces {
			if !one.isDown() && !isUp[one.MAC.Address] {
				up++
			}
			isUp[one.MAC.Address] = isUp[one.MAC.Address] || !one.isDown()
		}
	}
	if len(isUp) == 0 {
		return driver.Answer{}, fmt.Errorf("the domain %s has no interface", d.Name)
	}
	escape := d.escape(all)
	detail := fmt.Sprintf("%d of its %d links are up", up, len(isUp))
	return driver.Either(up == 0 && escape == nil, driver.Fenced, driver.Unfenced, detail).Despite(escape), nil
}

// setLinks sets all the links down, or all but some up.
func (d *domain) setLinks(down bool, keptDown []string) error {
	all, err := d.devices()
	if err != nil {
		return err
	}
	for _, some := range all {
		for _, one := range some.Interfaces {
			wantsDown := down || slices.Contains(keptDown, one.MAC.Address)
			if one.isDown() != wantsDown && !one.isPassedThrough() {
				err = errors.Join(err, d.setLink(one, wantsDown, some.scope))
			}
		}
	}
	return err
}

func (d *domain) setLink(one nic, down bool, scope libvirt.DomainDeviceModifyFlags) error {
	one.Link.State = "up"
	if down {
		one.Link.State = "down"
	}
	text, err := xml.Marshal(one)
	if err != nil {
		return err
	}
	return d.client.DomainUpdateDeviceFlags(d.Domain, string(text), scope)
}
