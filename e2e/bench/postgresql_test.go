//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/pair"
)

const rounds = 5

// gapAcross gives the longest gap of one client that writes every 20 ms through HAProxy,
// while something moves the database.
func gapAcross(t *testing.T, sites *pair.Sites, from *pair.Host, move func()) time.Duration {
	client := pair.StartWriter(t, sites.Witness, "127.0.0.1", 5*time.Second)
	defer client.Stop()
	client.AwaitWrites(from)
	move()
	client.AwaitWrites(sites.Other(from))
	return client.LongestGap()
}

// anyMoment keeps a fault from always coming at the same point of a loop.
func anyMoment(loop time.Duration) { time.Sleep(rand.N(loop)) }

// eachOnNewHosts gives the median, and reports it with every round.
func eachOnNewHosts(t *testing.T, name string, round func(t *testing.T) time.Duration) time.Duration {
	var all []string
	result := median(rounds, func() (gap time.Duration) {
		t.Run(name, func(t *testing.T) { gap = round(t) })
		all = append(all, fmt.Sprintf("%.2f", gap.Seconds()))
		return gap
	})
	report("%s: %.2f s, of %s", name, result.Seconds(), strings.Join(all, " "))
	return result
}

func killHoldfast(options pair.Options) func(*testing.T) time.Duration {
	return func(t *testing.T) time.Duration {
		sites := pair.Start(t, options)
		defer func() { assert.Regexp(t, `power-east +FENCED`, sites.Witness.Node.Run("plan", "report", "orders")) }()
		return gapAcross(t, sites, sites.East, func() {
			anyMoment(time.Second)
			sites.East.Node.Signal(syscall.SIGKILL)
			sites.East.KillDatabase()
		})
	}
}

func killPatroni(settings string, loop time.Duration) func(*testing.T) time.Duration {
	return func(t *testing.T) time.Duration {
		p := startPatroni(t, settings)
		return gapAcross(t, p.Sites, p.East, func() {
			anyMoment(loop)
			p.processes[p.East].Signal(syscall.SIGKILL)
			p.East.KillDatabase()
		})
	}
}

// lowest are the lowest settings that current versions of Patroni accept.
const lowest = "ttl: 20, loop_wait: 1, retry_timeout: 3"

func TestBenchPostgreSQLFailover(t *testing.T) {
	ours := eachOnNewHosts(t, "Holdfast", killHoldfast(pair.Options{}))
	theirs := eachOnNewHosts(t, "Patroni at ttl 20", killPatroni(lowest, time.Second))
	assert.LessOrEqual(t, ours, theirs/10)
}

func TestBenchPostgreSQLSwitchover(t *testing.T) {
	ours := eachOnNewHosts(t, "Holdfast", func(t *testing.T) time.Duration {
		sites := pair.Start(t, pair.Options{})
		return gapAcross(t, sites, sites.East, func() {
			anyMoment(time.Second)
			sites.Witness.Node.Run("plan", "switchover", "orders", "--site", "west")
		})
	})
	theirs := eachOnNewHosts(t, "Patroni", func(t *testing.T) time.Duration {
		p := startPatroni(t, lowest)
		return gapAcross(t, p.Sites, p.East, func() {
			anyMoment(time.Second)
			said := p.ask(http.MethodPost, "10.0.0.1:8008/switchover", `{"leader": "east", "candidate": "west"}`)
			assert.Contains(t, said, "Successfully")
		})
	})
	assert.LessOrEqual(t, ours, theirs/3)
}

// withDefaultTimes takes the example's own times out.
// The lag that is accepted must then cover a recheck and the detection.
func withDefaultTimes(document string) string {
	const times = `(primary_unhealthy_for|recheck|verify_timeout|secondary_application_timeout)_seconds`
	document = regexp.MustCompile(`(?m)^ +`+times+`.*\n`).ReplaceAllString(document, "")
	return strings.NewReplacer("after_seconds: 10, ", "", "max_lag_seconds: 5", "max_lag_seconds: 120").Replace(document)
}

func TestBenchPostgreSQLOtherSettings(t *testing.T) {
	eachOnNewHosts(t, "Holdfast, synchronous", killHoldfast(pair.Options{Synchronous: true}))
	eachOnNewHosts(t, "Holdfast, the leader dies too", killTheLeader)
	eachOnNewHosts(t, "Holdfast's defaults", killHoldfast(pair.Options{Edit: withDefaultTimes}))
	eachOnNewHosts(t, "Patroni, synchronous", killPatroni(lowest+", synchronous_mode: true", time.Second))
	eachOnNewHosts(t, "Patroni at ttl 2", killPatroni("ttl: 2, loop_wait: 1, retry_timeout: 3", time.Second))
	eachOnNewHosts(t, "Patroni's defaults", killPatroni("", 10*time.Second))
}

// killTheLeader has to be quick: leadership leaves a site a second after it has become the owner.
func killTheLeader(t *testing.T) time.Duration {
	sites := pair.Start(t, pair.Options{})
	witness := sites.Witness.Node
	witness.Stop()
	harness.Eventually(t, "west leads", func() bool { return sites.West.Node.Leader() == "west" })
	witness.Start()
	sites.AwaitReady(sites.East, false)
	witness.Run("plan", "switchover", "orders", "--site", "west")
	return gapAcross(t, sites, sites.West, func() {
		assert.Equal(t, "west", witness.Leader())
		sites.West.Node.Kill()
		sites.West.KillDatabase()
	})
}

func TestBenchPostgreSQLStaysPutUnderLoad(t *testing.T) {
	const length = 10 * time.Minute
	sites := pair.Start(t, pair.Options{})
	client := pair.StartWriter(t, sites.Witness, "127.0.0.1", 5*time.Second)
	epoch, end := sites.Status().Epoch, time.Now().Add(length)
	spinners := 4 * runtime.NumCPU()
	for range spinners {
		harness.Background(t, sites.Witness.NS.Command("sha256sum", "/dev/zero"))
	}
	time.Sleep(time.Until(end))
	client.AwaitWrites(sites.East)
	report("with %d busy processes on %d cores for %s: %d writes, and the longest gap was %.2f s",
		spinners, runtime.NumCPU(), length, len(client.Writes()), client.LongestGap().Seconds())
	assert.Equal(t, epoch, sites.Status().Epoch)
	assert.NotContains(t, sites.Witness.Node.Stderr(), "is unhealthy")
	assert.Contains(t, sites.Witness.Node.Run("plan", "report", "orders"), "Operation 1 ", "none was even begun")
}
