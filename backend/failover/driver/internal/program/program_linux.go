package program

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownGroup also ends a program with its node, as nothing would hold it to its deadline then.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// newOutput returns a file in memory.
func newOutput() (*os.File, error) {
	descriptor, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptor), "output"), nil
}

// seal keeps a daemon that has inherited an output from filling the memory. Its writes fail, with no signal.
func seal(output *os.File) { _, _ = unix.FcntlInt(output.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW) }
