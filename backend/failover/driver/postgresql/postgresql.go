// Package postgresql checks, stops, promotes, rewinds and rebuilds one server of a streaming replication group.
// What it asks in SQL works from any node. The rest needs the node on the server's host.
package postgresql

import (
	"context"
	"errors"
	"strings"

	"holdfast/backend/failover/driver"
)

func offer(id string, role driver.Role, class driver.Class, help string) driver.Offer {
	capability := driver.Capability{ID: id, Roles: []driver.Role{role}, Class: class}
	return driver.Offer{Capability: capability, Help: help}
}

// StartAtBoot makes the node the only thing that starts the server.
var StartAtBoot = driver.Field{
	Name: "start_at_boot", Default: "false", Choices: driver.Flag,
	Help: "true to have the node start the server in its right role, and keep systemd from starting it",
}

var keepDays = driver.Field{
	Name: "keep_diverged_days", Default: "30", Check: driver.Between(1, 36500),
	Help: "for how many days to keep what a rewind or a rebuild has set aside",
}

// Type is the controller type "postgresql".
var Type = driver.Type{
	Name: "postgresql", Help: "One PostgreSQL server, of version 14 or later.",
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
		StartAtBoot, keepDays,
	},
	Check: func(connection map[string]string) error {
		if connection[StartAtBoot.Name] == "true" && connection["data_dir"] == "" {
			return errors.New("it has start_at_boot, so it needs data_dir")
		}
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
			"Demotes, promotes, rewinds and rebuilds. Only a server in recovery is a standby."),
		offer("stop", driver.RoleFence, driver.Application,
			"Stops every process of the server, which can then start only as a standby."),
		offer("restart", driver.RoleRecovery, "", "Restarts the server. The node also restarts a standby that has died."),
	},
	Locate:     locate,
	ActsAtOnce: true,
	Open:       func(settings driver.Settings) (driver.Driver, error) { return Open(settings) },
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

// Resources implements driver.Driver.
func (*Server) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

// Call implements driver.Driver.
func (s *Server) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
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
	var answer driver.Answer
	err = dir.exclusively(ctx, func() (err error) {
		answer.Detail, err = s.act(ctx, dir, call)
		return err
	})
	return answer, err
}
