package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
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
	// p is the plan that the line is about: the last one named, or at a time the first.
	p       *protected
	line    string
	zero    time.Duration
	checked bool
	// tampered is set once somebody other than Holdfast has made a second site active.
	tampered bool
}

func (s *scenario) play(words []string) {
	switch with := slices.Index(words, "with"); words[0] {
	case "#":
	case "sites": // sites a b with power role
		s.world = newWorld(words[1:with])
		s.strict, s.automatic, s.p = true, true, s.addPlan("db", words[with+1:])
	case "plan": // plan web with power role
		s.p = s.addPlan(words[1], words[with+1:])
	case "set":
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			s.set(name, value)
		}
	case "off":
		s.engaged["power-"+words[1]] = true
	case "owner":
		s.runUntil(0)
		for _, p := range s.plans {
			p.apps[words[1]].primary, p.apps[words[1]].leased = true, true
			s.command(p, engine.Adopt, words[1])
		}
		s.runUntil(10 * time.Second)
		require.Equal(s, engine.Active, s.p.status.State, s.p.failure)
		s.zero, s.actions = s.now, nil
	case "at":
		s.runUntil(s.zero + s.duration(words[1]))
		if s.p = s.plans[0]; strings.HasSuffix(words[2], ":") { // at 1s web: failover b
			s.p, words = s.plans[slices.IndexFunc(s.plans, func(p *protected) bool { return p.ID+":" == words[2] })], words[1:]
		}
		s.happen(words[2], strings.Join(words[3:], " "))
		require.True(s, s.violation == "" || s.tampered, s.violation)
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}

func (s *scenario) duration(text string) time.Duration {
	length, err := time.ParseDuration(text)
	require.NoError(s, err, s.line)
	return length
}

// set takes the reference's names, without "_seconds".
func (s *scenario) set(name, value string) {
	f, auto := &s.p.Fencing, &s.p.Automatic
	if name == "application_health" {
		auto.Health = &engine.Health{UnhealthyFor: time.Minute, Interval: 10 * time.Second}
	}
	health := auto.Health
	if health == nil {
		health = &engine.Health{}
	}
	flags := map[string]*bool{
		"ANY": &f.Any, "PARALLEL": &f.Parallel, "escalate": &f.Escalate, "unfence_on_promote": &f.UnfenceOnPromote, "fence_on_drift": &f.FenceOnDrift,
		"allow_network_only_fencing": &f.NetworkOnly, "boots_fenced": &f.BootsFenced, "return_to_standby": &f.ReturnToStandby,
		"attestation": &f.Attesting.Allowed, "self_fence": &f.SelfFence.Enabled, "backs_failover": &f.SelfFence.BacksFailover,
		"auto_recover": &f.SelfFence.AutoRecover, "automatic_failover": &auto.Failover, "fail_over": &health.FailOver,
		"readiness_override": &s.p.Override.Allowed, "--automatic-failover": &s.automatic, "application_health": new(bool),
	}
	times := map[string]*time.Duration{
		"min_failing": &f.Attesting.MinFailing, "after": &f.SelfFence.After, "debt_alert_after": &f.DebtAlertAfter, "recheck": &f.Recheck,
		"primary_unhealthy_for": &auto.Silence, "window": &auto.Window, "cooldown": &auto.Cooldown,
	}
	switch number, _ := strconv.Atoi(value); {
	case flags[name] != nil:
		*flags[name] = value != "false"
	case times[name] != nil:
		*times[name] = s.duration(value)
	case name == "max_automatic_failovers":
		auto.Most = number
	case name == "max_lag":
		s.p.Override.MaxLagSeconds = new(s.duration(value).Seconds())
	case name == "stops_voters":
		s.colocate()
	case name == "depends_on": // depends_on=db,same_site,follow
		s.p.DependsOn = []engine.Dependency{{ID: "db", State: engine.Active, SameSite: strings.Contains(value, "same_site"), Follow: strings.Contains(value, "follow")}}
	case name == "synchronous": // with the time after which to relax, or 0s
		for _, site := range s.p.Sites {
			s.p.apps[site.Name].replication = driver.Synchronous
			site.Bindings[slices.IndexFunc(site.Bindings, func(b engine.Binding) bool { return b.Role == driver.RoleReadiness })].RelaxAfter = s.duration(value)
		}
	case name == "only": // only=role-a:a lets one site's node alone call a controller
		controller, site, _ := strings.Cut(value, ":")
		s.reach[controller] = []string{site}
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}

func (s *scenario) happen(subject, phrase string) {
	name, event, _ := strings.Cut(phrase, " ")
	switch {
	case subject == "expect":
		for expectation := range strings.SplitSeq(phrase, "; ") {
			s.expect(expectation)
		}
	case subject == "set":
		s.p.Plan = new(*s.p.Plan)
		s.play(append([]string{subject}, strings.Fields(phrase)...))
		s.wakeAll()
	case slices.Contains([]string{"adopt", "failover", "switchover", "fence", "standby", "abort"}, subject):
		s.command(s.p, engine.Kind(subject), phrase)
	case slices.Contains([]string{"attest", "override", "retire", "pause", "resume", "rearm"}, subject):
		s.change(s.p, func(status engine.Status) (engine.Status, error) { return s.word(status, subject, phrase) })
	case slices.Contains(allFaults, phrase):
		s.faults[subject] = phrase
	case subject == "site":
		s.happenAt(name, event)
	case subject == "node":
		s.happenTo(s.node(name), event)
	case subject == "link" && event == "is cut":
		s.cut[name] = true
	case subject == "network" && phrase == "heals":
		clear(s.cut)
	case subject == "dns":
		s.p.pointsAt = strings.TrimPrefix(phrase, "forgets, and points at ")
	case subject == "clock" && phrase == "steps two hours":
		s.wallShift += 2 * time.Hour
	default:
		s.Fatalf("cannot read %q", s.line)
	}
}

func (s *scenario) word(status engine.Status, verb, about string) (engine.Status, error) {
	switch {
	case verb == "attest":
		return engine.Attest(s.p.Plan, status, engine.Attestation{Binding: about, By: []string{"on-call"}, Reason: "unplugged"})
	case verb == "retire":
		return engine.Retire(s.p.Plan, status, about)
	case verb == "override" && about == "unknown":
		return engine.Accept(s.p.Plan, status, engine.Override{UnknownLag: true})
	case verb == "override":
		return engine.Accept(s.p.Plan, status, engine.Override{MaxLagSeconds: s.duration(about).Seconds()})
	case verb == "pause":
		status.Pause = &engine.Pause{Left: s.duration(about)}
	case verb == "resume":
		status.Pause = nil
	default:
		return engine.Rearm(status)
	}
	return status, nil
}

func (s *scenario) happenAt(site, event string) {
	h, a := s.hosts[site], s.p.apps[site]
	events := map[string]func(){
		"is powered on by hand":   func() { s.engaged["power-"+site], h.unplugged, s.tampered = false, false, !s.p.Fencing.BootsFenced },
		"is powered off by hand":  func() { s.engaged["power-"+site] = true },
		"is unplugged":            func() { h.unplugged = true },
		"dies":                    func() { h.hung, s.node(site).up = true, false },
		"is cut off":              func() { s.cut[site] = true },
		"is promoted by hand":     func() { a.primary, s.tampered = true, true },
		"is rebuilt as a standby": func() { a.primary, s.engaged["power-"+site] = false, false },
		"does not know its lag":   func() { a.lag = nil },
		"cannot catch up":         func() { a.lag, a.stuck = new(1.0), true },
		"loses its stream":        func() { a.partedAt = s.now },
		"has its stream again":    func() { a.partedAt = 0 },
		"falls ill":               func() { a.sick = true },
		"falls ill for good":      func() { a.sick, a.incurable = true, true },
		"gets well":               func() { a.sick = false },
	}
	if events[event] == nil {
		a.lag = new(s.duration(strings.TrimPrefix(event, "lags by ")).Seconds())
		return
	}
	s.switchHost(site, events[event])
}

func (s *scenario) happenTo(n *node, event string) {
	switch event {
	case "is killed":
		n.up = false
	case "stops cleanly":
		n.up, n.grace = false, 2*time.Minute
	case "starts":
		s.start(n)
	case "takes over":
		s.elect(n)
	default:
		n.frozenUntil = s.now + s.duration(strings.TrimPrefix(event, "freezes for "))
	}
}
