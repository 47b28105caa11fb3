package haproxy

import (
	"context"
	"encoding/csv"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type server struct {
	backend, name, status string
	weight, sessions      int
	// inMaintenance is true if it was put there. One that is there only because its name does not resolve,
	// or because another that it tracks is there, may come back by itself.
	inMaintenance bool
	// firstWeight is the one in the configuration.
	firstWeight int
	// address is not valid while its name does not resolve, and port is 0 if it takes the client's.
	address netip.Addr
	port    uint16
}

func (s server) String() string { return s.backend + "/" + s.name }

const everyBackend = "-1"

var wholeName = regexp.MustCompile(`^[\w.:-]+$`)

// statistics leaves out what only servers gives.
func (p process) statistics(ctx context.Context, backend string) ([]server, error) {
	said, err := p.ask(ctx, "show stat "+backend+" 4 -1")
	if err != nil {
		return nil, err
	}
	all, ok := serversIn(said, backend)
	if !ok {
		return nil, p.unexpected(said)
	}
	return all, nil
}

// serversIn refuses an answer about another backend: HAProxy takes a name that it does not know for a number.
func serversIn(said, backend string) (all []server, ok bool) {
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(said, "# "))).ReadAll()
	if err != nil || len(rows) == 0 {
		return nil, false
	}
	for _, column := range []string{"pxname", "svname", "status", "uweight", "scur"} {
		if !slices.Contains(rows[0], column) {
			return nil, false
		}
	}
	for _, row := range rows[1:] {
		cell := func(name string) string { return row[slices.Index(rows[0], name)] }
		s := server{backend: cell("pxname"), name: cell("svname"), status: cell("status")}
		weight, errWeight := strconv.ParseUint(cell("uweight"), 10, 31) // "weight" stands still in maintenance
		sessions, errSessions := strconv.ParseUint(cell("scur"), 10, 31)
		isAskedFor := s.backend == backend || backend == everyBackend
		if errWeight != nil || errSessions != nil || !wholeName.MatchString(s.name) || !isAskedFor {
			return nil, false
		}
		s.weight, s.sessions = int(weight), int(sessions)
		all = append(all, s)
	}
	return all, true
}

// servers returns those of one backend.
func (p process) servers(ctx context.Context, backend string) ([]server, error) {
	all, err := p.statistics(ctx, backend)
	if err != nil {
		return nil, err
	}
	said, err := p.ask(ctx, "show servers state "+backend)
	if err != nil {
		return nil, err
	}
	states := statesIn(said)
	for i := range all {
		if !all[i].takeState(states[all[i].name]) {
			return nil, p.unexpected(said)
		}
	}
	return all, nil
}

// statesIn reads the answer to "show servers state": each server's columns, by their names.
func statesIn(said string) map[string]map[string]string {
	states := map[string]map[string]string{}
	var columns []string
	for line := range strings.Lines(said) {
		if header, isHeader := strings.CutPrefix(line, "# "); isHeader {
			columns = strings.Fields(header)
			continue
		}
		cells, state := strings.Fields(line), map[string]string{}
		for i := range min(len(cells), len(columns)) {
			state[columns[i]] = cells[i]
		}
		states[state["srv_name"]] = state
	}
	return states
}

// forcedMaintenance is the bit of srv_admin_state that "disable server" sets, as does "disabled" in the configuration.
const forcedMaintenance = 0x01

func (s *server) takeState(state map[string]string) (ok bool) {
	flags, errFlags := strconv.Atoi(state["srv_admin_state"])
	firstWeight, errWeight := strconv.Atoi(state["srv_iweight"])
	s.inMaintenance, s.firstWeight = flags&forcedMaintenance != 0, firstWeight
	s.address, _ = netip.ParseAddr(state["srv_addr"])
	if port, err := strconv.ParseUint(state["srv_port"], 10, 16); err == nil {
		s.port = uint16(port)
	}
	return errFlags == nil && errWeight == nil
}
