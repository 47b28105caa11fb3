//go:build bench

// Package bench measures the built binary, each figure beside its baseline in the same run.
// A missed target fails its test.
package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func report(format string, args ...any) { fmt.Printf("    "+format+"\n", args...) }

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median[T time.Duration | float64](runs int, measure func() T) T {
	results := make([]T, runs)
	for i := range results {
		results[i] = measure()
	}
	slices.Sort(results)
	return results[runs/2]
}

// megabytes reads a line of a process's status, such as VmHWM for the most memory that it has had.
func megabytes(t *testing.T, process *harness.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	require.NoError(t, err)
	kilobytes, err := strconv.ParseFloat(regexp.MustCompile(field + `:\s+(\d+)`).FindStringSubmatch(string(status))[1], 64)
	require.NoError(t, err)
	return kilobytes * 1024 / 1e6
}

// cpuTime returns how much of the processors a process has used. Linux counts it in hundredths of a second.
func cpuTime(t *testing.T, pid int) (used time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(t, err)
	_, afterName, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(afterName)[11:13] {
		ticks, err := strconv.Atoi(field)
		require.NoError(t, err)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }
