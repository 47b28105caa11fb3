package postgresql

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"holdfast/backend/failover/driver"
)

// Role is what a server is now.
type Role string

// The roles.
const (
	Primary Role = "primary"
	Standby Role = "standby"
	Stopped Role = "stopped"
	// Empty is a server that has no data yet.
	Empty   Role = "empty"
	Unknown Role = "unknown"
)

// Description is a server's own account of itself. Nodes exchange it as JSON.
type Description struct {
	Role    Role   `json:"role"`
	Detail  string `json:"detail"`
	Version string `json:"version"`

	Timeline uint64 `json:"timeline"`
	// Position is how far a primary has written, and how far a standby has received.
	Position   uint64   `json:"position"`
	Replayed   uint64   `json:"replayed"`
	Streaming  bool     `json:"streaming"`
	LagSeconds *float64 `json:"lag_seconds"`
	// Name is what a standby calls itself, and SyncStates how a primary treats each standby of a name.
	Name       string            `json:"name"`
	SyncStates map[string]string `json:"sync_states"`

	// Settings holds those that should be the same on every server. Pending holds the values that a restart would bring.
	Settings map[string]string `json:"settings"`
	Pending  map[string]string `json:"pending"`
	// Mistakes lists what is wrong in its files, and would keep it from starting again.
	Mistakes []string `json:"mistakes"`
}

// LSN writes a position as PostgreSQL does.
func LSN(at uint64) string { return position(at).String() }

// Hidden opens the digest that stands for a value which may hold a password. It is for comparing, and not for showing.
const Hidden = "hidden:"

const shownSetting = `case when vartype = 'string' and (name like '%command' or name like '%.%') and VALUE <> ''
	then '` + Hidden + `' || encode(sha256(convert_to(VALUE, 'UTF8')), 'hex') else VALUE end`

// ownToEach are the settings that differ between servers by their nature.
const ownToEach = `('application_name', 'cluster_name', 'config_file', 'data_directory', 'external_pid_file',
	'hba_file', 'hot_standby_feedback', 'ident_file', 'listen_addresses', 'port', 'primary_conninfo', 'primary_slot_name',
	'recovery_end_command', 'stats_temp_directory', 'sync_replication_slots', 'synchronous_standby_names',
	'transaction_read_only', 'unix_socket_directories')`

// Reading pg_file_settings marks, in this session, each setting that a restart would change. So it comes first.
const readFiles = "select count(*) from pg_file_settings"

var askDescription = `select pg_is_in_recovery() as standby,
	split_part(current_setting('server_version'), ' ', 1) as version,
	current_setting('primary_conninfo') as conninfo, current_setting('cluster_name') as cluster_name,
	(select json_object_agg(application_name, sync_state) from pg_stat_replication) as sync_states,
	(select json_object_agg(name, ` + shown("current_setting(name)") + `) from pg_settings
		where context <> 'internal' and name not in ` + ownToEach + `) as settings,
	(select json_object_agg(name, ` + shown("pending") + `) from (select name, vartype, coalesce(
		(select setting from pg_file_settings f where f.name = s.name order by seqno desc limit 1), boot_val, '') as pending
		from pg_settings s where pending_restart) p) as pending,
	(select json_agg(concat_ws(': ', sourcefile || ':' || sourceline, name, error)) from pg_file_settings f
		where error is not null and not exists (select from pg_settings s where s.name = f.name and pending_restart)
	) as mistakes`

func shown(value string) string { return strings.ReplaceAll(shownSetting, "VALUE", value) }

// Describe changes nothing. The owner is the site whose server a standby's lag is measured against.
func (s *Server) Describe(ctx context.Context, site, owner string) Description {
	found, err := s.describe(ctx, site, owner)
	switch {
	case err == nil:
		return found
	case nobodyListens(err) && s.hasNoData():
		return Description{Role: Empty, Detail: memoryOf(s).rebuild.Load().running()}
	case nobodyListens(err):
		return Description{Role: Stopped, Detail: s.cannotComeBack()}
	}
	return Description{Role: Unknown, Detail: s.Scrub(err).Error()}
}

func (s *Server) describe(ctx context.Context, site, owner string) (Description, error) {
	session, err := s.connect(ctx, s.own)
	if err != nil {
		return Description{}, err
	}
	defer session.close(ctx)
	facts, err := session.run(ctx, readFiles, askDescription)
	if err != nil {
		return Description{}, err
	}
	d := Description{
		Role: Primary, Version: facts["version"], SyncStates: facts.table("sync_states"),
		Settings: facts.table("settings"), Pending: facts.table("pending"), Mistakes: facts.list("mistakes"),
	}
	if facts["standby"] != "t" {
		log, err := session.run(ctx, leading)
		d.Timeline, d.Position = log.number("timeline"), log.number("position")
		return d, err
	}
	ready, errReady := s.replication(ctx, driver.Call{Action: driver.Observe, Site: site, Owner: owner})
	log, errLog := session.run(ctx, "select *, pg_last_wal_replay_lsn() - '0/0' as replayed from ("+askFollower+") now")
	d.Role, d.Name, d.Streaming = Standby, standbyNameOf(facts), log["pid"] != ""
	d.Timeline = max(log.number("timeline"), log.number("received_tli"))
	d.Position, d.Replayed, d.LagSeconds = log.number("position"), log.number("replayed"), ready.LagSeconds
	if ready.State != driver.Ready {
		d.Detail = ready.Detail
	}
	return d, errors.Join(errReady, errLog)
}

// standbyNameOf returns the name by which a primary knows a standby.
func standbyNameOf(facts row) string {
	return cmp.Or(applicationName(facts["conninfo"]), facts["cluster_name"], "walreceiver")
}
