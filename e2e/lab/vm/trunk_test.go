//go:build lab

package vm

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"holdfast/e2e/lab/labenv"
)

// trunk is a switch with two ports for a guest. The test's own network is on VLAN 101 of both, as 10.0.1.1.
// It is written here since the kernel that runs the tests may have no VLANs.
type trunk struct{ guestEnds []*os.File }

// vlanTag stands after a frame's two MACs: the type 802.1Q, and the id.
var vlanTag = []byte{0x81, 0x00, 0, 101}

const macsLength = 12

func newTrunk(t *testing.T) *trunk {
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: "tap0"}, Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI, Queues: 1,
	}
	require.NoError(t, netlink.LinkAdd(tap))
	own := labenv.Own(t)
	own.IP(t, "address add 10.0.1.1/24 dev tap0")
	own.IP(t, "link set tap0 up")

	s, access := &trunk{}, tap.Fds[0]
	var ports []*os.File
	for range 2 {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		port := os.NewFile(uintptr(ends[0]), "port")
		ports, s.guestEnds = append(ports, port), append(s.guestEnds, os.NewFile(uintptr(ends[1]), "guest"))
		go eachFrame(port, func(frame []byte) {
			if rest, tagged := bytes.CutPrefix(frame[macsLength:], vlanTag); tagged {
				_, _ = access.Write(slices.Concat(frame[:macsLength], rest)) // a switch may drop a frame
			}
		})
	}
	go eachFrame(access, func(frame []byte) {
		for _, port := range ports {
			_ = unix.Send(int(port.Fd()), slices.Concat(frame[:macsLength], vlanTag, frame[macsLength:]), unix.MSG_DONTWAIT)
		}
	})
	return s
}

func eachFrame(port *os.File, forward func([]byte)) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := port.Read(buffer)
		if err != nil {
			return
		}
		if n > macsLength {
			forward(buffer[:n])
		}
	}
}
