package simulation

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
}

func (s *scenario) play(words []string) {
	with := slices.Index(words, "with")
	switch words[0] {
	case "#":
	case "sites": // sites a b with power role
		s.world = newWorld(words[1:with])
		s.strict, s.automatic = true, true
		s.p = s.addPlan("db", words[with+1:])
	case "plan": // plan web with power role
		s.p = s.addPlan(words[1], words[with+1:])
	case "set":
		s.setAll(words[1:])
	case "off":
		s.switchHost(words[1], func() { s.engaged["power-"+words[1]] = true })
	case "owner":
		s.adoptRunning(words[1])
	case "at":
		s.runUntil(s.zero + s.duration(words[1]))
		s.p = s.plans[0]
		if id, named := strings.CutSuffix(words[2], ":"); named { // at 1s web: failover b
			s.p = s.plans[slices.IndexFunc(s.plans, func(p *protected) bool { return p.ID == id })]
			words = words[1:]
		}
		s.happen(words[2], strings.Join(words[3:], " "))
		require.Empty(s, s.violation, strings.Join(s.p.notes, "\n"))
	default:
		s.cannotRead()
	}
}

func (s *scenario) cannotRead() { s.Fatalf("cannot read %q", s.line) }

func (s *scenario) adoptRunning(site string) {
	s.runUntil(0)
	for _, p := range s.plans {
		p.apps[site].primary, p.apps[site].leased = true, true
		s.command(p, engine.Adopt, site)
	}
	s.runUntil(10 * time.Second)
	require.Equal(s, engine.Active, s.p.status.State, s.p.failure)
	s.zero, s.actions = s.now, nil
}

func (s *scenario) duration(text string) time.Duration {
	length, err := time.ParseDuration(text)
	require.NoError(s, err, s.line)
	return length
}

func (s *scenario) number(text string) int {
	number, err := strconv.Atoi(text)
	require.NoError(s, err, s.line)
	return number
}

func (s *scenario) setAll(settings []string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if !s.setInWorld(name, value) {
			s.edit(s.p, func(plan *engine.Plan) { s.set(plan, name, value) })
		}
	}
}

// set takes the manual's names, without "_seconds".
func (s *scenario) set(plan *engine.Plan, name, value string) {
	f, auto := &plan.Fencing, &plan.Automatic
	flags := map[string]*bool{
		"ANY": &f.Any, "PARALLEL": &f.Parallel, "escalate": &f.Escalate, "unfence_on_promote": &f.UnfenceOnPromote,
		"fence_on_drift": &f.FenceOnDrift, "allow_network_only_fencing": &f.NetworkOnly, "boots_fenced": &f.BootsFenced,
		"return_to_standby": &f.ReturnToStandby, "attestation": &f.Attesting.Allowed,
		"self_fence": &f.SelfFence.Enabled, "backs_failover": &f.SelfFence.BacksFailover,
		"auto_recover": &f.SelfFence.AutoRecover, "automatic_failover": &auto.Failover,
		"readiness_override": &plan.Override.Allowed, "fail_over_when_dead": &auto.WhenDead,
	}
	times := map[string]*time.Duration{
		"min_failing": &f.Attesting.MinFailing, "after": &f.SelfFence.After, "debt_alert_after": &f.DebtAlertAfter,
		"recheck": &f.Recheck, "fence_timeout": &f.FenceTimeout,
		"primary_unhealthy_for": &auto.Silence, "window": &auto.Window, "cooldown": &auto.Cooldown,
	}
	site, rank, _ := strings.Cut(value, ":")
	at := slices.IndexFunc(plan.Sites, func(other engine.Site) bool { return other.Name == site })
	switch {
	case flags[name] != nil:
		*flags[name] = value != "false"
	case times[name] != nil:
		*times[name] = s.duration(value)
	case name == "application_health", name == "fail_over":
		auto.Health = &engine.Health{UnhealthyFor: time.Minute, Interval: 10 * time.Second, FailOver: name == "fail_over"}
	case name == "max_automatic_failovers":
		auto.Most = s.number(value)
	case name == "max_lag":
		plan.Override.MaxLagSeconds = new(s.duration(value).Seconds())
	case name == "never_promote": // never_promote=b
		plan.Sites[at].NeverPromote = true
	case name == "priority": // priority=c:1
		plan.Sites[at].Priority = s.number(rank)
	case name == "depends_on": // depends_on=db,same_site,follow
		plan.DependsOn = []engine.Dependency{{
			ID: strings.Split(value, ",")[0], State: engine.Active,
			SameSite: strings.Contains(value, "same_site"), Follow: strings.Contains(value, "follow"),
		}}
	default:
		s.cannotRead()
	}
}

func (s *scenario) setInWorld(name, value string) (known bool) {
	subject, detail, _ := strings.Cut(value, ":")
	switch name {
	case "--automatic-failover":
		s.automatic = value != "false"
	case "stops_voters":
		s.colocate()
	case "positions":
		s.p.positions = true
	case "quorum_commit":
		s.p.quorumCommit = true
	case "synchronous": // with the time after which to relax, or 0s
		s.makeSynchronous(s.p, s.duration(value))
	case "only": // only=role-a:a lets one site's node alone call a controller
		s.reach[subject] = []string{detail}
	case "no_voter": // no_voter=a moves that site's node to the witness's site
		s.node(subject).site = "w"
	case "boot": // boot=c:5m
		s.hosts[subject].bootTime = s.duration(detail)
	default:
		return false
	}
	return true
}

func (w *world) makeSynchronous(p *protected, relaxAfter time.Duration) {
	w.editBindings(p, "", func(b *engine.Binding) {
		if b.Role == driver.RoleReadiness {
			p.apps[b.Site].replication, b.RelaxAfter = driver.Synchronous, relaxAfter
		}
	})
}

func (s *scenario) happen(subject, phrase string) {
	name, event, _ := strings.Cut(phrase, " ")
	switch subject {
	case "expect":
		for expectation := range strings.SplitSeq(phrase, "; ") {
			s.expect(expectation)
		}
	case "set":
		s.setAll(strings.Fields(phrase))
	case "adopt", "failover", "switchover", "fence", "standby", "rebuild", "restart", "abort":
		s.command(s.p, engine.Kind(subject), phrase)
	case "attest", "override", "retire", "pause", "resume", "rearm", "restore":
		s.operate(subject, phrase)
	case "site":
		s.disturbedAt = s.now
		s.happenAt(name, event)
	case "node":
		s.happenTo(s.node(name), event)
	case "link": // link a-w is cut
		s.cut[name] = true
	case "network": // network heals
		s.disturbedAt = s.now
		clear(s.cut)
	case "clock": // clock steps two hours
		s.wallShift += 2 * time.Hour
	default:
		s.disturbedAt = s.now
		s.happenToController(subject, phrase)
	}
}

func (s *scenario) operate(verb, about string) {
	switch {
	case verb == "attest":
		s.attest(s.p, about)
	case verb == "retire":
		s.change(s.p, func(status engine.Status) (engine.Status, error) { return engine.Retire(s.p.Plan, status, about) })
	case verb == "override" && about == "unknown":
		s.accept(s.p, engine.Override{UnknownLag: true})
	case verb == "override":
		s.accept(s.p, engine.Override{MaxLagSeconds: s.duration(about).Seconds()})
	case verb == "pause":
		s.pause(s.p, s.duration(about))
	case verb == "resume":
		s.pause(s.p, 0)
	case verb == "restore":
		s.restore()
	default:
		s.change(s.p, engine.Rearm)
	}
}

func (s *scenario) happenToController(controller, phrase string) {
	last := phrase[strings.LastIndex(phrase, " ")+1:]
	resource, rebound := strings.CutPrefix(phrase, "is bound to ")
	switch {
	case slices.Contains(allFaults, phrase), phrase == stalls, phrase == obstructed:
		s.faults[controller] = phrase
	case rebound:
		s.editBindings(s.p, controller, func(b *engine.Binding) { b.Resource = either(last == "host", "", resource) })
	case phrase == "claims to stop its node":
		s.editBindings(s.p, controller, func(b *engine.Binding) { b.StopsVoters = []string{b.Site} })
	case phrase == "gets another id":
		s.editBindings(s.p, controller, func(b *engine.Binding) { b.ID = "new-" + b.ID })
	case phrase == "is unbound":
		s.unbind(controller)
	case phrase == "gets another address":
		s.readdress(controller, s.now.String())
	case strings.HasPrefix(phrase, "holds epoch "):
		s.p.epochs[controller] = uint64(s.number(last))
	case strings.HasPrefix(phrase, "forgets, and points at "):
		s.p.pointsAt = last
	case phrase == "is disarmed by hand":
		s.deadMen[controller].state = driver.Disarmed
	case phrase == "is emptied":
		s.deadMen[controller].state = driver.Tripped
	case strings.HasPrefix(phrase, "is fed by hand for "):
		*s.deadMen[controller] = deadMan{s.deadMen[controller].site, driver.Armed, s.now + s.duration(last)}
	case phrase == "is switched on by hand", phrase == "is switched off by hand":
		b, _ := s.p.Binding(controller)
		s.switchHost(b.Site, func() { s.engaged[controller] = strings.Contains(phrase, " on ") })
	default:
		s.cannotRead()
	}
}

func (s *scenario) unbind(id string) {
	s.edit(s.p, func(plan *engine.Plan) {
		for i, site := range plan.Sites {
			plan.Sites[i].Bindings = slices.DeleteFunc(site.Bindings, func(b engine.Binding) bool { return b.ID == id })
		}
	})
}

// takeOutAndAddAgain leaves a second between the two edits.
func (s *scenario) takeOutAndAddAgain(name string) {
	sites := s.p.Sites
	s.edit(s.p, func(plan *engine.Plan) {
		plan.Sites = slices.DeleteFunc(plan.Sites, func(site engine.Site) bool { return site.Name == name })
	})
	s.run(time.Second)
	s.edit(s.p, func(plan *engine.Plan) { plan.Sites = sites })
}

func (s *scenario) happenAt(site, event string) {
	h, a := s.hosts[site], s.p.apps[site]
	events := map[string]func(){
		"is powered on by hand": func() {
			s.engaged["power-"+site], h.unplugged = false, false
			s.tampered = !s.p.Fencing.BootsFenced
		},
		"is rebuilt as a standby": func() {
			a.primary, s.engaged["power-"+site] = false, false
		},
		"is powered off by hand":     func() { s.engaged["power-"+site] = true },
		"is unplugged":               func() { h.unplugged = true },
		"hangs":                      func() { h.hung = true },
		"dies":                       func() { h.hung, s.node(site).up = true, false },
		"is cut off":                 func() { s.cut[site] = true },
		"is promoted by hand":        func() { a.primary, s.tampered = true, true },
		"has its queue promoted":     func() { a.queue, s.tampered = true, true },
		"is demoted by hand":         func() { a.primary = false },
		"does not know its lag":      func() { a.lag = nil },
		"says that it is not ready":  func() { a.unready = true },
		"cannot catch up":            func() { a.lag, a.stuck = new(1.0), true },
		"loses its stream":           func() { a.severed, a.partedAt = true, s.now },
		"has its stream again":       func() { a.severed, a.partedAt = false, 0 },
		"stops receiving unawares":   func() { a.oblivious = true },
		"loses data":                 func() { s.loseData(s.p, site) },
		"is another server":          func() { s.replaceServer(s.p, site) },
		"stops waiting for standbys": func() { a.replication = "" },
		"is added anew":              func() { s.takeOutAndAddAgain(site) },
		"falls ill":                  func() { a.sick = true },
		"falls ill for good":         func() { a.sick, a.incurable = true, true },
		"loses its server":           func() { s.stopServer(s.p, site, false) },
		"loses its server for good":  func() { s.stopServer(s.p, site, false); a.incurable = true },
		"shuts its server down":      func() { s.stopServer(s.p, site, true) },
		"starts its server":          func() { a.stopped, a.shutDown = false, false },
		"gets well":                  func() { a.sick = false },
	}
	if lag, found := strings.CutPrefix(event, "lacks the files of "); found {
		a.filesLag = s.duration(lag).Seconds()
		return
	}
	if events[event] == nil {
		s.setLag(s.p, site, new(s.duration(strings.TrimPrefix(event, "lags by ")).Seconds()))
		return
	}
	s.switchHost(site, events[event])
}

func (s *scenario) happenTo(n *node, event string) {
	switch event {
	case "is killed":
		n.up = false
	case "stops cleanly":
		s.stopCleanly(n, 0)
	case "starts":
		s.start(n)
	case "takes over":
		s.elect(n)
	default:
		n.frozenUntil = s.now + s.duration(strings.TrimPrefix(event, "freezes for "))
	}
}
