package postgresql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// joinPatience is how long the owner may be out of reach, as a shield may be on its way down,
// and how long streaming may take to begin.
const joinPatience = 15 * time.Second

var errNeedsRebuild = errors.New("take a new copy with `holdfast plan standby --rebuild`")

func needsRebuild(format string, args ...any) error {
	// The remedy comes first, as a long message is cut short.
	return fmt.Errorf("%w, as %s", errNeedsRebuild, fmt.Sprintf(format, args...))
}

// ownerServer is the server that a standby is to follow.
type ownerServer struct {
	site    string
	address address
	facts   row
}

const askLeader = `select *,
	pg_read_file('pg_wal/' || upper(lpad(to_hex(timeline), 8, '0')) || '.history', 0, 1000000, true) as history,
	(select min(substr(name, 9)) from pg_ls_waldir() where name ~ '^[0-9A-F]{24}$') as oldest,
	(select setting from pg_settings where name = 'wal_segment_size') as segment_size,
	current_setting('server_version_num')::int / 10000 as major, current_setting('primary_slot_name') as own_slot,
	concat(current_setting('synchronous_standby_names'), current_setting('` + relaxedSetting + `', true)) as names,
	exists (select from pg_replication_slots s where to_jsonb(s) ->> 'failover' = 'true') as failover_slots,
	(select json_object_agg(slot_name, application_name) from pg_replication_slots
		join pg_stat_replication on pid = active_pid) as slot_users
	from (` + leading + `) now`

// meetOwner waits for the owner to answer as a primary.
func (s *Server) meetOwner(ctx context.Context, site string) (*ownerServer, error) {
	at, err := s.peer(site)
	if err != nil {
		return nil, err
	}
	owner := &ownerServer{site: site, address: at}
	brief, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	_ = driver.Await(brief, "", func() bool { // err says why not
		attempt, cancel := context.WithTimeout(ctx, sampleTimeout)
		defer cancel()
		owner.facts, err = s.ask(attempt, at, askLeader)
		return err == nil || errors.Is(err, driver.ErrDenied)
	})
	if err != nil {
		// Not wrapped: nothing is left to take effect.
		return nil, errors.New("the owner's server cannot be followed: " + err.Error())
	}
	return owner, nil
}

func (o *ownerServer) history() []stretch {
	return historyOf(o.facts["history"], o.facts.number("timeline"))
}

func (o *ownerServer) errAnotherSystem() error {
	return fmt.Errorf("the server at %s holds another database system than this one; "+
		"check connection.peers, or replace this one's data with `holdfast plan standby --rebuild`", o.address)
}

// lacks reports whether the owner no longer has the log from a position on.
func (o *ownerServer) lacks(from position) bool {
	return from.segment(position(o.facts.number("segment_size"))) < o.facts["oldest"]
}

func (o *ownerServer) errLogIsGone() error {
	return needsRebuild("site %s no longer has the log that this server needs", o.site)
}

// rejoin makes the server a standby that streams from the owner. It says what it has saved aside or dropped.
func (s *Server) rejoin(ctx context.Context, dir *dataDir, call driver.Call) (string, error) {
	if dir.isEmpty {
		return "", dir.whyEmpty()
	}
	own, _ := s.askBriefly(ctx, askFollower) // one that does not answer is stopped below
	isStandby := own["standby"] == "t" && !dir.isPromoting()
	if !isStandby {
		// It stops first, so that one which fails to follow is not taken for a standby.
		if err := errors.Join(dir.makeStandby(), dir.stop(ctx)); err != nil {
			return "", err
		}
	}
	owner, err := s.meetOwner(ctx, call.Owner)
	if err != nil {
		return "", err
	}
	if !isStandby {
		own, err = dir.followerSettings(ctx)
		if err != nil {
			return "", err
		}
	}
	plan, err := s.planFollowing(ctx, dir, owner, call.Site, own)
	if err != nil {
		return "", err
	}
	saved, err := s.follow(ctx, dir, owner, plan, own)
	if err != nil {
		return "", s.giveUp(ctx, dir, owner, plan, withNote(err, saved))
	}
	dropped, err := s.dropLeftSlots(ctx, dir)
	notes := slices.DeleteFunc([]string{saved, dropped}, func(note string) bool { return note == "" })
	return strings.Join(notes, "; "), withNote(err, saved)
}

func withNote(err error, note string) error {
	if err == nil || note == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, note)
}

// giveUp leaves no slot that would hold the owner's log, and no server that looks like a standby and never can be one.
func (s *Server) giveUp(ctx context.Context, dir *dataDir, owner *ownerServer, plan following, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), joinPatience)
	defer cancel()
	if errors.Is(cause, errNeedsRebuild) {
		cause = errors.Join(cause, dir.makeStandby(), dir.stop(ctx))
	}
	if plan.madeSlot != "" {
		_, err := s.ask(ctx, owner.address, dropSlots+"slot_name = "+literal(plan.madeSlot))
		cause = errors.Join(cause, err)
	}
	return errors.New(cause.Error()) // not wrapped: nothing is left to take effect
}

func (s *Server) askBriefly(ctx context.Context, query string) (row, error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	return s.ask(ctx, s.own, query)
}

const askFollower = `select pg_is_in_recovery() as standby, system_identifier as system,
	greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0' as position,
	greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline) as timeline,
	current_setting('primary_conninfo') as conninfo, current_setting('primary_slot_name') as slot,
	current_setting('restore_command') <> '' as has_archive,
	r.pid, r.sender_host, r.sender_port, r.received_tli, r.flushed_lsn - '0/0' as received
	from pg_control_system() left join pg_stat_wal_receiver r on r.status = 'streaming'`

// followerSettings reads from a stopped server's files what planFollowing needs.
func (d *dataDir) followerSettings(ctx context.Context) (row, error) {
	conninfo, errConninfo := d.setting(ctx, "primary_conninfo")
	slot, errSlot := d.setting(ctx, "primary_slot_name")
	return row{"conninfo": conninfo, "slot": slot}, errors.Join(errConninfo, errSlot)
}

// follow turns a running standby to the owner without a restart, if it holds nothing that the owner lacks.
// Any other server is stopped, and rewound if it must be.
func (s *Server) follow(
	ctx context.Context, dir *dataDir, owner *ownerServer, plan following, own row,
) (saved string, err error) {
	if own["standby"] == "t" && dir.isBehind(ctx, owner, own) {
		err := s.turn(ctx, dir, owner, plan)
		if err == nil || errors.Is(err, errNeedsRebuild) {
			return "", err
		}
	}
	if err := errors.Join(dir.makeStandby(), dir.stop(ctx)); err != nil {
		return "", err
	}
	saved = dir.readOwn(rewindingFile) // an earlier rewind that did not finish has saved it already
	if saved == "" {
		saved, err = dir.saveDiverged(ctx, owner)
	}
	if err == nil && saved != "" {
		err = s.rewind(ctx, dir, owner.address, plan.settings["primary_conninfo"])
	}
	if err != nil {
		return saved, err
	}
	return saved, s.startFollowing(ctx, dir, owner, plan)
}

// isBehind reports whether all that a standby holds is part of the owner's history.
func (d *dataDir) isBehind(ctx context.Context, owner *ownerServer, own row) bool {
	history := d.history(ctx, max(own.number("timeline"), own.number("received_tli")))
	history[len(history)-1].end = position(own.number("position"))
	return own["system"] == owner.facts["system"] && len(apart(history, owner.history())) == 0
}

func (s *Server) turn(ctx context.Context, dir *dataDir, owner *ownerServer, plan following) error {
	if err := dir.setSettings(plan.settings); err != nil {
		return err
	}
	if _, err := s.ask(ctx, s.own, "select pg_reload_conf()"); err != nil {
		return err
	}
	return s.awaitStreaming(ctx, dir, owner)
}

var backupStart = regexp.MustCompile(`START WAL LOCATION: (\S+) \(file (\w+)\)`)

func (s *Server) startFollowing(ctx context.Context, dir *dataDir, owner *ownerServer, plan following) error {
	// After a rewind, the server takes no connection until it has replayed the log from where its label says.
	label, _ := dir.data.ReadFile("backup_label") // otherwise it has none
	if start := backupStart.FindStringSubmatch(string(label)); start != nil && owner.lacks(positionOf(start[1])) {
		_, errOwn := dir.output(ctx, "/bin/ls", dir.walPath(start[2]))
		archive, _ := dir.setting(ctx, "restore_command") // followerSettings has read the files
		if errOwn != nil && archive == "" {
			return owner.errLogIsGone()
		}
	}
	if err := dir.setSettings(plan.settings); err != nil {
		return err
	}
	if err := dir.start(ctx); err != nil {
		return err
	}
	return s.awaitStreaming(ctx, dir, owner)
}

// awaitStreaming waits for as long as the server replays, and for joinPatience more. It does not go by the
// receiver's status alone, as a server that has diverged, or whose log is gone, streams for a moment at each try.
func (s *Server) awaitStreaming(ctx context.Context, dir *dataDir, owner *ownerServer) error {
	var before row
	var failure error
	movedAt := time.Now()
	late := driver.Await(ctx, "the server was streaming", func() bool {
		own, err := s.askBriefly(ctx, askFollower)
		if err == nil && owner.streamsTo(own, before) {
			return true
		}
		if err == nil && own["position"] != before["position"] {
			movedAt = time.Now()
		}
		before = own
		stuckFor := time.Since(movedAt)
		switch {
		case err == nil && stuckFor > time.Second && own["has_archive"] != "t" &&
			owner.lacks(position(own.number("position"))):
			failure = owner.errLogIsGone()
		case stuckFor > joinPatience:
			failure = fmt.Errorf("the server does not stream from site %s; its log says why, "+
				"and %s ends: %s", owner.site, dir.ownPath(logFile), lastLines(dir.logTail()))
		}
		return failure != nil
	})
	return errors.Join(failure, late)
}

// streamsTo reports whether a standby has caught up with where the owner was, or has got further since an earlier look.
func (o *ownerServer) streamsTo(now, before row) bool {
	if (address{now["sender_host"], now["sender_port"]}) != o.address {
		return false
	}
	caughtUp := now["received_tli"] == o.facts["timeline"] && now.number("received") >= o.facts.number("position")
	advanced := now.number("received") > max(before.number("received"), before.number("position"))
	return caughtUp || now["pid"] == before["pid"] && advanced
}
