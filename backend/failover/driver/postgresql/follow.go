package postgresql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// This file makes the settings and the replication slots with which a standby follows the owner.

func conninfoValue(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

var systemAuthorities = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

// conninfo puts the password into a file, to keep it off command lines and out of the server's settings.
func (s *Server) conninfo(dir *dataDir, owner address) (string, error) {
	pairs := []string{
		"host", owner.host, "port", owner.port, "user", s.Auth["username"], "dbname", s.Connection["database"],
		"passfile", dir.ownPath(passwordFile), "sslmode", s.Connection["sslmode"],
		"password", "", // or else a PGPASSWORD that the server was started with would outrank the file
	}
	if s.Connection["sslmode"] == "verify-full" {
		pairs = append(pairs, "sslrootcert", s.authoritiesFile(dir))
	}
	var settings []string
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, pair[0]+"="+conninfoValue(pair[1]))
	}
	return strings.Join(settings, " "), s.writeCredentials(dir)
}

// writeCredentials brings the files that a standby connects with into line with the controller's secret and CA.
func (s *Server) writeCredentials(dir *dataDir) (err error) {
	password := strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(s.Secrets["password"].Reveal())
	wanted := map[string]string{passwordFile: "*:*:*:*:" + password + "\n", "ca.pem": s.Connection["ca"]}
	for name, content := range wanted {
		if dir.readOwn(name) != content {
			err = errors.Join(err, dir.write(dir.own, name, content))
		}
	}
	return err
}

// authoritiesFile names the file with the connection's CA, or else the system's.
func (s *Server) authoritiesFile(dir *dataDir) string {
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

// setSettings does what ALTER SYSTEM does, whether or not the server runs. An empty value is written as such.
func (d *dataDir) setSettings(settings map[string]string) error {
	content, err := d.data.ReadFile(autoConf)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(content)), "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		_, replaced := settings[strings.TrimSpace(name)]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		lines = append(lines, name+" = "+quoted(settings[name]))
	}
	return d.write(d.data, autoConf, strings.Join(append(lines, ""), "\n"))
}

// setting reads one from the server's files, whether or not the server runs.
func (d *dataDir) setting(ctx context.Context, name string) (string, error) {
	value, err := d.command(ctx, "postgres", append([]string{"-C", name}, d.serverOptions()...)...).Output()
	if failure, is := errors.AsType[*exec.ExitError](err); is {
		return "", fmt.Errorf("the server's settings cannot be read: %s", lastLines(string(failure.Stderr)))
	}
	return strings.TrimSuffix(string(value), "\n"), err
}

// applicationName returns the name that a primary_conninfo gives its standby, or "".
func applicationName(conninfo string) string {
	config, err := pgconn.ParseConfig(conninfo + " sslmode=disable sslrootcert='' sslcert='' sslkey=''")
	if err != nil {
		return ""
	}
	return config.RuntimeParams["application_name"]
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

// following is how a standby is to follow the owner.
type following struct {
	settings map[string]string
	// madeSlot names the slot that was made for it on the owner, if one was.
	madeSlot string
}

// planFollowing takes the standby's own primary_conninfo and primary_slot_name, and makes sure that its slot exists.
// Once the owner has been a standby with a slot, or has logical slots to hand on, every standby gets one.
func (s *Server) planFollowing(
	ctx context.Context, dir *dataDir, owner *ownerServer, site string, own row,
) (f following, err error) {
	conninfo, err := s.conninfo(dir, owner.address)
	if err != nil {
		return f, err
	}
	name, waitedFor := site, ParseStandbys(owner.facts["names"])
	if earlier := applicationName(own["conninfo"]); waitedFor.Lists(earlier) && !waitedFor.Lists(site) {
		name = earlier // or else the owner's writes would wait for it for ever
	}
	f.settings = map[string]string{"primary_conninfo": conninfo + " application_name=" + conninfoValue(name)}
	handsOnSlots := owner.facts["failover_slots"] == "t"
	if handsOnSlots {
		f.settings["sync_replication_slots"], f.settings["hot_standby_feedback"] = "on", "on"
	}
	slot := own["slot"]
	if slot == "" && owner.facts["own_slot"] == "" && !handsOnSlots {
		return f, nil
	}
	user, taken := owner.facts.table("slot_users")[slot]
	if slot == "" || taken && user != name && user != applicationName(own["conninfo"]) {
		slot = notInSlotName.ReplaceAllString(strings.ToLower(site), "_")
	}
	f.settings["primary_slot_name"] = slot
	made, err := s.ask(ctx, owner.address, fmt.Sprintf(dropLostSlot, literal(slot)), fmt.Sprintf(makeSlot, literal(slot)))
	f.madeSlot = made["slot_name"]
	return f, err
}

const (
	dropSlots    = "select pg_drop_replication_slot(slot_name) from pg_replication_slots where not active and "
	dropLostSlot = dropSlots + "slot_name = %s and wal_status = 'lost'"
	makeSlot     = `select (pg_create_physical_replication_slot(%[1]s, true)).slot_name
		where not exists (select from pg_replication_slots where slot_name = %[1]s)`
)

// leftSlots are those that a former primary has no use for. One that it copies from the owner is not among them.
const leftSlots = `select string_agg(slot_name, ', ') as names from (
	select slot_name, pg_drop_replication_slot(slot_name) from pg_replication_slots s
	where not active and not temporary and to_jsonb(s) ->> 'synced' is distinct from 'true') dropped`

// dropLeftSlots keeps the slots that a server had as a primary from holding its log for ever.
func (s *Server) dropLeftSlots(ctx context.Context, dir *dataDir) (note string, err error) {
	if !dir.hasOwn(formerPrimaryFile) {
		return "", nil
	}
	dropped, err := s.ask(ctx, s.own, leftSlots)
	if err != nil {
		return "", err
	}
	if dropped["names"] != "" {
		note = "it has dropped the replication slots that it had as a primary: " + dropped["names"]
	}
	return note, remove(dir.own, formerPrimaryFile)
}
