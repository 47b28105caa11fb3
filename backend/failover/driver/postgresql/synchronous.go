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

var standbyList = regexp.MustCompile(`(?is)^\s*(?:first\s+|any\s+)?(\d+)\s*\((.*)\)\s*$`)

// requiredStandbys returns the standbys that a setting waits for, if it waits for every one that it names but the
// server itself. With a choice among them, or a *, no one of them is sure to hold a write.
func requiredStandbys(setting, self string) (names []string) {
	count := 1
	if parts := standbyList.FindStringSubmatch(setting); parts != nil {
		count, _ = strconv.Atoi(parts[1])
		setting = parts[2]
	}
	for _, name := range strings.Split(setting, ",") {
		name = strings.Trim(name, " \t\"")
		if name != "" && !strings.EqualFold(name, self) {
			names = append(names, name)
		}
	}
	if len(names) != count || slices.Contains(names, "*") {
		return nil
	}
	return names
}

const settings = `select current_setting('synchronous_standby_names') as names,
	current_setting('` + relaxedSetting + `', true) as relaxed,
	current_setting('synchronous_commit') in ('on', 'remote_apply') as waits, pg_current_wal_flush_lsn() as written`

func (s *session) atOwner(ctx context.Context, call driver.Call) (driver.Answer, error) {
	set, err := s.run(ctx, settings)
	if err != nil {
		return driver.Answer{}, err
	}
	switch {
	case call.Action == driver.Observe:
		return s.synchrony(ctx, set, call.Site)
	case call.Action == driver.Relax && set["names"] != "":
		// Before version 17, ALTER SYSTEM takes only a name that the session knows.
		_, err = s.run(ctx, "set "+relaxedSetting+" = ''",
			"alter system set "+relaxedSetting+" = E"+quoted(set["names"]),
			"alter system set synchronous_standby_names = ''", "select pg_reload_conf()")
	case call.Action == driver.Tighten && set["relaxed"] != "":
		// It is the checkpointer that makes commits wait, so a checkpoint shows that it has read the setting.
		_, err = s.run(ctx, "alter system set synchronous_standby_names = E"+quoted(cmp.Or(set["names"], set["relaxed"])),
			"alter system reset "+relaxedSetting, "select pg_reload_conf()", "checkpoint")
	case call.Action != driver.Relax && call.Action != driver.Tighten:
		err = driver.Unsupported(call)
	}
	return driver.Answer{}, err
}

// askStandbys takes a position, whether replication is relaxed, and the standbys' names.
const askStandbys = `select count(distinct application_name) as streaming,
	count(distinct application_name) filter (where flush_lsn >= %s and (%t or sync_state in ('sync', 'quorum'))) as holding
	from pg_stat_replication where state = 'streaming' and application_name = any (string_to_array(E%s, ','))`

// catchUpPatience is how long a standby gets to confirm what the owner had written when it was looked at.
const catchUpPatience = 500 * time.Millisecond

func (s *session) synchrony(ctx context.Context, set row, site string) (driver.Answer, error) {
	answer := driver.Answer{State: driver.Ready, LagSeconds: new(0.0), Detail: "replication is asynchronous"}
	required := requiredStandbys(cmp.Or(set["names"], set["relaxed"]), site)
	if len(required) == 0 || set["waits"] != "t" {
		return answer, nil
	}
	relaxed := set["names"] == ""
	query := fmt.Sprintf(askStandbys, quoted(set["written"]), relaxed, quoted(strings.Join(required, ",")))
	brief, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	var found row
	var err error
	all := uint64(len(required))
	_ = driver.Await(brief, "", func() bool { // or else they have not caught up
		found, err = s.run(ctx, query)
		return found.number("streaming") < all || found.number("holding") == all
	})
	if found.number("holding") == all {
		answer.Standbys = required
	}
	names := strings.Join(required, " and ")
	switch {
	case relaxed:
		answer.Replication, answer.Detail = driver.Relaxed, "writes do not wait for "+names
	case answer.Standbys == nil:
		answer.Replication, answer.Detail = driver.Stalled, "writes wait for "+names+", which is away or behind"
	default:
		answer.Replication, answer.Detail = driver.Synchronous, "each write waits for "+names
	}
	return answer, err
}
