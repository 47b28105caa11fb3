package postgresql

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"holdfast/backend/base/secret"
	"holdfast/backend/failover/driver"
)

// This file finds the server on a node's host, before any controller describes it. It changes nothing.

// Login is how to get into a server. Without a password, the node logs in as the server's own user of the system.
type Login struct {
	User     string
	Password secret.Value
}

// Survey is what a node has found on its host. Nodes exchange it as JSON.
type Survey struct {
	// Role is Stopped for data whose server does not run, and Empty where there is neither.
	Role Role `json:"role"`
	// Connection has the keys that a controller needs to find the server on this host.
	Connection map[string]string `json:"connection"`
	Major      string            `json:"major"`
	// Account is the user of the system that runs it.
	Account string `json:"account"`
	// Starters says what TakeOverBoot would change.
	Starters []string `json:"starters"`
	// Patroni says that Patroni still runs it.
	Patroni bool `json:"patroni"`

	// The rest is known only of a server that runs.
	System       string            `json:"system"`
	Name         string            `json:"name"`
	Streaming    bool              `json:"streaming"`
	Listen       string            `json:"listen"`
	TLS          bool              `json:"tls"`
	Rewinds      bool              `json:"rewinds"`
	KeepsLog     bool              `json:"keeps_log"`
	Replicates   bool              `json:"replicates"`
	WaitsFor     string            `json:"waits_for"`
	Limits       map[string]string `json:"limits"`
	LogicalSlots []string          `json:"logical_slots"`
	RulesFile    string            `json:"rules_file"`
	// ForeignRole says that a role named OwnRole exists, and that Holdfast did not make it.
	ForeignRole bool `json:"foreign_role"`
}

// runningServers lists the data directories of the postmasters in this node's network namespace.
// A server in a container is thus left out.
func runningServers() (folders []string) {
	own, _ := os.Readlink("/proc/self/ns/net") // without /proc, no process is found below
	for _, pid := range postgresProcesses() {
		namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid)) // the process may have ended
		folder, _ := os.Readlink(workingFolder(pid))
		lock, _ := os.ReadFile(filepath.Join(workingFolder(pid), lockFileName))
		if namespace == own && parseLockFile(string(lock)).pid == pid {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return folders
}

// Find surveys the host's one running server, or the one in a folder. It returns nil if there is no such server.
func Find(ctx context.Context, folder string, login Login) (*Survey, error) {
	running := runningServers()
	if folder != "" {
		wanted, _ := filepath.EvalSymlinks(folder) // one that is not there holds no server
		running = slices.DeleteFunc(running, func(found string) bool { return found != wanted })
	}
	switch {
	case len(running) > 1:
		return nil, fmt.Errorf("it runs servers in %s; choose one with --data-dir", strings.Join(running, " and "))
	case len(running) == 1:
		return surveyRunning(ctx, running[0], login)
	case len(postgresProcesses()) > 0 && os.Geteuid() != 0 && folder == "":
		return nil, errors.New("its node cannot see PostgreSQL's files; run the node as root")
	}
	return nil, nil
}

var askSurvey = `select pg_is_in_recovery() as standby, system_identifier as system,
	current_setting('server_version_num') as version, current_setting('is_superuser') as superuser,
	current_setting('config_file') as config_file, current_setting('hba_file') as hba_file,
	current_setting('primary_conninfo') as conninfo, current_setting('cluster_name') as cluster_name,
	exists (select from pg_stat_wal_receiver where status = 'streaming') as streaming,
	current_setting('listen_addresses') as listen, current_setting('ssl') as ssl,
	current_setting('wal_log_hints') = 'on' or current_setting('data_checksums') = 'on' as rewinds,
	current_setting('wal_keep_size') <> '0' as keeps_log,
	current_setting('wal_level') <> 'minimal' and current_setting('hot_standby') = 'on'
		and current_setting('max_wal_senders')::int >= 3 as replicates,
	concat(current_setting('synchronous_standby_names'), current_setting('` + relaxedSetting + `', true)) as names,
	exists (select from pg_roles where rolname = '` + OwnRole + `'
		and shobj_description(oid, 'pg_authid') is distinct from '` + ownRoleComment + `') as foreign_role,
	` + askLimits + `, ` + askLogicalSlots + ` from pg_control_system()`

func surveyRunning(ctx context.Context, folder string, login Login) (*Survey, error) {
	content, err := os.ReadFile(filepath.Join(folder, lockFileName))
	if err != nil {
		return nil, err
	}
	lock := parseLockFile(string(content))
	if !filepath.IsAbs(lock.socketFolder) {
		return nil, errors.New("its server has no socket, which the node needs while the port is closed; " +
			"set unix_socket_directories, and restart it")
	}
	program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", lock.pid))
	if err != nil {
		return nil, err
	}
	connection := map[string]string{
		"host": lock.socketFolder, "port": lock.port, "data_dir": folder, "bin_dir": filepath.Dir(program),
	}
	facts, err := askAs(ctx, connection, login, askSurvey)
	switch {
	case err != nil:
		return nil, err
	case facts.number("version") < minimumVersion:
		return nil, errors.New("its server is older than PostgreSQL 14")
	case facts["superuser"] != "on":
		return nil, fmt.Errorf("%s must be a superuser, to promote and to rewind", login.User)
	}
	if filepath.Dir(facts["config_file"]) != folder {
		connection["config_file"] = facts["config_file"]
	}
	found := &Survey{
		Role: Primary, Connection: connection, Major: strconv.FormatUint(facts.number("version")/10000, 10),
		System: facts["system"], Streaming: facts["streaming"] == "t", Listen: facts["listen"], TLS: facts["ssl"] == "on",
		Rewinds: facts["rewinds"] == "t", KeepsLog: facts["keeps_log"] == "t", Replicates: facts["replicates"] == "t",
		WaitsFor: facts["names"], Limits: facts.table("limits"), LogicalSlots: facts.list("logical_slots"),
		RulesFile: facts["hba_file"], ForeignRole: facts["foreign_role"] == "t",
	}
	if facts["standby"] == "t" {
		found.Role, found.Name = Standby, standbyNameOf(facts)
	}
	return found, found.addHost(ctx)
}

// addHost fills in what the data directory and the host tell.
func (found *Survey) addHost(ctx context.Context) error {
	dir, err := serverAt(found.Connection, Login{}).openDataDir()
	if err != nil {
		return err
	}
	defer dir.close()
	account, err := user.LookupId(fmt.Sprint(dir.info.Sys().(*syscall.Stat_t).Uid))
	if err != nil {
		return err
	}
	found.Account, found.Starters = account.Username, dir.starters(ctx).changes()
	found.Patroni = dir.has("patroni.dynamic.json") && patroniRuns()
	if dir.isEmpty {
		found.Role = Empty
	}
	return nil
}

func patroniRuns() bool {
	names, _ := filepath.Glob("/proc/[0-9]*/comm") // the pattern is well formed
	own, _ := os.Readlink("/proc/self/ns/net")
	return slices.ContainsFunc(names, func(file string) bool {
		name, _ := os.ReadFile(file) // the process may have ended
		namespace, _ := os.Readlink(filepath.Join(filepath.Dir(file), "ns/net"))
		return string(name) == "patroni\n" && namespace == own
	})
}

// Vacancy surveys a host on which no server runs, for a standby of a primary.
// The standby is to live in a folder, or else where the primary does.
func Vacancy(ctx context.Context, folder string, primary Survey) (*Survey, error) {
	like := primary.Connection
	found := &Survey{Role: Empty, Major: primary.Major, Account: primary.Account, Connection: map[string]string{
		"host": like["host"], "port": like["port"], "data_dir": cmp.Or(folder, like["data_dir"]), "bin_dir": like["bin_dir"],
	}}
	if _, err := user.Lookup(primary.Account); err != nil || !hasPrograms(like["bin_dir"]) {
		return nil, fmt.Errorf("no server runs there, and a standby needs the user %s and the programs in %s; "+
			"install PostgreSQL %s", primary.Account, like["bin_dir"], primary.Major)
	}
	if _, err := os.Stat(like["config_file"]); err == nil && folder == "" {
		found.Connection["config_file"] = like["config_file"]
	}
	entries, _ := os.ReadDir(found.Connection["data_dir"]) // Prepare makes a folder that is not there
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != "lost+found" }) {
		return found, nil
	}
	found.Role = Stopped
	return found, found.addHost(ctx)
}

func serverAt(connection map[string]string, login Login) *Server {
	settings := Type.WithDefaults(driver.Settings{
		Connection: connection, Auth: map[string]string{"username": login.User},
		Secrets: map[string]secret.Value{"password": login.Password},
	})
	return &Server{Settings: settings, own: address{connection["host"], connection["port"]}}
}

// askAs is ask for a server on this host, through its socket.
func askAs(ctx context.Context, connection map[string]string, login Login, statements ...string) (row, error) {
	s := serverAt(connection, login)
	if !login.Password.IsZero() {
		found, err := s.ask(ctx, s.own, statements...)
		return found, s.Scrub(err)
	}
	dir, err := s.openDataDir()
	if err != nil {
		return nil, err
	}
	defer dir.close()
	// Only a process of the server's user passes its peer authentication.
	cmd := dir.command(ctx, "psql", "-Xqw", "--csv", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse",
		"-h", s.own.host, "-p", s.own.port, "-d", "postgres")
	var said, complaint strings.Builder
	cmd.Stdin = strings.NewReader("set search_path = pg_catalog;\n" + strings.Join(statements, ";\n"))
	cmd.Stdout, cmd.Stderr = &said, &complaint
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("as the server's own user of the system: %s; "+
			"if that user may not log in, name a superuser with --user and --credentials", lastLines(complaint.String()))
	}
	records, err := csv.NewReader(strings.NewReader(said.String())).ReadAll()
	found := row{}
	if err == nil && len(records) == 2 {
		for i, name := range records[0] {
			found[name] = records[1][i]
		}
	}
	return found, err
}
