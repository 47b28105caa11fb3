package address

import (
	"encoding/hex"
	"fmt"
	"net"
	"strings"
)

const (
	ethernetBytes   = 6
	infinibandBytes = 20
)

// ParseMAC reads an Ethernet or InfiniBand address as servers, switches and
// spreadsheets spell it, and returns it in lower case with colons.
func ParseMAC(text string) (string, error) {
	mac, err := hex.DecodeString(macDigits(strings.TrimSpace(text)))
	if err != nil || (len(mac) != ethernetBytes && len(mac) != infinibandBytes) {
		return "", fmt.Errorf("%q is not a MAC address; write it like 0c:c4:7a:1e:a9:5c", text)
	}
	return net.HardwareAddr(mac).String(), nil
}

// macDigits drops the separators, or returns "" when the groups are uneven.
func macDigits(text string) string {
	at := strings.IndexAny(text, ":-. ")
	if at < 0 {
		return text
	}
	groups := strings.Split(text, text[at:at+1])
	perByte := len(groups) == ethernetBytes || len(groups) == infinibandBytes
	for i, group := range groups {
		if perByte && len(group) == 1 { // BSD's arp drops leading zeros
			groups[i] = "0" + group
		}
		if len(groups[i]) != len(groups[0]) || len(groups[i])%2 != 0 {
			return ""
		}
	}
	return strings.Join(groups, "")
}
