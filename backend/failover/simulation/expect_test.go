package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

// expect compares a quoted text as a part, and anything else as a whole.
func (s *scenario) expect(expectation string) {
	s.checked = true
	what, want, _ := strings.Cut(expectation, " ")
	status := s.p.status
	story := fmt.Sprintf("%s\n%s\n%s", s.line, strings.Join(s.p.notes, "\n"), s.violation)
	subject, part, quoted := strings.Cut(want, `"`)
	switch {
	case what == strings.ToUpper(what):
		require.EqualValues(s, what, status.State, story)
		require.Contains(s, status.Blocked, strings.Trim(want, `"`), story)
	case quoted:
		require.Contains(s, s.fact(what, strings.TrimSpace(subject)), strings.TrimSuffix(part, `"`), story)
	case want == "any":
		s.fact(what, want)
	default:
		require.Equal(s, want, s.fact(what, want), story)
	}
}

func (s *scenario) sitesWhere(holds func(site string) bool) string {
	var sites []string
	for _, site := range s.p.status.Sites {
		if holds(site.Site) {
			sites = append(sites, site.Site)
		}
	}
	return list(sites)
}

func (s *scenario) fact(what, about string) string {
	status := &s.p.status
	name, _, _ := strings.Cut(about, " ")
	drifts := func(site string) bool { return status.Site(site).Drift != "" }
	leased := func(site string) bool { return status.Lease(site) == nil }
	shielded := func(site string) bool { return s.engaged["shield-"+site] || s.engaged["wall-"+site] }
	follows := func(site string) bool { return s.p.apps[site].follows == status.Owner && s.streams(s.p, site) }
	overdue := func(debt engine.Debt) bool { return debt.Overdue }
	facts := map[string]func() string{
		"refused":     func() string { return cmp.Or(s.refusal, "none") },
		"failed":      func() string { return cmp.Or(s.p.failure, &engine.Reason{Message: "none"}).Message },
		"reason":      func() string { return describe(status.BlockReason()) },
		"overridable": func() string { return strconv.FormatBool(status.Overridable()) },
		"withheld":    func() string { return cmp.Or(status.Withheld, "none") },
		"owner":       func() string { return cmp.Or(status.Owner, "none") },
		"epoch":       func() string { return strconv.FormatUint(status.Epoch, 10) },
		"active":      func() string { return list(s.activeSites(s.p)) },
		"dns":         func() string { return s.p.pointsAt },
		"leader":      func() string { return s.term.leader.name },
		"site":        func() string { return name + " " + string(status.Site(name).State) },
		"binding":     func() string { return name + " " + s.bindingState(name) },
		"synchronous": func() string { return list(status.Synchronous) },
		"loss":        s.lossInWords,
		"outage":      func() string { return s.p.outage.Round(time.Second).String() },
		"writers":     func() string { return s.sitesWhere(status.TakesWrites) },
		"readers":     func() string { return s.sitesWhere(status.TakesReads) },
		"noted":       func() string { return strings.Join(s.p.notes, "\n") },
		"drill":       func() string { return s.drill(name) },
		"debts":       func() string { return s.sitesWhere(status.Owes) },
		"drift":       func() string { return s.sitesWhere(drifts) },
		"lease":       func() string { return s.sitesWhere(leased) },
		"shields":     func() string { return s.sitesWhere(shielded) },
		"followers":   func() string { return s.sitesWhere(follows) },
		"overdue":     func() string { return strconv.FormatBool(slices.ContainsFunc(status.Debts, overdue)) },
		// These two count from when they were last asked for.
		"did":    s.takeActions,
		"writes": s.takeCommits,
	}
	require.Contains(s, facts, what, s.line)
	return facts[what]()
}

func describe(reason *engine.Reason) string {
	if reason == nil {
		return "none"
	}
	words := []string{string(reason.Code), reason.Site, reason.Binding}
	if reason.LagSeconds != nil {
		words = append(words, fmt.Sprintf("%.0fs", *reason.LagSeconds))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (s *scenario) bindingState(id string) string {
	for _, site := range s.p.status.Sites {
		for _, b := range site.Bindings {
			if b.ID == id {
				return string(b.State)
			}
		}
	}
	return "missing"
}

func (s *scenario) lossInWords() string {
	switch {
	case s.p.loss == nil:
		return "unmeasured"
	case s.p.loss.Unknown:
		return "unknown"
	}
	return fmt.Sprintf("%.0fs", s.p.loss.Seconds)
}

// takeActions leaves retries out.
func (s *scenario) takeActions() string {
	var first []string
	for _, action := range s.actions {
		if !slices.Contains(first, action) {
			first = append(first, action)
		}
	}
	s.actions = nil
	return list(first)
}

func (s *scenario) takeCommits() string {
	commits := s.commits
	s.commits = 0
	return strconv.Itoa(commits)
}

func (w *world) rehearse(p *protected, site string) engine.Rehearsal {
	answers := map[string]driver.Answer{}
	for _, b := range p.Bindings() {
		answers[b.ID] = w.observe(p, b)
		if w.isMute(b) || !w.inSight(w.term.leader, b) {
			answers[b.ID] = driver.Answer{State: driver.Unknown, Detail: "no answer"}
		}
	}
	command := engine.Command{Kind: engine.Failover, Site: site}
	return engine.Rehearse(p.Plan, p.status, w.surroundings(p), w.term.leader.name, command, answers)
}

func (s *scenario) drill(site string) string {
	rehearsal := s.rehearse(s.p, site)
	return strings.Join(append(rehearsal.Steps, cmp.Or(rehearsal.Blocked, "Done")), ". ")
}
