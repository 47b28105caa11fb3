//go:build bench

package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

// killWithSlowBMC has the owner's BMC accept the command at once, and cut the power four seconds later.
func killWithSlowBMC(t *testing.T) time.Duration {
	sites := pair.Start(t, pair.Options{})
	sites.East.Chassis.DelayPowerOff(4 * time.Second)
	return gapAcross(t, sites, sites.East, func() {
		anyMoment(time.Second)
		sites.East.Node.Signal(syscall.SIGKILL)
		sites.East.KillDatabase()
	})
}

// stall cuts the owner off for ten seconds, and reports whether it is still the primary a while later.
func stall(t *testing.T, name string, sites *pair.Sites) (stayed bool) {
	client := pair.StartWriter(t, sites.Witness, "127.0.0.1", time.Second)
	defer client.Stop()
	client.AwaitWrites(sites.East)
	started := sites.East.SQL("select pg_postmaster_start_time()")
	anyMoment(time.Second)
	sites.Network.Cut(t, sites.East.NS)
	time.Sleep(10 * time.Second)
	sites.Network.Mend(t, sites.East.NS)
	time.Sleep(25 * time.Second)
	writes := client.Writes()
	stayed = writes[len(writes)-1].Server == sites.East.Address && time.Since(writes[len(writes)-1].Sent) < time.Second
	restarted := started != sites.East.SQL("select pg_postmaster_start_time()")
	report("%s, through a stall of 10 s: %.2f s with no writes; the primary stayed: %t, and was restarted: %t",
		name, client.LongestGap().Seconds(), stayed, restarted)
	return stayed && !restarted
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
	leader := eachOnNewHosts(t, "Holdfast, the leader dies too", killTheLeader)
	synchronous := eachOnNewHosts(t, "Holdfast, synchronous", killHoldfast(pair.Options{
		Third: true, Synchronous: pair.AnyOther(true),
		Edit: func(document string) string { return relaxing.ReplaceAllString(document, "") },
	}))
	eachOnNewHosts(t, "Holdfast, with a BMC that takes 4 s", killWithSlowBMC)
	theirs := eachOnNewHosts(t, "Patroni at ttl 20", killPatroni(lowest, time.Second))
	assert.LessOrEqual(t, ours, theirs/20)
	assert.LessOrEqual(t, leader, theirs/10)
	assert.LessOrEqual(t, synchronous, theirs/10)
	t.Run("Holdfast stalls", func(t *testing.T) { assert.True(t, stall(t, "Holdfast", pair.Start(t, pair.Options{}))) })
	t.Run("Patroni stalls", func(t *testing.T) { stall(t, "Patroni at ttl 20", startPatroni(t, lowest).Sites) })
}

var relaxing = regexp.MustCompile(`(?m)^ +relax_after_seconds.*\n`)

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
	bare := eachOnNewHosts(t, "PostgreSQL alone", switchOverByHand)
	assert.LessOrEqual(t, ours, theirs/3)
	assert.LessOrEqual(t, ours, 2*bare)
}

// switchOverByHand does the least that a lossless switchover takes, with every connection open beforehand
// and nothing written down: it shuts the primary down, promotes the standby and tells HAProxy.
func switchOverByHand(t *testing.T) time.Duration {
	sites := pair.NewSites(t, pair.Layout{})
	sites.StartServers("wal_log_hints = on\nwal_retrieve_retry_interval = 1s", "west")
	require.Empty(t, sites.East.SQL("alter role app superuser"))
	sites.StartProxy(strings.Replace(pair.Example(t, "haproxy.cfg"), "10.0.0.1:5432 disabled", "10.0.0.1:5432", 1))
	return gapAcross(t, sites, sites.East, func() {
		anyMoment(time.Second)
		standby := sites.West.Connect()
		sites.East.SQL("checkpoint")
		postmaster := sites.East.Postmaster()
		require.NoError(t, syscall.Kill(postmaster, syscall.SIGINT))
		for sites.East.Read(sites.East.DataDir()+"/postmaster.pid") != "" {
			time.Sleep(time.Millisecond)
		}
		for query := "select pg_promote(wait => false)"; ; query = "select pg_is_in_recovery()" {
			results, err := standby.Exec(t.Context(), query).ReadAll()
			require.NoError(t, err)
			if string(results[0].Rows[0][0]) == "f" {
				break
			}
			time.Sleep(time.Millisecond)
		}
		proxy, err := net.Dial("unix", sites.Witness.File("/run/haproxy/admin.sock"))
		require.NoError(t, err)
		defer proxy.Close()
		fmt.Fprintln(proxy, "disable server orders/east; enable server orders/west")
		_, _ = io.Copy(io.Discard, proxy)
	})
}

// withDefaultTimes takes the example's own times out.
// The lag that is accepted must then cover a recheck and the detection.
func withDefaultTimes(document string) string {
	const times = `(primary_unhealthy_for|recheck|verify_timeout|secondary_application_timeout)_seconds` +
		`|fail_over_when_dead`
	document = regexp.MustCompile(`(?m)^ +(`+times+`).*\n`).ReplaceAllString(document, "")
	return strings.NewReplacer("after_seconds: 20, ", "", "max_lag_seconds: 25", "max_lag_seconds: 120").Replace(document)
}

func TestBenchPostgreSQLOtherSettings(t *testing.T) {
	eachOnNewHosts(t, "Holdfast, a synchronous pair", killHoldfast(pair.Options{Synchronous: pair.AnyOther(false)}))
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
