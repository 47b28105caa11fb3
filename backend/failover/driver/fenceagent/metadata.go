package fenceagent

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"net"
	"slices"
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

func (a agent) metadata(ctx context.Context) (metadata, error) {
	result, err := a.execute(ctx, "action=metadata\n", "-o", "metadata")
	about, ok := metadataIn(result.stdout)
	if err == nil && !ok {
		err = fmt.Errorf("%s is not a fence agent with the actions off and status", a.program)
	}
	return about, err
}

func metadataIn(text string) (about metadata, ok bool) {
	ok = xml.Unmarshal([]byte(text), &about) == nil && about.can("off") && about.can("status")
	return about, ok
}

func (m metadata) can(action string) bool {
	return slices.ContainsFunc(m.Actions, func(e entry) bool { return e.Name == action })
}

func (m metadata) parameter(name string) (entry, bool) {
	if at := slices.IndexFunc(m.Parameters, func(e entry) bool { return e.Name == name }); at >= 0 {
		return m.Parameters[at], true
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

// presencePing is RMCP's, which a BMC answers without a password.
var presencePing = []byte{0x06, 0, 0xff, 0x06, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0}

const probeTimeout = 3 * time.Second

// probe tries the device's port. It reports false, and no error, where it cannot tell.
func (m metadata) probe(ctx context.Context, parameters map[string]string) (reached bool, err error) {
	usual, _ := m.parameter("ipport")
	host, port := cmp.Or(parameters["ip"], parameters["ipaddr"]), cmp.Or(parameters["ipport"], usual.Content.Default)
	_, isIPMI := m.parameter("lanplus")
	_, isSNMP := m.parameter("snmp_version")
	// With ssh or ssl, an agent's port is not the one that its metadata names.
	if movesPort := parameters["ssh"]+parameters["ssl"]+parameters["ssl_secure"]+parameters["ssl_insecure"]+parameters["secure"] != ""; host == "" || port == "" || isSNMP || movesPort && parameters["ipport"] == "" {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := net.JoinHostPort(host, port)
	conn, err := new(net.Dialer).DialContext(ctx, map[bool]string{true: "udp", false: "tcp"}[isIPMI], address)
	if err != nil {
		return false, driver.Unreachable(address, err)
	}
	defer conn.Close()
	if deadline, _ := ctx.Deadline(); isIPMI {
		_, errWrite := conn.Write(presencePing)
		errDeadline := conn.SetDeadline(deadline)
		if _, err := conn.Read(make([]byte, 64)); cmp.Or(errWrite, errDeadline, err) != nil {
			return false, driver.Unreachable(address, cmp.Or(errWrite, errDeadline, err))
		}
	}
	return true, nil
}
