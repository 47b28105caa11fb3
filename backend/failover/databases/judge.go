package databases

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/wire"
)

// This file decides from the surveys what stands in the way, and what is to change on each server.

const synchronousSetting = "synchronous_standby_names"

func list(items []string) string { return strings.Join(items, " and ") }

// runs reports whether the site keeps the server that runs there now.
func (s *site) runs() bool {
	return !s.Replace && (s.found.Role == postgresql.Primary || s.found.Role == postgresql.Standby)
}

func (e *estate) judge(automatic bool) {
	for _, s := range e.sites {
		e.judgeSite(s)
	}
	found := e.primary.found
	if found.ForeignRole && e.makesRole() {
		e.problem("The database has a role %s already. Name a superuser and its secret with --user and --credentials.",
			postgresql.OwnRole)
	}
	if slices.ContainsFunc(e.sites, func(s *site) bool { return s.runs() && !s.found.Rewinds }) {
		e.note("A former primary can be rewound only once wal_log_hints is in force. "+
			"Run `holdfast postgresql restart %s` when clients can bear a restart.", e.plan)
	}
	waits := e.waitsFor(e.primary)
	if waits.Count > len(e.sites)-2 && e.request.RelaxAfterSeconds == 0 && e.stored == nil {
		e.note("Replication is synchronous, so after a failover writes will wait until the former primary has rejoined. " +
			"To let them go on, give --relax-after.")
	}
	if len(found.LogicalSlots) > 0 {
		e.note("The primary has the logical replication slots %s. `holdfast plan drill %s` says which a failover would lose.",
			list(found.LogicalSlots), e.plan)
	}
	if e.stored != nil {
		return
	}
	e.note("The dead-man closes a server's TCP port, and not its socket. Have applications connect over TCP.")
	if len(e.voters) < 3 {
		e.note("The cluster has fewer than three nodes, so nothing fails over when one is lost. Add a witness.")
	}
	if !automatic {
		e.note("Nothing fails over automatically until the nodes run with --automatic-failover.")
	}
}

func (e *estate) judgeSite(s *site) {
	found, primary := s.found, e.primary.found
	switch {
	case found.Patroni:
		e.problem("Patroni still runs the server at site %s. Run `patronictl pause`, and then stop and disable Patroni.",
			s.Site)
	case found.Role == postgresql.Stopped && !s.Replace && s.isNew:
		e.problem("Site %s has data in %s, and its server is stopped. Start it, or set the data aside with --replace %[1]s.",
			s.Site, found.Connection["data_dir"])
	case found.Major != primary.Major:
		e.problem("Site %s runs PostgreSQL %s, and the primary %s.", s.Site, found.Major, primary.Major)
	case !s.runs():
	case found.System != primary.System:
		e.problem("The standby at site %s is of another database. Set its data aside with --replace %[1]s.", s.Site)
	case !found.Replicates:
		e.problem("The server at site %s needs wal_level replica or logical, hot_standby on, "+
			"and max_wal_senders of 3 or more. Set those, and restart it.", s.Site)
	case !listensAt(found.Listen, s.address):
		e.problem("The server at site %s does not listen at %s. Set listen_addresses to '*', and restart it.",
			s.Site, s.address)
	default:
		e.judgeLimits(s)
	}
}

func (e *estate) judgeLimits(s *site) {
	for _, name := range postgresql.Limits {
		// Both are PostgreSQL's own numbers.
		has, _ := strconv.Atoi(s.found.Limits[name])
		needs, _ := strconv.Atoi(e.primary.found.Limits[name])
		if has < needs {
			e.problem("%s is %d at site %s and %d on the primary. Raise it there, and restart the server.",
				name, has, s.Site, needs)
		}
	}
}

// listensAt gives a host's name the benefit of the doubt.
func listensAt(setting string, address netip.Addr) bool {
	return slices.ContainsFunc(driver.Split(setting), func(entry string) bool {
		listed, err := netip.ParseAddr(entry)
		if err != nil {
			return entry != "localhost" || address.IsLoopback()
		}
		return listed == address || listed.IsUnspecified()
	})
}

func (e *estate) makesRole() bool { return e.login == account{} }

// waitsForMeanwhile is the primary's synchronous standbys, each under its present name and under its site's.
func (e *estate) waitsForMeanwhile() postgresql.Standbys {
	waits := postgresql.ParseStandbys(e.primary.found.WaitsFor)
	for _, s := range e.others() {
		if s.runs() && waits.Lists(s.found.Name) && e.owner == "" {
			waits = waits.With(s.Site)
		}
	}
	return waits
}

// waitsFor is the synchronous standbys that a site is to have whenever it is the primary: the same servers as now.
func (e *estate) waitsFor(s *site) postgresql.Standbys {
	waits := e.waitsForMeanwhile()
	if waits.Count == 0 || waits.Lists("*") || e.owner != "" {
		return waits
	}
	for _, other := range e.others() {
		if other.runs() && e.site(other.found.Name) == nil {
			waits = waits.Without(other.found.Name)
		}
	}
	if s == e.primary {
		return waits
	}
	return waits.With(e.primary.Site).Without(s.Site)
}

// settingsOf returns those that change on a server that stays. Once the plan has an owner, they are the operator's.
func (e *estate) settingsOf(s *site) map[string]string {
	settings := map[string]string{}
	if e.owner != "" && !s.isNew {
		return settings
	}
	if !s.found.Rewinds {
		settings["wal_log_hints"] = "on"
	}
	if !s.found.KeepsLog {
		settings["wal_keep_size"] = "1GB"
	}
	if waits := e.waitsFor(s).String(); waits != postgresql.ParseStandbys(s.found.WaitsFor).String() {
		settings[synchronousSetting] = waits
	}
	return settings
}

func (e *estate) preparationOf(s *site) preparation {
	p := preparation{Plan: e.plan, Server: *s.found, As: e.loginAt(s), Own: e.own, Changes: e.changesAt(s)}
	if !s.runs() {
		p.Vacate = s.isNew
		return p
	}
	p.MakeRole, p.Settings = s == e.primary && e.makesRole(), e.settingsOf(s)
	if _, changes := p.Settings[synchronousSetting]; changes && s == e.primary {
		p.Settings[synchronousSetting] = e.waitsForMeanwhile().String()
	}
	for _, other := range e.sites {
		p.AdmitFrom = append(p.AdmitFrom, other.address)
	}
	return p
}

// changesAt says in words what preparationOf and the plan do at a site.
func (e *estate) changesAt(s *site) []string {
	changes, folder := []string{}, s.found.Connection["data_dir"]
	add := func(applies bool, format string, args ...any) {
		if applies {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	add(s == e.primary && e.makesRole(),
		"make the superuser %s, whose password each database node keeps as %s", e.own.User, e.own.Credentials)
	if s.runs() {
		add(true, "let %s in through the socket and from the sites' servers, at the top of %s", e.own.User, s.found.RulesFile)
		settings := e.settingsOf(s)
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			add(true, "set %s to %s", name, settings[name])
		}
	}
	if !s.isNew {
		return changes
	}
	add(s.found.Role != postgresql.Empty && !s.runs(), "stop its server, and move its data to %s.holdfast", folder)
	add(!s.runs(), "make %s a standby, from a base backup of site %s and with its settings", folder, e.primary.Site)
	add(s.runs() && s != e.primary, "have it stream from the owner as %s, under the name %s", e.own.User, s.Site)
	changes = append(changes, s.found.Starters...)
	add(true, "start the server at boot, as a primary only if its site owns the plan")
	add(e.hasDeadMen(), "keep port %s closed in nftables unless the server is the owner or a standby",
		s.found.Connection["port"])
	return changes
}

func (s *site) describe() string {
	if s.found == nil {
		return "nothing that can be told"
	}
	folder := s.found.Connection["data_dir"]
	switch s.found.Role {
	case postgresql.Empty:
		return "no server"
	case postgresql.Stopped:
		return "a stopped server in " + folder
	}
	text := fmt.Sprintf("a %s of PostgreSQL %s in %s, on port %s",
		s.found.Role, s.found.Major, folder, s.found.Connection["port"])
	if s.found.Role == postgresql.Standby && !s.found.Streaming {
		text += ", which does not stream"
	}
	return text
}

func (e *estate) result() *wire.Protection {
	result := &wire.Protection{
		Plan: e.plan, Sites: []wire.SiteProtection{}, Rebuild: []string{},
		Problems: append([]string{}, e.problems...), Notes: append([]string{}, e.notes...),
	}
	for _, s := range e.sites {
		protection := wire.SiteProtection{Site: s.Site, Found: s.describe(), Changes: []string{}}
		if len(e.problems) == 0 {
			protection.Changes = e.changesAt(s)
		}
		if len(e.problems) == 0 && (s.Replace || s.found.Role == postgresql.Empty) {
			result.Rebuild = append(result.Rebuild, s.Site)
		}
		result.Sites = append(result.Sites, protection)
	}
	return result
}
