// Package postgresql checks, stops, promotes and rewinds one server of a streaming replication pair.
// What it asks in SQL works from any node. The rest needs the node on the server's host.
package postgresql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

func offer(id string, role driver.Role, class driver.Class, help string) driver.Offer {
	capability := driver.Capability{ID: id, Roles: []driver.Role{role}, Class: class}
	return driver.Offer{Capability: capability, Help: help}
}

// Type is the controller type "postgresql".
var Type = driver.Type{
	Name: "postgresql", Help: "One PostgreSQL server, of version 15 or later.",
	Connection: []driver.Field{
		{Name: "host", Help: "the folder of its socket, or its name or address", Required: true, Check: checkHost},
		{Name: "port", Help: "its port", Default: "5432", Check: driver.IsPort},
		{Name: "database", Help: "a database to connect to", Default: "postgres", Check: driver.Username.Check},
		{
			Name: "peers", Help: "the other sites' servers, such as west=db-west.example.com:5432",
			Shape: driver.List, Check: checkPeer,
		},
		{
			Name: "sslmode", Help: "how to protect connections over the network",
			Default: "verify-full", Choices: []string{"verify-full", "require", "disable"},
		},
		driver.CA, driver.Node,
		{Name: "data_dir", Help: "its data directory, which role, stop and restart need", Check: driver.IsPath},
		{
			Name: "bin_dir", Help: "the folder of its programs, if not where Debian or Red Hat has them",
			Check: driver.IsPath,
		},
		{Name: "config_file", Help: "its postgresql.conf, if that is not in the data directory", Check: driver.IsPath},
	},
	Check: func(connection map[string]string) error {
		if connection["data_dir"] != "" && connection[driver.Node.Name] == "" {
			return errors.New("it has a data_dir, so it needs node: " + driver.Node.Help)
		}
		return driver.SocketNeedsNode("host")(connection)
	},
	AuthMethods: []driver.AuthMethod{driver.Password, {Name: "none", Config: driver.Password.Config}},
	Offers: []driver.Offer{
		offer("health", driver.RoleHealth, "", "Healthy while it answers a query."),
		offer("replication", driver.RoleReadiness, "",
			"A standby's lag behind the owner, and the owner's synchronous standbys. It needs peers."),
		offer("role", driver.RoleSwitchover, "",
			"Demotes, promotes, and rejoins with pg_rewind. Only a server in recovery is a standby."),
		offer("stop", driver.RoleFence, driver.Application,
			"Stops every process of the server, which can then start only as a standby."),
		offer("restart", driver.RoleRecovery, "", "Restarts the server."),
	},
	Locate:     locate,
	ActsAtOnce: true,
	Open:       open,
}

// locate gives each way of naming the server: by its address, by its port on its node, and by its data directory.
func locate(connection map[string]string, _ driver.Call) []driver.Location {
	const family = "postgresql"
	port := driver.NormalName(connection["port"])
	locations := []driver.Location{driver.At(family, connection["host"], connection).Within(port)}
	if folder := connection["data_dir"]; folder != "" {
		locations = append(locations, driver.At(family, folder, connection).Within("data"))
	}
	if connection["data_dir"] != "" || driver.IsPath(connection["host"]) == nil {
		locations = append(locations, driver.At(family, "localhost", connection).Within(port))
	}
	return locations
}

func checkHost(text string) error {
	if driver.IsPath(text) != nil && (driver.IsAddress(text) != nil || driver.WithPort(text, "1") == text) {
		return errors.New("must be a folder, a name or an address, with no port")
	}
	return nil
}

func checkPeer(text string) error {
	site, address, _ := strings.Cut(text, "=")
	if site == "" || driver.IsAddress(address) != nil {
		return errors.New("must be entries such as west=192.0.2.7:5432, with commas between")
	}
	return nil
}

// minimumVersion is the first whose pg_rewind can be told of a config_file.
const minimumVersion = 150000

var needDataDir = []string{"role", "stop", "restart"}

const askFacts = `select current_setting('server_version_num') as version, current_setting('is_superuser') as superuser,
	current_setting('wal_log_hints') = 'on' or current_setting('data_checksums') = 'on' as rewinds,
	current_setting('wal_keep_size') as kept, current_setting('primary_slot_name') as slot`

func (s *server) Validate(ctx context.Context) (driver.Validation, error) {
	found := driver.Validation{Unfit: s.unfit()}
	if s.Connection["data_dir"] == "" {
		_, err := s.facts(ctx)
		return found, err
	}
	dir, err := s.openDataDir()
	if err != nil {
		return found, err
	}
	defer dir.close()
	facts, err := s.facts(ctx)
	switch {
	case errors.Is(err, driver.ErrUnreachable) && !dir.isRunning():
		found.Warnings = []string{"the server is stopped, so its address and credentials were not checked"}
		return found, nil
	case err != nil:
		return found, err
	case facts["superuser"] != "on":
		return found, driver.Denied("%s must be a superuser, to promote and to rewind", s.Auth["username"])
	}
	found.Warnings = warningsAbout(facts)
	return found, s.checkSameServer(ctx, dir)
}

// unfit says which capabilities the connection lacks a setting for.
func (s *server) unfit() map[string]string {
	unfit := map[string]string{}
	if len(s.peers) == 0 {
		unfit["replication"] = "it needs connection.peers"
		unfit["role"] = "it needs connection.peers"
	}
	if s.Connection["data_dir"] == "" {
		for _, id := range needDataDir {
			unfit[id] = "it needs connection.data_dir and connection.node"
		}
	}
	return unfit
}

// facts fails for a server that is too old.
func (s *server) facts(ctx context.Context) (row, error) {
	facts, err := s.ask(ctx, s.own, askFacts)
	if err == nil && facts.number("version") < minimumVersion {
		return nil, fmt.Errorf("the server at %s is older than PostgreSQL 15", s.own)
	}
	return facts, err
}

func warningsAbout(facts row) (warnings []string) {
	if facts["slot"] != "" {
		warnings = append(warnings,
			"Holdfast does not move replication slots, so create primary_slot_name's slot on every server, too")
	}
	if facts["rewinds"] != "t" {
		warnings = append(warnings,
			"pg_rewind needs wal_log_hints or data checksums, so this server could not rejoin after a failover")
	}
	if facts["kept"] == "0" {
		warnings = append(warnings, "wal_keep_size is 0, so the log that a rewind or a standby needs may be gone")
	}
	return warnings
}

// checkSameServer keeps one server from being asked, and another stopped.
// It also finds a node that cannot see the server's processes.
func (s *server) checkSameServer(ctx context.Context, dir *dataDir) error {
	asked, err := s.ask(ctx, s.own, "select pg_read_file('postmaster.pid') as lock")
	if err != nil {
		return err
	}
	lock := dir.lockFile()
	if !strings.HasPrefix(asked["lock"], lock.identity) || !slices.Contains(dir.processes(), lock.pid) {
		return fmt.Errorf("the server at %s is not one that this node sees running in %s", s.own, dir.path)
	}
	return nil
}

func (*server) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

func (s *server) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	switch {
	case call.Capability == "health" && call.Action == driver.Observe:
		return s.health(ctx, call)
	case call.Capability == "replication":
		return s.replication(ctx, call)
	}
	dir, err := s.openDataDir()
	if err != nil {
		return driver.Answer{}, err
	}
	defer dir.close()
	if call.Action == driver.Observe {
		return s.observe(ctx, dir, call.Capability == "stop")
	}
	release, err := memoryOf(s).lockDataDir(ctx)
	if err != nil {
		return driver.Answer{}, err
	}
	defer release()
	return s.act(ctx, dir, call)
}
