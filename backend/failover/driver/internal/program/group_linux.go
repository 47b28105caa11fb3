package program

import "syscall"

// ownGroup also ends a program with its node, as nothing would hold it to its deadline then.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
