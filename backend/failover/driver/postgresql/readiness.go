package postgresql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// A standby is ready if it would be writable in time.
// Its lag and its position say whether it holds what the owner wrote.

// Limits are the settings that a standby needs at least as much of as its primary has.
// Otherwise it stops replaying, and ends when it is promoted.
var Limits = []string{
	"max_connections", "max_locks_per_transaction", "max_prepared_transactions", "max_wal_senders",
	"max_worker_processes",
}

var askLimits = "(select json_object_agg(name, setting) from pg_settings where name in ('" +
	strings.Join(Limits, "', '") + "')) as limits"

// askLogicalSlots leaves out a slot that is lost, and one that is only being copied.
const askLogicalSlots = `(select json_agg(slot_name order by slot_name) from pg_replication_slots
	where slot_type = 'logical' and not temporary and wal_status is distinct from 'lost') as logical_slots`

var standing = `select pg_is_in_recovery() as standby, system_identifier as system,
	greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0' as position,
	pg_last_wal_replay_lsn() - '0/0' as replayed,
	(select received_tli from pg_stat_wal_receiver where status = 'streaming') as timeline,
	case when pg_is_in_recovery() then pg_get_wal_replay_pause_state() <> 'not paused' end as paused,
	current_setting('synchronous_standby_names') as names, current_setting('server_version_num') as version,
	current_setting('synchronous_commit') not in ('off', 'local') as waits,
	` + askLimits + `, ` + askLogicalSlots + ` from pg_control_system()`

// leading fails on a server that is in recovery.
const leading = `select pg_current_wal_flush_lsn() - '0/0' as position, system_identifier as system,
	('x' || left(pg_walfile_name(pg_current_wal_flush_lsn()), 8))::bit(32)::bigint as timeline from pg_control_system()`

var askOwner = `select *, ` + askLimits + `, ` + askLogicalSlots + ` from (` + leading + `) now`

// mostUnreplayed is how much log a standby may have left to replay. A promotion waits for all of it, and has 30 s.
const mostUnreplayed = 512 << 20

func (s *Server) replication(ctx context.Context, call driver.Call) (driver.Answer, error) {
	session, err := s.connect(ctx, s.own)
	if nobodyListens(err) && s.hasNoData() {
		return driver.Answer{State: driver.NotReady, Detail: "the server has no data yet"}, nil
	}
	if err != nil {
		return driver.Answer{}, err
	}
	defer session.close(ctx)
	own, err := session.run(ctx, standing)
	switch {
	case err != nil:
		return driver.Answer{}, err
	case own["standby"] != "t" && call.Site == call.Owner:
		return s.atOwner(ctx, session, call)
	case call.Action != driver.Observe:
		return driver.Answer{}, driver.Unsupported(call)
	case own["standby"] != "t":
		return driver.Answer{State: driver.NotReady, Detail: "the server is a primary"}, nil
	}
	began := time.Now()
	s.sampleOwner(ctx, call.Owner, own)
	own, err = session.run(ctx, standing)
	if err != nil {
		return driver.Answer{}, err
	}
	return s.atStandby(ctx, call, own, began), nil
}

func (s *Server) hasNoData() bool {
	dir, err := s.openDataDir()
	if err != nil {
		return false
	}
	defer dir.close()
	return dir.isEmpty
}

func (s *Server) sampleOwner(ctx context.Context, site string, own row) {
	owner, known := s.peers[site]
	if !known {
		memoryOf(s).owner.forget()
		return
	}
	memoryOf(s).owner.ask(ctx, site+"/"+own["system"], func(ctx context.Context) ownerNews {
		theirs, err := s.ask(ctx, owner, askOwner)
		switch {
		case nobodyListens(err):
			return ownerNews{sign: driver.OwnerRefuses}
		case errors.Is(err, driver.ErrUnreachable), errors.Is(err, driver.ErrUnanswered):
			return ownerNews{}
		case err != nil || theirs["system"] != own["system"]:
			return ownerNews{sign: driver.OwnerAnswers}
		}
		// Positions compare only within one history.
		return ownerNews{sign: driver.OwnerAnswers, facts: theirs, sameHistory: theirs["timeline"] == own["timeline"]}
	})
}

// atStandby judges a standby by what it has just said, and by what the owner has said since a moment or before.
func (s *Server) atStandby(ctx context.Context, call driver.Call, own row, began time.Time) driver.Answer {
	watch, streams := &memoryOf(s).owner, own["timeline"] != ""
	answer := driver.Answer{
		State: driver.Ready, Detail: "it receives from no server", Position: new(own.number("position")), LagUntilNow: true,
	}
	if streams {
		answer.Detail = "it is streaming"
	}
	at, known := watch.caughtUp(*answer.Position)
	switch {
	case known && at.After(began):
		answer.LagSeconds = new(0.0)
	case known:
		answer.LagSeconds = new(time.Since(at).Seconds())
	}
	news, owners := watch.news()
	if began.Sub(news.at) > sampleTimeout {
		news = ownerNews{}
	}
	// That it answers outweighs a fence, so it is said only of this system's primary, and not once that has fallen silent.
	if news.sign != driver.OwnerAnswers || news.facts != nil && !news.overdue {
		answer.OwnerSign = news.sign
	}
	if !streams && news.sign != driver.OwnerAnswers && s.sawShutdown(ctx, own, owners) {
		answer.OwnerSign = driver.OwnerShutDown
	}
	answer.Warnings = slices.Concat(s.stallWarnings(call, own), slotWarnings(own, owners))
	answer.Obstacle = s.lowerLimit(ctx, own, owners)
	why := answer.Obstacle
	if own.number("position")-own.number("replayed") > mostUnreplayed {
		why = fmt.Sprintf("it has more than %d MB of log left to replay before it could take writes", mostUnreplayed>>20)
	}
	if why == "" && !streams && news.facts != nil && news.at.After(began) {
		why = "it does not stream from site " + call.Owner + ", whose server runs"
	}
	if why != "" {
		answer.State, answer.Detail = driver.NotReady, why
	}
	return answer
}

// sawShutdown reports whether the standby's log ends with a clean shutdown, and the owner was not seen beyond that.
func (s *Server) sawShutdown(ctx context.Context, own, owners row) bool {
	if owners == nil || owners.number("position") > own.number("position") {
		return false
	}
	dir, err := s.openDataDir()
	if err != nil {
		return false
	}
	defer dir.close()
	return dir.endsWithShutdown(ctx, owners.number("timeline"), position(own.number("position")))
}

// lowerLimit names a setting that would stop the standby at its promotion, or returns "".
func (s *Server) lowerLimit(ctx context.Context, own, owners row) string {
	has, needs := row(own.table("limits")), row(owners.table("limits"))
	if own["paused"] == "t" {
		needs = s.limitsInLog(ctx, needs)
	}
	for _, name := range Limits {
		if has.number(name) < needs.number(name) {
			return fmt.Sprintf("its %s is %s, and the primary's is %s, so a promotion would stop it; "+
				"raise the setting there, and restart it", name, has[name], needs[name])
		}
	}
	return ""
}

// limitsInLog returns the primary's limits as far as the standby has replayed, which counts when it has paused at them.
func (s *Server) limitsInLog(ctx context.Context, otherwise row) row {
	dir, err := s.openDataDir()
	if err != nil {
		return otherwise
	}
	defer dir.close()
	control, err := dir.control(ctx)
	if err != nil {
		return otherwise
	}
	needs := row{}
	for _, name := range Limits {
		needs[name] = fmt.Sprint(max(control.limit(name), otherwise.number(name)))
	}
	return needs
}

// stallWarnings says so if the standby, once promoted, would wait for more standbys than would be left.
func (s *Server) stallWarnings(call driver.Call, own row) []string {
	var relaxAfter float64
	_ = json.Unmarshal(call.Params["relax_after_seconds"], &relaxAfter) // or else it is not set
	wanted, left := ParseStandbys(own["names"]), 0
	for site := range s.peers {
		if site != call.Owner && site != call.Site && wanted.Admits(site) {
			left++
		}
	}
	if own["waits"] != "t" || left >= wanted.Count || relaxAfter > 0 {
		return nil
	}
	return []string{fmt.Sprintf("writes would wait until another standby has joined, "+
		"as its synchronous_standby_names is %s; set relax_after_seconds to let them go on", quoted(own["names"]))}
}

// firstWithSlotSync is the first version that copies logical slots to a standby.
const firstWithSlotSync = 170000

func slotWarnings(own, owners row) []string {
	has := own.list("logical_slots")
	lost := slices.DeleteFunc(owners.list("logical_slots"), func(slot string) bool { return slices.Contains(has, slot) })
	if len(lost) == 0 {
		return nil
	}
	remedy := "PostgreSQL keeps them from version 17 on"
	if own.number("version") >= firstWithSlotSync {
		remedy = "turn on their failover option, and run `holdfast plan standby` for this site"
	}
	return []string{"these logical replication slots would be lost: " + strings.Join(lost, ", ") + "; " + remedy}
}
