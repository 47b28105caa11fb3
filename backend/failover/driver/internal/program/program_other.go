//go:build !linux

package program

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// newOutput returns a file with no name.
func newOutput() (*os.File, error) {
	output, err := os.CreateTemp("", "holdfast")
	if err != nil {
		return nil, err
	}
	return output, os.Remove(output.Name())
}

func seal(*os.File) {}
