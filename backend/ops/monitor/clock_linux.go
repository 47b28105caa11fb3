package monitor

import "golang.org/x/sys/unix"

// clockIsAdrift only reads. A kernel that will not say is given the benefit of the doubt.
func clockIsAdrift() bool {
	var state unix.Timex
	_, err := unix.Adjtimex(&state)
	return err == nil && state.Status&unix.STA_UNSYNC != 0
}
