package haproxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

var pidLine = regexp.MustCompile(`(?m)^Pid: (\d+)$`)

// oldProcessesOnHost finds the other processes that run HAProxy's program with the same configuration files.
func (p process) oldProcessesOnHost(ctx context.Context) (found []oldProcess, _ error) {
	if !p.isLocal() {
		return nil, errOutOfSight
	}
	said, err := p.ask(ctx, "show info")
	if err != nil {
		return nil, err
	}
	match := pidLine.FindStringSubmatch(said)
	if match == nil {
		return nil, p.unexpected(said)
	}
	pid, _ := strconv.Atoi(match[1])
	current, err := procfs.NewProc(pid)
	if err != nil {
		return nil, errOutOfSight
	}
	program, errProgram := current.Comm()
	status, errStatus := current.Stat()
	// In a container, HAProxy has a pid that means another process here.
	if errors.Join(errProgram, errStatus) != nil || !strings.Contains(program, "haproxy") {
		return nil, errOutOfSight
	}
	candidates, err := p.candidates(status)
	if err != nil {
		return nil, errOutOfSight
	}
	latest := scan{pid: pid, started: status.Starttime}
	for _, other := range candidates {
		if other.PID == pid || other.PID == status.PPID {
			continue
		}
		if name, _ := other.Comm(); name == program && isSameInstance(other, current) {
			found = append(found, hostProcess{other})
			latest.old = append(latest.old, other)
		}
	}
	scans.Store(p.address, latest)
	return found, nil
}

// scan holds the old processes that were found beside one current process.
type scan struct {
	pid     int
	started uint64
	old     procfs.Procs
}

// scans holds the latest scan for each address.
var scans sync.Map

// candidates lists all the host's processes only after a reload. Between two, the old ones can only get fewer.
func (p proxy) candidates(current procfs.ProcStat) (procfs.Procs, error) {
	stored, _ := scans.Load(p.address)
	if last, has := stored.(scan); has && last.pid == current.PID && last.started == current.Starttime {
		return last.old, nil
	}
	return procfs.AllProcs()
}

func (p proxy) isLocal() bool {
	host, _, _ := net.SplitHostPort(p.address)
	return strings.HasPrefix(p.address, "unix://") || host == "localhost" || net.ParseIP(host).IsLoopback()
}

// isSameInstance is false only for a process that is seen to have no file or no network in common with the current one.
func isSameInstance(other, current procfs.Proc) bool {
	theirs, errTheirs := other.Namespaces()
	ours, errOurs := current.Namespaces()
	if errTheirs == nil && errOurs == nil && theirs["net"] != ours["net"] {
		return false
	}
	files := configurationOf(current)
	isShared := func(file string) bool { return slices.Contains(files, file) }
	return len(files) == 0 || slices.ContainsFunc(configurationOf(other), isShared)
}

func configurationOf(p procfs.Proc) (files []string) {
	arguments, _ := p.CmdLine()
	for i := 1; i < len(arguments); i++ {
		if arguments[i-1] == "-f" {
			files = append(files, arguments[i])
		}
	}
	return files
}

// hostProcess is an old process whose connections this node reaches through the kernel.
type hostProcess struct{ procfs.Proc }

func (h hostProcess) count(_ context.Context, s selection) (count int, _ error) {
	err := h.eachConnection(s, func(int) error {
		count++
		return nil
	})
	return count, err
}

func (h hostProcess) end(_ context.Context, s selection) error { return h.eachConnection(s, reset) }

// reset ends a connection, and drops what it has not yet delivered. Connecting a socket to AF_UNSPEC does that.
func reset(socket int) error {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	size := unsafe.Sizeof(nowhere)
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&nowhere)), size)
	if errno != 0 {
		return fmt.Errorf("cannot end a connection of HAProxy's old process: %w", errno)
	}
	return nil
}

// eachConnection calls use with a copy of each of the process's sockets that leads to a selected server.
func (h hostProcess) eachConnection(s selection, use func(socket int) error) error {
	handle, err := unix.PidfdOpen(h.PID, 0)
	if err != nil {
		return outOfSightUnlessGone(err)
	}
	defer func() { _ = unix.Close(handle) }()
	descriptors, err := h.FileDescriptors()
	if err != nil {
		return outOfSightUnlessGone(err)
	}
	for _, descriptor := range descriptors {
		socket, err := unix.PidfdGetfd(handle, int(descriptor), 0)
		if errors.Is(err, unix.EBADF) {
			continue // it has been closed meanwhile
		}
		if err != nil {
			return outOfSightUnlessGone(err)
		}
		if s.reaches(peerOf(socket)) {
			err = use(socket)
		}
		if err := errors.Join(err, unix.Close(socket)); err != nil {
			return err
		}
	}
	return nil
}

func outOfSightUnlessGone(err error) error {
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return errOutOfSight
}

// peerOf returns an address that is not valid for anything but a connected socket.
func peerOf(socket int) netip.AddrPort {
	peer, _ := unix.Getpeername(socket)
	switch peer := peer.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(peer.Addr), uint16(peer.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(peer.Addr).Unmap(), uint16(peer.Port))
	}
	return netip.AddrPort{}
}

// reaches reports whether a connection may lead to a selected server.
// If a server's name no longer resolves, that is any to its port which leads to no other server of the backend.
func (s selection) reaches(peer netip.AddrPort) bool {
	hasPort := func(one server) bool { return one.port == peer.Port() || one.port == 0 }
	isAt := func(one server) bool { return one.address == peer.Addr() && hasPort(one) }
	isLost := func(one server) bool { return !one.address.IsValid() && one.port == peer.Port() }
	if !peer.IsValid() {
		return false
	}
	return slices.ContainsFunc(s.servers, isAt) ||
		slices.ContainsFunc(s.servers, isLost) && !slices.ContainsFunc(s.backend.servers, isAt)
}
