package fenceagent

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// metadata is what an agent says of itself.
type metadata struct {
	Name       string  `xml:"name,attr"`
	Parameters []entry `xml:"parameters>parameter"`
	Actions    []entry `xml:"actions>action"`
}

type entry struct {
	Name    string `xml:"name,attr"`
	Content struct {
		Default string `xml:"default,attr"`
	} `xml:"content"`
}

var errNoMetadata = errors.New("is not a fence agent with the actions off and status")

func (a agent) metadata(ctx context.Context) (metadata, error) {
	result, err := a.execute(ctx, "action=metadata\n", "-o", "metadata")
	if err != nil {
		return metadata{}, err
	}
	about, ok := metadataIn(result.stdout)
	if !ok {
		return about, fmt.Errorf("%s %w", a.program, errNoMetadata)
	}
	return about, nil
}

func metadataIn(text string) (about metadata, ok bool) {
	err := xml.Unmarshal([]byte(text), &about)
	return about, err == nil && about.can("off") && about.can("status")
}

func (m metadata) can(action string) bool {
	return slices.ContainsFunc(m.Actions, func(e entry) bool { return e.Name == action })
}

func (m metadata) parameter(name string) (entry, bool) {
	for _, parameter := range m.Parameters {
		if parameter.Name == name || parameter.Name == strings.ReplaceAll(name, "-", "_") {
			return parameter, true
		}
	}
	return entry{}, false
}

// knows refuses a parameter that the agent would only ignore.
func (m metadata) knows(parameters map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if _, known := m.parameter(name); !known {
			return fmt.Errorf("%s has no parameter %s; `%[1]s -o metadata` lists them", m.Name, name)
		}
	}
	return nil
}

// greeting is Get Channel Authentication Capabilities. It opens every IPMI session, so every BMC answers it
// without a password. Not all answer an ASF ping.
var greeting = []byte{
	0x06, 0, 0xff, 0x07, // RMCP
	0, 0, 0, 0, 0, 0, 0, 0, 0, 9, // no session, and the message's length
	0x20, 0x18, 0xc8, 0x81, 0, 0x38, 0x0e, 0x04, 0x35,
}

const probeTimeout = 3 * time.Second

// deviceAddress returns the address that the agent will call, or "" where that cannot be told or tried.
func (m metadata) deviceAddress(parameters map[string]string) string {
	if _, isSNMP := m.parameter("snmp_version"); isSNMP {
		return ""
	}
	host, port := cmp.Or(parameters["ip"], parameters["ipaddr"]), parameters["ipport"]
	// With ssh or ssl, an agent's port is not the one that its metadata names.
	isSet := func(name string) bool { return parameters[name] != "" }
	movesPort := slices.ContainsFunc([]string{"ssh", "ssl", "ssl_secure", "ssl_insecure", "secure"}, isSet)
	if port == "" && !movesPort {
		usual, _ := m.parameter("ipport")
		port = usual.Content.Default
	}
	if host == "" || port == "" {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// probe tries the device's port. It reports false, and no error, where it cannot tell.
func (m metadata) probe(ctx context.Context, parameters map[string]string) (reached bool, err error) {
	address := m.deviceAddress(parameters)
	if address == "" {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	try := connectTCP
	if _, isIPMI := m.parameter("lanplus"); isIPMI {
		try = greetBMC
	}
	if err := try(ctx, address); err != nil {
		return false, driver.Unreachable(address, err)
	}
	return true, nil
}

func connectTCP(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func greetBMC(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := conn.Write(greeting); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 64))
	return err
}
