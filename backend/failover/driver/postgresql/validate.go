package postgresql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

// minimumVersion is the first that says whether its replay is paused.
const minimumVersion = 140000

var needDataDir = []string{"role", "stop", "restart"}

const askFacts = `select current_setting('server_version_num') as version, current_setting('is_superuser') as superuser,
	current_setting('wal_log_hints') = 'on' or current_setting('data_checksums') = 'on' as rewinds,
	current_setting('wal_keep_size') as kept`

// Validate implements driver.Driver.
func (s *Server) Validate(ctx context.Context) (driver.Validation, error) {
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
	case errors.Is(err, driver.ErrUnreachable) && dir.isEmpty:
		found.Warnings = []string{"the server has no data yet; `holdfast plan standby --rebuild` makes it a standby"}
		return found, nil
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
func (s *Server) unfit() map[string]string {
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
func (s *Server) facts(ctx context.Context) (row, error) {
	facts, err := s.ask(ctx, s.own, askFacts)
	if err == nil && facts.number("version") < minimumVersion {
		return nil, fmt.Errorf("the server at %s is older than PostgreSQL 14", s.own)
	}
	return facts, err
}

func warningsAbout(facts row) (warnings []string) {
	if facts["rewinds"] != "t" {
		warnings = append(warnings,
			"pg_rewind needs wal_log_hints or data checksums, so this server would have to be rebuilt after a failover")
	}
	if facts["kept"] == "0" {
		warnings = append(warnings, "wal_keep_size is 0, so the log that a rewind or a standby needs may be gone")
	}
	return warnings
}

// checkSameServer keeps one server from being asked, and another stopped.
// It also finds a node that cannot see the server's processes.
func (s *Server) checkSameServer(ctx context.Context, dir *dataDir) error {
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
