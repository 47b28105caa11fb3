package postgresql

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"holdfast/backend/failover/driver"
)

// A rebuild sets the server's data aside, and takes a base backup of the owner. That can take hours, so the call only
// begins it. Meanwhile the server counts as a standby that is not ready: it can take no write,
// and so holds no failover up.

// rebuild is one that this node has begun.
type rebuild struct {
	// progress is "" once it has ended.
	progress atomic.Value
	failed   atomic.Bool
}

func (r *rebuild) running() string {
	if r == nil {
		return ""
	}
	return r.progress.Load().(string)
}

const (
	// incomingFolder takes the base backup. It is in the data directory, which may be a file system of its own.
	incomingFolder = "holdfast-incoming"
	versionFile    = "PG_VERSION"

	awaitsBackup = "it has had no base backup yet"
)

func (d *dataDir) whyEmpty() error {
	if progress := d.memory.rebuild.Load().running(); progress != "" {
		return errors.New("the server is being rebuilt: " + progress)
	}
	if why := d.readOwn(rebuildingFile); why != "" {
		return needsRebuild("%s", why)
	}
	return needsRebuild("%s is empty", d.path)
}

// observeEmpty takes a folder for a standby only if Holdfast has emptied it. Any other may be the wrong one.
func (d *dataDir) observeEmpty(asFence bool) driver.Answer {
	answer := driver.Answer{State: driver.Standby, Detail: "the server has no data yet"}
	switch {
	case asFence:
		answer.State = driver.Fenced
	case !d.hasOwn(rebuildingFile):
		answer.State = driver.Stopped
	default:
		answer.Obstacle = "it has no data to promote"
	}
	answer.Progress = d.memory.rebuild.Load().running()
	return answer
}

// rebuild touches nothing until it has seen that the owner would give it a base backup.
func (s *Server) rebuild(ctx context.Context, dir *dataDir, call driver.Call) (string, error) {
	if last := dir.memory.rebuild.Load(); last != nil && !last.failed.Load() {
		return "", nil
	}
	owner, err := s.meetOwner(ctx, call.Owner)
	if err != nil {
		return "", err
	}
	if err := dir.findPrograms(owner.facts["major"]); err != nil {
		return "", err
	}
	conninfo, err := s.conninfo(dir, owner.address)
	if err != nil {
		return "", err
	}
	if _, err := dir.output(ctx, "psql", "-XAtw", "-c", "IDENTIFY_SYSTEM", conninfo+" replication=true"); err != nil {
		return "", fmt.Errorf("site %s would give no base backup, so nothing was changed: %w", call.Owner, err)
	}
	aside, note := replacedPrefix+time.Now().UTC().Format(asideTime), ""
	if dir.has(versionFile) && !dir.isEmpty {
		note = "the old data is kept in " + dir.ownPath(aside)
		err = dir.keepSettings()
	}
	if err := errors.Join(err, dir.markEmpty(ctx, "its base backup was interrupted")); err != nil {
		return "", err
	}
	job := &rebuild{}
	job.progress.Store("setting the old data aside")
	dir.memory.rebuild.Store(job)
	go s.runRebuild(job, owner, call.Site, aside)
	return note, nil
}

// markEmpty stops the server for good: from here on, its data directory counts as empty.
func (d *dataDir) markEmpty(ctx context.Context, why string) error {
	if err := errors.Join(d.makeStandby(), d.stopOrKill(ctx)); err != nil {
		return err
	}
	d.memory.owner.forget()
	return errors.Join(
		d.write(d.own, rebuildingFile, why), remove(d.own, rewindingFile), remove(d.own, formerPrimaryFile))
}

func (s *Server) runRebuild(job *rebuild, owner *ownerServer, site, aside string) {
	defer job.progress.Store("")
	dir, err := s.openDataDir()
	if err != nil {
		job.failed.Store(true)
		return
	}
	defer dir.close()
	ctx := context.Background()
	if err := errors.Join(dir.prepare(), dir.findPrograms(owner.facts["major"])); err != nil {
		job.failed.Store(true)
		return
	}
	if err := s.takeBackup(ctx, dir, job, owner, site, aside); err != nil {
		job.failed.Store(true)
		_ = dir.write(dir.own, rebuildingFile, "its base backup failed: "+s.Scrub(err).Error()) // or else it was interrupted
	}
}

func (s *Server) takeBackup(
	ctx context.Context, dir *dataDir, job *rebuild, owner *ownerServer, site, aside string,
) error {
	logFolder, _ := dir.data.Readlink("pg_wal") // most are no link
	if err := dir.setAside(ctx, aside); err != nil {
		return err
	}
	conninfo, err := s.conninfo(dir, owner.address)
	if err != nil {
		return err
	}
	incoming := filepath.Join(dir.path, incomingFolder)
	// Its name keeps it from being taken for a synchronous standby.
	args := []string{
		"--pgdata", incoming, "--checkpoint", "fast", "--progress", "--no-password",
		"--dbname", conninfo + " application_name=holdfast-backup",
	}
	if filepath.IsAbs(logFolder) {
		args = append(args, "--waldir", logFolder)
	}
	job.progress.Store("taking a base backup of site " + owner.site)
	if err := dir.copyWithProgress(ctx, job, args); err != nil {
		return err
	}
	const moveUp = `find "$1" -mindepth 1 -maxdepth 1 -exec sh -c 'mv "$@" "$0"' "$2" {} + &&
		rmdir "$1" && chmod go-w,o-rx "$2"`
	if _, err := dir.output(ctx, "/bin/sh", "-c", moveUp, "sh", incoming, dir.path); err != nil {
		return err
	}
	if err := errors.Join(dir.write(dir.data, standbySignal, ""), s.settleIn(ctx, dir, owner, site)); err != nil {
		return err
	}
	return remove(dir.own, rebuildingFile)
}

// setAside moves all that the data directory holds or links to into Holdfast's own folder. It deletes nothing but
// what an interrupted base backup has left.
func (d *dataDir) setAside(ctx context.Context, name string) error {
	if err := d.data.RemoveAll(incomingFolder); err != nil {
		return err
	}
	if len(d.entries()) == 0 {
		return nil
	}
	tablespaces, _ := fs.ReadDir(d.data.FS(), "pg_tblspc") // a half-moved directory may lack it
	linked := []string{"pg_wal"}
	for _, link := range tablespaces {
		linked = append(linked, filepath.Join("pg_tblspc", link.Name()))
	}
	moves := [][2]string{}
	for _, link := range linked {
		if info, err := d.data.Lstat(link); err == nil && info.Mode()&os.ModeSymlink != 0 {
			moves = append(moves, [2]string{filepath.Join(d.path, link) + "/", filepath.Join("linked", link)})
		}
	}
	const move = `mkdir -p "$2" &&
		find "$1" -mindepth 1 -maxdepth 1 ! -name lost+found -exec sh -c 'mv "$@" "$0"' "$2" {} +`
	for _, m := range append(moves, [2]string{d.path, "data"}) {
		if _, err := d.output(ctx, "/bin/sh", "-c", move, "sh", m[0], d.ownPath(filepath.Join(name, m[1]))); err != nil {
			return err
		}
	}
	return nil
}

var backupProgress = regexp.MustCompile(`^ *\d+/\d+ kB \((\d+)%\)`)

func (d *dataDir) copyWithProgress(ctx context.Context, job *rebuild, args []string) error {
	cmd := d.command(ctx, "pg_basebackup", args...)
	said, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A node that stops closes the pipe, which ends the backup at its next report.
	var complaints []string
	for lines := bufio.NewScanner(said); lines.Scan(); {
		report := backupProgress.FindStringSubmatch(lines.Text())
		if report == nil {
			complaints = append(complaints[max(0, len(complaints)-2):], lines.Text())
			continue
		}
		percent, _ := strconv.Atoi(report[1]) // it is digits
		job.progress.Store(fmt.Sprintf("%d%% of the base backup is copied", percent/10*10))
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("pg_basebackup failed (%w): %s", err, strings.Join(complaints, "; "))
	}
	return nil
}

// settleIn gives a new copy the server's own settings. A server that has had none gets the owner's.
func (s *Server) settleIn(ctx context.Context, dir *dataDir, owner *ownerServer, site string) error {
	if dir.readOwn(keptPrefix+autoConf) != "" {
		return dir.restoreSettings()
	}
	theirs, err := s.ask(ctx, owner.address, askConfiguration)
	if err != nil {
		return err
	}
	if dir.config != "" || !dir.has("postgresql.conf") {
		if err := dir.copyConfiguration(ctx, owner.site, theirs); err != nil {
			return err
		}
	}
	own := map[string]string{"primary_slot_name": "", "port": s.own.port}
	if dir.socket != "" {
		own["unix_socket_directories"] = s.own.host
	}
	if !slices.Contains([]string{"*", "0.0.0.0", "::"}, theirs["listen"]) {
		own["listen_addresses"] = "*" // the owner's own address is none of this host's
	}
	if waitsFor := ParseStandbys(owner.facts["names"]); waitsFor.Lists(site) {
		own["synchronous_standby_names"], own[relaxedSetting] = waitsFor.Without(site).With(owner.site).String(), ""
	}
	for name, value := range own {
		if now, err := dir.setting(ctx, name); err == nil && now == value {
			delete(own, name)
		}
	}
	return dir.setSettings(own)
}

// askConfiguration reads what the owner keeps outside its data directory, which a base backup leaves out.
const askConfiguration = `select current_setting('listen_addresses') as listen,
	pg_read_file(current_setting('hba_file')) as hba_file,
	pg_read_file(current_setting('ident_file'), 0, 1000000, true) as ident_file,
	(select json_object_agg(name, setting order by seqno) from pg_file_settings
		where sourcefile not like '%/postgresql.auto.conf' and name not in
			('data_directory', 'hba_file', 'ident_file', 'external_pid_file', 'stats_temp_directory')) as settings`

// copyConfiguration adds the owner's settings to this server's, and replaces its rules for clients with the owner's.
func (d *dataDir) copyConfiguration(ctx context.Context, site string, theirs row) error {
	file := cmp.Or(d.config, filepath.Join(d.path, "postgresql.conf"))
	content, err := d.readAsUser(ctx, file)
	if err != nil && d.config != "" {
		return err
	}
	if err != nil {
		content = ""
	}
	content += "\n# Copied from site " + site + " by Holdfast\n"
	settings := theirs.table("settings")
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		content += name + " = " + quoted(settings[name]) + "\n"
	}
	if err := d.replaceAsUser(ctx, file, content); err != nil {
		return err
	}
	for _, name := range []string{"hba_file", "ident_file"} {
		path, err := d.setting(ctx, name)
		if err != nil {
			return err
		}
		if err := d.replaceAsUser(ctx, path, theirs[name]); err != nil {
			return err
		}
	}
	return nil
}
