package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

func (s *scenario) sitesWhere(holds func(engine.SiteStatus) bool) string {
	var sites []string
	for _, site := range s.p.status.Sites {
		if holds(site) {
			sites = append(sites, site.Site)
		}
	}
	return list(sites)
}

// expect compares a quoted text as a part, and anything else as a whole.
func (s *scenario) expect(expectation string) {
	s.checked = true
	what, want, _ := strings.Cut(expectation, " ")
	status := s.p.status
	story := fmt.Sprintf("%s\n%s\n%+v", s.line, strings.Join(s.p.notes, "\n"), status)
	if what == strings.ToUpper(what) {
		require.EqualValues(s, what, status.State, story)
		require.Contains(s, status.Blocked, strings.Trim(want, `"`), story)
	} else if subject, part, quoted := strings.Cut(want, `"`); quoted {
		require.Contains(s, s.fact(what, strings.TrimSpace(subject)), strings.TrimSuffix(part, `"`), story)
	} else if got := s.fact(what, want); want != "any" {
		require.Equal(s, want, got, story)
	}
}

func (s *scenario) fact(what, about string) string {
	status := s.p.status
	name, _, _ := strings.Cut(about, " ")
	facts := map[string]func() string{
		"refused":  func() string { return cmp.Or(s.refusal, "none") },
		"failed":   func() string { return cmp.Or(s.p.failure, "none") },
		"withheld": func() string { return cmp.Or(status.Withheld, "none") },
		"owner":    func() string { return cmp.Or(status.Owner, "none") },
		"epoch":    func() string { return strconv.FormatUint(status.Epoch, 10) },
		"active":   func() string { return list(s.activeSites(s.p)) },
		"dns":      func() string { return s.p.pointsAt },
		"leader":   func() string { return s.term.leader.name },
		"site":     func() string { return name + " " + string(status.Site(name).State) },
		"loss": func() string {
			if s.p.loss == nil {
				return "unmeasured"
			}
			return map[bool]string{true: "unknown", false: fmt.Sprintf("%.0fs", s.p.loss.Seconds)}[s.p.loss.Unknown]
		},
		"noted": func() string { return strings.Join(s.p.notes, "\n") },
		"drill": func() string { return s.drill(name) },
		"debts": func() string {
			return s.sitesWhere(func(site engine.SiteStatus) bool { return status.Owes(site.Site) })
		},
		"drift": func() string { return s.sitesWhere(func(site engine.SiteStatus) bool { return site.Drift != "" }) },
		"lease": func() string {
			return s.sitesWhere(func(site engine.SiteStatus) bool { return status.Lease(site.Site) == nil })
		},
		"overdue": func() string {
			return strconv.FormatBool(slices.ContainsFunc(status.Debts, func(debt engine.Debt) bool { return debt.Overdue }))
		},
		"shields": func() string {
			return s.sitesWhere(func(site engine.SiteStatus) bool {
				return s.engaged["shield-"+site.Site] || s.engaged["wall-"+site.Site]
			})
		},
		// These two count from when they were last asked for. Retries are left out.
		"did": func() string {
			var first []string
			for _, action := range s.actions {
				if !slices.Contains(first, action) {
					first = append(first, action)
				}
			}
			s.actions = nil
			return list(first)
		},
		"writes": func() string {
			defer func() { s.writes = 0 }()
			return strconv.Itoa(s.writes)
		},
	}
	require.Contains(s, facts, what, s.line)
	return facts[what]()
}

func (s *scenario) drill(site string) string {
	answers := map[string]driver.Answer{}
	for _, b := range s.p.Bindings() {
		if answers[b.ID] = s.observe(s.p, b); s.faults[b.Controller] == dead || !s.inSight(s.term.leader, b) {
			answers[b.ID] = driver.Answer{State: driver.Unknown, Detail: "no answer"}
		}
	}
	rehearsal := engine.Rehearse(s.p.Plan, s.p.status, s.surroundings(s.p), s.term.leader.name, site, answers)
	return strings.Join(rehearsal.Steps, ". ") + ". " + cmp.Or(rehearsal.Blocked, "Done")
}
