package haproxy

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A reload starts a new process, and leaves the old one running until its last session has ended. The stats socket
// then belongs to the new one, which knows nothing of those sessions. They can be reached in two ways:
// through the master socket, or through the kernel of the host that HAProxy runs on.

var errOutOfSight = errors.New("a reload leaves sessions in HAProxy's old process, and this node cannot reach those; " +
	"give the master socket (haproxy -W -S) as the address, or use a node that runs as root on HAProxy's host")

// selection is the sessions of some of a backend's servers.
type selection struct {
	backend backend
	servers []server
	// undecided adds those that have no server yet.
	undecided bool
}

// oldProcess is one from before a reload. One that has exited meanwhile has no sessions.
type oldProcess interface {
	count(context.Context, selection) (int, error)
	end(context.Context, selection) error
}

func (p process) oldProcesses(ctx context.Context) (all []oldProcess, _ error) {
	if p.pid == "" {
		return p.oldProcessesOnHost(ctx)
	}
	for _, pid := range p.older {
		all = append(all, oldWorker{process{proxy: p.proxy, pid: pid}})
	}
	return all, nil
}

func (s selection) countInOldProcesses(ctx context.Context) (total int, err error) {
	all, err := s.backend.process.oldProcesses(ctx)
	for _, old := range all {
		count, errCount := old.count(ctx, s)
		total, err = total+count, errors.Join(err, errCount)
	}
	return total, err
}

func (s selection) endInOldProcesses(ctx context.Context) error {
	all, err := s.backend.process.oldProcesses(ctx)
	for _, old := range all {
		err = errors.Join(err, old.end(ctx, s))
	}
	return err
}

// oldWorker is reached through the master socket. It refuses every command about a server, but ends single sessions.
type oldWorker struct{ process }

var sessionLine = regexp.MustCompile(`(?m)^(0x[0-9a-f]+): proto=(\S+) .*?fe=(\S+) be=(\S+) srv=(\S+)`)

const workerHasExited = "Can't find the target PID"

func (w oldWorker) sessions(ctx context.Context, s selection) (ids []string, _ error) {
	said, err := w.ask(ctx, "show sess")
	if err != nil || strings.HasPrefix(said, workerHasExited) {
		return nil, err
	}
	lines := sessionLine.FindAllStringSubmatch(said, -1)
	if len(lines) == 0 { // it always lists the session that asks
		return nil, w.unexpected(said)
	}
	for _, line := range lines {
		id, protocol, frontend, backend, server := line[1], line[2], line[3], line[4], line[5]
		isClient := frontend != "GLOBAL" && protocol != "?"
		if isClient && s.holds(backend, server) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (s selection) holds(backend, name string) bool {
	if name == "<none>" {
		return s.undecided && (backend == s.backend.name || backend == "<NONE>")
	}
	return backend == s.backend.name && slices.ContainsFunc(s.servers, func(one server) bool { return one.name == name })
}

func (w oldWorker) count(ctx context.Context, s selection) (int, error) {
	ids, err := w.sessions(ctx, s)
	return len(ids), err
}

// commandsInALine keeps a line well within HAProxy's buffer.
const commandsInALine = 50

// end ignores what HAProxy says, as a session may have ended by itself. The next observation decides.
func (w oldWorker) end(ctx context.Context, s selection) error {
	ids, err := w.sessions(ctx, s)
	for some := range slices.Chunk(ids, commandsInALine) {
		var commands []string
		for _, id := range some {
			commands = append(commands, "shutdown session "+id)
		}
		if _, err := w.ask(ctx, commands...); err != nil {
			return err
		}
	}
	return err
}
