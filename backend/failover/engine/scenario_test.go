package engine_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/engine"
)

// TestScenarios plays the incidents in testdata. Blank lines separate them, and the first line of each names it.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		for text := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
			lines := strings.Split(text, "\n")
			t.Run(strings.TrimPrefix(lines[0], "# "), func(t *testing.T) {
				s := &scenario{T: t}
				for _, s.line = range lines[1:] {
					s.play(strings.Fields(s.line))
				}
				require.True(t, s.checked, "the scenario expects nothing")
			})
		}
	}
}

type scenario struct {
	*testing.T
	*world
	line    string
	start   time.Duration
	checked bool
	// tampered is set once somebody other than Holdfast has made a second site active.
	tampered bool
}

func (s *scenario) play(words []string) {
	switch words[0] {
	case "#":
	case "sites": // sites a b with power role
		with := slices.Index(words, "with")
		s.world = newWorld(words[1:with], words[with+1:])
	case "fencing":
		f := &s.plan.Fencing
		for _, word := range words[1:] {
			*map[string]*bool{"ANY": &f.Any, "PARALLEL": &f.Parallel, "unfence_on_promote": &f.UnfenceOnPromote, "fence_on_drift": &f.FenceOnDrift, "no_escalation": &f.Escalate}[word] = word != "no_escalation"
		}
	case "off":
		s.hosts[words[1]].off = true
	case "owner":
		s.hosts[words[1]].active = true
		s.command(engine.Adopt, words[1])
		s.runUntil(s.now + 10*time.Second)
		require.Equal(s, engine.Active, s.status.State, s.failure)
		s.start, s.actions = s.now, nil
	case "at":
		at, err := time.ParseDuration(words[1])
		require.NoError(s, err, s.line)
		s.runUntil(s.start + at)
		s.happen(words[2], words[3:])
		require.True(s, s.violation == "" || s.tampered, s.violation)
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}

func (s *scenario) happen(subject string, rest []string) {
	phrase := strings.Join(rest, " ")
	switch {
	case subject == "expect":
		for expectation := range strings.SplitSeq(phrase, "; ") {
			s.expect(expectation)
		}
	case slices.Contains([]string{"adopt", "failover", "fence", "abort"}, subject):
		s.command(engine.Kind(subject), phrase)
	case slices.Contains(allFaults, phrase):
		s.faults[subject] = phrase
	case subject == "site":
		s.happenAt(s.hosts[rest[0]], strings.Join(rest[1:], " "))
	case subject == "dns":
		s.pointsAt = strings.TrimPrefix(phrase, "forgets, and points at ")
	case strings.HasPrefix(subject, "node-") && (phrase == "restarts" || phrase == "takes over"):
		s.restart(subject)
	case subject == "node-1" && phrase == "freezes for a minute":
		s.frozenUntil = s.now + time.Minute
	case subject == "clock" && phrase == "steps two hours":
		s.wallShift += 2 * time.Hour
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}

func (s *scenario) happenAt(h *host, phrase string) {
	switch phrase {
	case "is powered on by hand":
		h.off, s.tampered = false, true
	case "is powered off by hand":
		h.off = true
	case "is promoted by hand":
		h.active, s.tampered = true, true
	case "is rebuilt as a standby":
		*h = host{lag: h.lag}
	case "does not know its lag":
		h.lag = nil
	default:
		lag, err := time.ParseDuration(strings.TrimPrefix(phrase, "lags by "))
		require.NoError(s, err, s.line)
		h.lag = new(lag.Seconds())
	}
}

func (s *scenario) expect(expectation string) {
	s.checked = true
	what, want, _ := strings.Cut(expectation, " ")
	list := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
	equal := func(got string) { require.Equal(s, want, got, "%s\n%+v", s.line, s.status) }
	contains := func(got string) {
		require.Contains(s, got, strings.Trim(want, `"`), s.line)
	}
	switch what {
	case "INITIALIZING", "ACTIVE", "FAILING_OVER", "BLOCKED":
		require.EqualValues(s, what, s.status.State, "%s\n%s%s", s.line, s.status.Blocked, s.failure)
		contains(s.status.Blocked)
	case "refused":
		contains(s.refusal)
	case "failed":
		contains(s.failure)
	case "owner":
		equal(cmp.Or(s.status.Owner, "none"))
	case "epoch":
		equal(strconv.FormatUint(s.status.Epoch, 10))
	case "active":
		equal(list(s.activeSites()))
	case "dns":
		equal(s.pointsAt)
	case "site":
		site, _, _ := strings.Cut(want, " ")
		equal(site + " " + string(s.status.Site(site).State))
	case "debts", "drift":
		var sites []string
		for _, site := range s.status.Sites {
			if what == "debts" && s.status.Owes(site.Site) || what == "drift" && site.Drift != "" {
				sites = append(sites, site.Site)
			}
		}
		equal(list(sites))
	case "did": // since the last "did", with retries left out
		var first []string
		for _, action := range s.actions {
			if !slices.Contains(first, action) {
				first = append(first, action)
			}
		}
		equal(list(first))
		s.actions = nil
	case "writes": // since the last "writes"
		if want != "any" {
			equal(strconv.Itoa(s.writes))
		}
		s.writes = 0
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}
