package pair

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// KillDatabase ends the postmaster and its children as kill -9 does.
func (h *Host) KillDatabase() {
	lock, err := os.ReadFile(h.DataDir() + "/postmaster.pid")
	require.NoError(h.t, err)
	postmaster := strings.Fields(string(lock))[0]
	children, _ := exec.Command("pgrep", "-P", postmaster).Output()
	for _, text := range append([]string{postmaster}, strings.Fields(string(children))...) {
		pid, _ := strconv.Atoi(text)
		_ = syscall.Kill(pid, syscall.SIGKILL) // a child may just have ended
	}
}
