package haproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

// backend is one as the current process has it.
type backend struct {
	process process
	name    string
	servers []server
}

func (b backend) server(name string) (server, error) {
	at := slices.IndexFunc(b.servers, func(s server) bool { return s.name == name })
	if at < 0 {
		return server{}, fmt.Errorf("the backend %s has no server %s; add it to HAProxy's configuration", b.name, name)
	}
	return b.servers[at], nil
}

func (b backend) serverOf(site string, call driver.Call) (server, error) {
	return b.server(cmp.Or(call.Params.BySite(servers)[site], site))
}

func (b backend) serversBut(name string) []server {
	return slices.DeleteFunc(slices.Clone(b.servers), func(s server) bool { return s.name == name })
}

// shut is two commands, as maintenance alone leaves open connections alive.
func (s server) shut() []string {
	return []string{"disable server " + s.String(), "shutdown sessions server " + s.String()}
}

func (b backend) callShield(ctx context.Context, name string, call driver.Call) (driver.Answer, error) {
	s, err := b.server(name)
	if err != nil {
		return driver.Answer{}, err
	}
	// A session that has no server yet could still get this one.
	shielded := selection{backend: b, servers: []server{s}, undecided: true}
	switch call.Action {
	case driver.Observe:
		return b.observeShield(ctx, s, shielded)
	case driver.Raise:
		if err := b.process.order(ctx, s.shut()...); err != nil {
			return driver.Answer{}, err
		}
		return driver.Answer{}, shielded.endInOldProcesses(ctx)
	case driver.Lower:
		return driver.Answer{}, b.process.order(ctx, "enable server "+s.String())
	}
	return driver.Answer{}, driver.Unsupported(call)
}

func (b backend) observeShield(ctx context.Context, s server, shielded selection) (driver.Answer, error) {
	detail := fmt.Sprintf("%s is %s, with %d sessions", s, s.status, s.sessions)
	answer := driver.Answer{State: driver.Lowered, Detail: detail}
	left, err := shielded.countInOldProcesses(ctx)
	switch {
	case errors.Is(err, errOutOfSight):
		answer.Obstacle = err.Error()
		answer.Detail += "; " + err.Error()
	case err != nil:
		return driver.Answer{}, err
	case left > 0:
		answer.Detail += fmt.Sprintf(", and %d more in processes from before a reload", left)
	case s.inMaintenance && s.sessions > 0:
		answer.Detail += "; those that a client has closed end only by `timeout server-fin`"
	case s.inMaintenance:
		answer.State = driver.Raised
	}
	if answer.Obstacle != "" && s.inMaintenance {
		answer.State = driver.Unknown
	}
	return answer, nil
}

func (b backend) callService(ctx context.Context, call driver.Call) (driver.Answer, error) {
	switch call.Action {
	case driver.Observe:
		return b.observeService(ctx, call)
	case driver.Point:
		owner, err := b.serverOf(call.Site, call)
		if err != nil {
			return driver.Answer{}, err
		}
		return driver.Answer{}, b.point(ctx, owner)
	}
	return driver.Answer{}, driver.Unsupported(call)
}

func (b backend) observeService(ctx context.Context, call driver.Call) (driver.Answer, error) {
	answer := pointing(b.servers, call.Params.BySite(servers))
	answer.Unservable = map[string]string{}
	for _, site := range call.Sites {
		if _, err := b.serverOf(site, call); err != nil {
			answer.Unservable[site] = err.Error()
		}
	}
	chosen, _ := b.serverOf(answer.Site, call)
	if chosen.name == "" {
		return answer, nil
	}
	left, err := selection{backend: b, servers: b.serversBut(chosen.name)}.countInOldProcesses(ctx)
	if left > 0 {
		answer.Site = ""
		answer.Detail += ", but a process from before a reload still uses another"
	}
	return answer, unlessOutOfSight(err)
}

// unlessOutOfSight is for a service. No proof rests on one, so it works through any socket.
func unlessOutOfSight(err error) error {
	if errors.Is(err, errOutOfSight) {
		return nil
	}
	return err
}

// point also takes the others' weight, so that they stay out when a shield is lowered.
// That comes after their sessions are ended, and so shows that they were.
func (b backend) point(ctx context.Context, owner server) error {
	others := b.serversBut(owner.name)
	var commands []string
	for _, other := range others {
		commands = append(commands, other.shut()...)
		commands = append(commands, "set weight "+other.String()+" 0")
	}
	commands = append(commands,
		fmt.Sprintf("set weight %s %d", owner, max(owner.firstWeight, 1)), "set server "+owner.String()+" state ready")
	if err := b.process.order(ctx, commands...); err != nil {
		return err
	}
	return unlessOutOfSight(selection{backend: b, servers: others}.endInOldProcesses(ctx))
}

// pointing names no site unless exactly one server takes connections, and no other has any. That is how a restart
// shows. HAProxy cannot end a session whose client has hung up on a dead server. Nothing more is sent in such a
// session, so it does not count.
func pointing(all []server, names map[string]string) driver.Answer {
	var inUse []string
	open := false
	for _, s := range all {
		takesConnections := !s.inMaintenance && s.weight > 0
		wasShut := s.inMaintenance && s.weight == 0
		if takesConnections || s.sessions > 0 && !wasShut {
			inUse = append(inUse, s.name)
			open = takesConnections
		}
	}
	detail := "the servers in use are " + cmp.Or(strings.Join(inUse, ", "), "none")
	answer := driver.Answer{State: driver.Pointed, Detail: detail}
	if len(inUse) != 1 || !open {
		return answer
	}
	if len(names) == 0 {
		answer.Site = inUse[0]
	}
	for site, name := range names {
		if name == inUse[0] {
			answer.Site = site
		}
	}
	return answer
}
