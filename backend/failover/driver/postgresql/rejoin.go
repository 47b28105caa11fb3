package postgresql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// joinPatience is how long the owner may be out of reach, as a shield may be on its way down,
// and how long streaming may take to begin.
const joinPatience = 15 * time.Second

// rejoin makes the server a standby of the owner. It returns what it saved aside, if it had to rewind.
func (s *server) rejoin(ctx context.Context, dir *dataDir, call driver.Call) (saved string, err error) {
	owner, err := s.peer(call.Owner)
	if err != nil || s.streamsFrom(ctx, owner) {
		return "", err
	}
	// It stops first, so that one which fails to follow is not taken for a standby.
	if err := errors.Join(dir.write(dir.data, standbySignal, ""), dir.stop(ctx)); err != nil {
		return "", err
	}
	conninfo, err := s.conninfo(dir, owner)
	if err != nil {
		return "", err
	}
	saved = dir.readOwn(rewindingFile) // an earlier rewind that did not finish has saved it already
	if saved == "" {
		saved, err = s.saveDiverged(ctx, dir, owner, call.Owner)
	}
	if err == nil && saved != "" {
		err = s.rewind(ctx, dir, owner, conninfo)
	}
	if err == nil {
		err = dir.startFollowing(ctx, conninfo+" application_name="+conninfoValue(call.Site))
	}
	if err != nil && saved != "" {
		return "", fmt.Errorf("%w (%s)", err, saved)
	}
	if err != nil {
		return "", err
	}
	brief, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	notStreaming := driver.Await(brief, "", func() bool { return s.streamsFrom(ctx, owner) })
	if notStreaming != nil {
		saved = strings.TrimPrefix(saved+"; it is not streaming yet, and "+dir.ownPath(logFile)+" says why", "; ")
	}
	return saved, nil
}

const askSender = "select sender_host, sender_port, received_tli from pg_stat_wal_receiver where status = 'streaming'"

// streamsFrom also compares timelines, as a server that has diverged streams for a moment at each try.
func (s *server) streamsFrom(ctx context.Context, owner address) bool {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	own, err := s.ask(ctx, s.own, askSender)
	sender := address{own["sender_host"], own["sender_port"]}
	if err != nil || sender != owner {
		return false
	}
	theirs, err := s.ask(ctx, owner, leading)
	return err == nil && theirs["timeline"] == own["received_tli"]
}

func conninfoValue(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

var systemAuthorities = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

// conninfo puts the password into a file, to keep it off command lines and out of the server's settings.
func (s *server) conninfo(dir *dataDir, owner address) (string, error) {
	pairs := []string{
		"host", owner.host, "port", owner.port, "user", s.Auth["username"],
		"passfile", dir.ownPath("pgpass"), "sslmode", s.Connection["sslmode"],
	}
	if s.Connection["sslmode"] == "verify-full" {
		pairs = append(pairs, "sslrootcert", s.authoritiesFile(dir))
	}
	var settings []string
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, pair[0]+"="+conninfoValue(pair[1]))
	}
	password := strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(s.Secrets["password"].Reveal())
	err := errors.Join(
		dir.write(dir.own, "pgpass", "*:*:*:*:"+password+"\n"),
		dir.write(dir.own, "ca.pem", s.Connection["ca"]),
	)
	return strings.Join(settings, " "), err
}

// authoritiesFile names the file with the connection's CA, or else the system's.
func (s *server) authoritiesFile(dir *dataDir) string {
	if s.Connection["ca"] == "" {
		for _, path := range systemAuthorities {
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return dir.ownPath("ca.pem")
}

const autoConf = "postgresql.auto.conf"

// startFollowing starts the server with another primary_conninfo.
func (d *dataDir) startFollowing(ctx context.Context, conninfo string) error {
	content, err := d.data.ReadFile(autoConf)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "primary_conninfo") })
	lines = append(lines, "primary_conninfo = "+quoted(conninfo), "")
	if err := d.write(d.data, autoConf, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return d.start(ctx)
}

const askHistory = `select *,
	pg_read_file('pg_wal/' || upper(lpad(to_hex(timeline), 8, '0')) || '.history', 0, 1000000, true) as history
	from (` + leading + `) now`

// ownersHistory waits for the owner to answer as a primary.
func (s *server) ownersHistory(ctx context.Context, owner address, system string) ([]stretch, error) {
	brief, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	var found row
	var err error
	_ = driver.Await(brief, "", func() bool { // err says why not
		attempt, cancel := context.WithTimeout(ctx, sampleTimeout)
		defer cancel()
		found, err = s.ask(attempt, owner, askHistory)
		return err == nil || errors.Is(err, driver.ErrDenied)
	})
	if err != nil {
		// Not wrapped: nothing is left to take effect.
		return nil, errors.New("the owner's server cannot be followed: " + err.Error())
	}
	if found["system"] != system {
		return nil, fmt.Errorf(
			"the server at %s holds another database system than this one; check connection.peers", owner)
	}
	return historyOf(found["history"], found.number("timeline")), nil
}

// saveDiverged copies aside the log that the owner never received, and describes it. It returns "" if there is none.
func (s *server) saveDiverged(ctx context.Context, dir *dataDir, owner address, site string) (string, error) {
	control, err := dir.control(ctx)
	if err != nil {
		return "", err
	}
	theirs, err := s.ownersHistory(ctx, owner, control["Database system identifier"])
	if err != nil {
		return "", err
	}
	checkpointed, _ := strconv.ParseUint(control["Latest checkpoint's TimeLineID"], 10, 32)
	replayed, _ := strconv.ParseUint(control["Min recovery ending loc's timeline"], 10, 32)
	timeline := max(checkpointed, replayed)
	file, _ := dir.data.ReadFile(fmt.Sprintf("pg_wal/%08X.history", timeline)) // the first has none
	own := apart(historyOf(string(file), timeline), theirs)
	if len(own) == 0 {
		return "", nil
	}
	lost := dir.read(ctx, own)
	fork, replayedTo := own[0].begin, positionOf(control["Minimum recovery ending location"])
	switch {
	case lost.records == 0 && control.checkpoint() < fork && replayedTo <= fork:
		return "", nil
	case timeline == theirs[len(theirs)-1].timeline:
		return "", fmt.Errorf("both servers were promoted to timeline %d, which pg_rewind cannot tell apart; "+
			"rebuild this one with pg_basebackup", timeline)
	}
	folder := "diverged-" + time.Now().UTC().Format("20060102T150405Z")
	size, _ := strconv.ParseUint(control["Bytes per WAL segment"], 10, 64)
	if err := dir.saveLog(ctx, folder, own[0], position(size), lost); err != nil {
		return "", fmt.Errorf("cannot save the log aside, so nothing was rewound: %w", err)
	}
	saved := fmt.Sprintf("%s that site %s never received; the log from %s on is saved in %s",
		lost, site, own[0].begin, dir.ownPath(folder))
	return saved, errors.Join(dir.keepSettings(), dir.write(dir.own, rewindingFile, saved))
}

// ownSettings are the files that pg_rewind would replace with the owner's.
var ownSettings = []string{"postgresql.conf", autoConf, "pg_hba.conf", "pg_ident.conf", "server.crt", "server.key"}

func (d *dataDir) keepSettings() (err error) {
	for _, name := range ownSettings {
		content, _ := d.data.ReadFile(name) // one that is not there is not put back
		err = errors.Join(err, d.write(d.own, "kept-"+name, string(content)))
	}
	return err
}

func (s *server) rewind(ctx context.Context, dir *dataDir, owner address, conninfo string) error {
	control, err := dir.control(ctx)
	if err != nil {
		return err
	}
	if control.state() != "shut down" {
		err = dir.finishRecovery(ctx)
	}
	if err == nil {
		err = s.runRewind(ctx, dir, owner, conninfo)
	}
	// Whatever has failed, the server gets its own settings back, and can start only as a standby.
	err = errors.Join(err, dir.restoreSettings(), dir.write(dir.data, standbySignal, ""))
	if err != nil {
		return errors.New(err.Error()) // not wrapped: nothing is left to take effect
	}
	return remove(dir.own, rewindingFile)
}

// finishRecovery leaves the server cleanly shut down. pg_rewind would finish a crash recovery by itself, but its
// checkpoint could then drop the log that it needs. It also takes the timeline from the last checkpoint, which after
// a clean stop in recovery may be from before a promotion.
func (d *dataDir) finishRecovery(ctx context.Context) error {
	if err := remove(d.data, standbySignal); err != nil {
		return err
	}
	args := slices.Concat([]string{"--single"}, d.serverOptions(), []string{"-c", "wal_keep_size=1TB", "template1"})
	_, err := d.output(ctx, "postgres", args...)
	return err
}

func (s *server) runRewind(ctx context.Context, dir *dataDir, owner address, conninfo string) error {
	// Until a checkpoint, the owner's control file names its old timeline.
	if _, err := s.ask(ctx, owner, "checkpoint"); err != nil {
		return err
	}
	source := conninfo + " dbname=" + conninfoValue(s.Connection["database"])
	args := []string{"--target-pgdata", dir.path, "--source-server", source}
	if dir.config != "" {
		args = append(args, "--config-file", filepath.Clean(dir.config))
	}
	_, err := dir.output(ctx, "pg_rewind", args...)
	return err
}

func (d *dataDir) restoreSettings() (err error) {
	for _, name := range ownSettings {
		if content := d.readOwn("kept-" + name); content != "" {
			err = errors.Join(err, d.write(d.data, name, content))
		}
	}
	return err
}
