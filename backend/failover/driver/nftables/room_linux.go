package nftables

import (
	"errors"
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// ruleSize is more than a rule, or the kernel's answer to it, takes of a socket's buffer.
const ruleSize = 4 << 10

// makeRoom lets a socket take the largest table, as a transaction is one message. A limit costs no memory.
func (k *Keeper) makeRoom(socket *netlink.Conn) error {
	const rulesOfAPair = 16
	const wanted = 2 * mostPairs * rulesOfAPair * ruleSize
	if err := errors.Join(socket.SetWriteBuffer(wanted), socket.SetReadBuffer(wanted)); err != nil {
		return err
	}
	room, err := bufferOf(socket)
	k.room.Store(int64(room / ruleSize))
	return err
}

// bufferOf returns the smaller of a socket's buffers. In a container, the host's settings may hold them down.
func bufferOf(socket *netlink.Conn) (size int, _ error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = raw.Control(func(fd uintptr) {
		send, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF)
		receive, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF)
		size = min(send, receive)
	})
	return size, err
}

// hasRoomFor says why a block could not be installed, or returns nil.
func (k *Keeper) hasRoomFor(b block) error {
	if rules := len(b.rules()) * len(hooks); int64(rules) > k.room.Load() {
		return fmt.Errorf("its %d rules are more than this node may send at once; "+
			"raise net.core.wmem_max and net.core.rmem_max to %d", rules, rules*ruleSize)
	}
	return nil
}
