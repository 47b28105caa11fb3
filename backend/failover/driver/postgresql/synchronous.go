package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// relaxedSetting holds synchronous_standby_names while that is cleared.
// It is in postgresql.auto.conf, and so outlasts a restart.
const relaxedSetting = "holdfast.relaxed"

// Standbys is a value of synchronous_standby_names: each write waits for Count of Names. A * stands for any standby.
type Standbys struct {
	// Any says that whichever answer first will do. Otherwise it is the first in the list that are connected.
	Any   bool
	Count int
	Names []string
}

var (
	standbyList = regexp.MustCompile(`(?is)^\s*(first\s+|any\s+)?(\d+)\s*\((.*)\)\s*$`)
	standbyName = regexp.MustCompile(`"((?:[^"]|"")*)"|[^\s,"]+`)
)

// ParseStandbys reads a value that PostgreSQL has accepted. An empty one waits for none.
func ParseStandbys(setting string) (s Standbys) {
	if parts := standbyList.FindStringSubmatch(setting); parts != nil {
		s.Any = strings.EqualFold(strings.TrimSpace(parts[1]), "any")
		s.Count, _ = strconv.Atoi(parts[2]) // it is digits
		setting = parts[3]
	}
	for _, name := range standbyName.FindAllStringSubmatch(setting, -1) {
		s = s.With(cmp.Or(strings.ReplaceAll(name[1], `""`, `"`), name[0]))
	}
	if len(s.Names) > 0 {
		s.Count = max(s.Count, 1)
	}
	return s
}

func (s Standbys) String() string {
	if len(s.Names) == 0 {
		return ""
	}
	method, names := "FIRST", make([]string, len(s.Names))
	if s.Any {
		method = "ANY"
	}
	for i, name := range s.Names {
		names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return fmt.Sprintf("%s %d (%s)", method, s.Count, strings.Join(names, ", "))
}

// Lists reports whether the list has a name. PostgreSQL ignores its case.
func (s Standbys) Lists(name string) bool {
	return slices.ContainsFunc(s.Names, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// Admits reports whether a standby of that name may confirm writes.
func (s Standbys) Admits(name string) bool { return s.Lists(name) || s.Lists("*") }

// With returns the list with one more name.
func (s Standbys) With(name string) Standbys {
	if !s.Lists(name) {
		s.Names = append(slices.Clip(s.Names), name)
	}
	return s
}

// Without returns the list with one name less.
func (s Standbys) Without(name string) Standbys {
	s.Names = slices.DeleteFunc(slices.Clone(s.Names), func(listed string) bool { return strings.EqualFold(listed, name) })
	return s
}

// promise says which standbys hold each acknowledged write: all of a list, or some of a quorum's.
func (s Standbys) promise(flushed bool) (all []string, some *driver.Quorum) {
	switch {
	case !flushed || s.Lists("*"):
		return nil, &driver.Quorum{Count: s.Count, Among: []string{"*"}}
	case s.Count == len(s.Names):
		return s.Names, nil
	}
	return nil, &driver.Quorum{Count: s.Count, Among: s.Names}
}

func (s Standbys) describe() string {
	switch {
	case s.Lists("*"):
		return fmt.Sprintf("any %d of its standbys", s.Count)
	case len(s.Names) == 0:
		return "a standby with the owner's own name"
	case s.Count == len(s.Names):
		return strings.Join(s.Names, " and ")
	}
	return fmt.Sprintf("%d of %s", s.Count, strings.Join(s.Names, ", "))
}

const askSynchrony = `select *, current_setting('synchronous_standby_names') as names,
	current_setting('` + relaxedSetting + `', true) as relaxed, current_setting('synchronous_commit') as commit
	from (` + leading + `) now`

func (s *Server) atOwner(ctx context.Context, session *session, call driver.Call) (driver.Answer, error) {
	set, err := session.run(ctx, askSynchrony)
	if err != nil {
		return driver.Answer{}, err
	}
	memoryOf(s).noteWritten(set.number("timeline"), position(set.number("position")))
	switch {
	case call.Action == driver.Observe:
		return session.synchrony(ctx, set, call.Site)
	case call.Action == driver.Relax && set["names"] != "":
		// Before version 17, ALTER SYSTEM takes only a name that the session knows.
		_, err = session.run(ctx, "set "+relaxedSetting+" = ''",
			"alter system set "+relaxedSetting+" = "+literal(set["names"]),
			"alter system set synchronous_standby_names = ''", "select pg_reload_conf()")
	case call.Action == driver.Tighten && set["relaxed"] != "":
		// It is the checkpointer that makes commits wait, so a checkpoint shows that it has read the setting.
		_, err = session.run(ctx,
			"alter system set synchronous_standby_names = "+literal(cmp.Or(set["names"], set["relaxed"])),
			"set "+relaxedSetting+" = ''", "alter system reset "+relaxedSetting, "select pg_reload_conf()", "checkpoint")
	case call.Action != driver.Relax && call.Action != driver.Tighten:
		err = driver.Unsupported(call)
	}
	return driver.Answer{}, err
}

// askStandbys takes a position, and whether replication is relaxed.
const askStandbys = `select json_agg(distinct application_name) as streaming, json_agg(distinct application_name)
	filter (where flush_lsn - '0/0' >= %d and (%t or sync_state in ('sync', 'quorum'))) as holding
	from pg_stat_replication where state = 'streaming'`

// catchUpPatience is how long a standby gets to confirm what the owner had written when it was looked at.
const catchUpPatience = 500 * time.Millisecond

func (s *session) synchrony(ctx context.Context, set row, site string) (driver.Answer, error) {
	answer := driver.Answer{
		State: driver.Ready, LagSeconds: new(0.0), Position: new(set.number("position")),
		Detail: "replication is asynchronous",
	}
	wanted := ParseStandbys(cmp.Or(set["names"], set["relaxed"])).Without(site)
	if wanted.Count == 0 || set["commit"] == "off" || set["commit"] == "local" {
		return answer, nil
	}
	relaxed := set["names"] == ""
	confirmed, err := s.awaitStandbys(ctx, wanted, fmt.Sprintf(askStandbys, set.number("position"), relaxed))
	if confirmed {
		answer.Standbys, answer.Quorum = wanted.promise(set["commit"] != "remote_write")
	}
	switch {
	case relaxed:
		answer.Replication, answer.Detail = driver.Relaxed, "writes do not wait for "+wanted.describe()
	case !confirmed:
		answer.Replication, answer.Detail = driver.Stalled, "writes wait for "+wanted.describe()+", which is away or behind"
		answer.Position = nil // what it has written lately is acknowledged to nobody
	default:
		answer.Replication, answer.Detail = driver.Synchronous, "each write waits for "+wanted.describe()
	}
	return answer, err
}

// awaitStandbys reports whether enough standbys confirm a position in time.
func (s *session) awaitStandbys(ctx context.Context, wanted Standbys, query string) (confirmed bool, err error) {
	brief, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	enough := func(names []string) bool {
		return len(slices.DeleteFunc(names, func(name string) bool { return !wanted.Admits(name) })) >= wanted.Count
	}
	_ = driver.Await(brief, "", func() bool { // or else they have not caught up
		var found row
		found, err = s.run(ctx, query)
		confirmed = enough(found.list("holding"))
		return confirmed || !enough(found.list("streaming"))
	})
	return confirmed, err
}
