package fog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

// attachTimeout is how long a program waits for its user to attach.
const attachTimeout = time.Minute

// programs are those that this node's own users run in the Controller's container.
type programs struct {
	mu   sync.Mutex
	open map[string]*program
}

type program struct {
	*docker.Terminal
	microservice, user string
	// unattached ends the program unless it is stopped.
	unattached *time.Timer
}

// openTerminal is the one way into the container, for the Controller's users and for the node's.
func (s *Service) openTerminal(ctx context.Context, command []string, detail string) (*docker.Terminal, error) {
	stored, err := load(ctx, s.store)
	if err != nil {
		return nil, err
	}
	event := audit.Event{Action: "exec", Object: s.object(), Detail: detail}
	if !stored.Settings.ExecEnabled {
		s.trail.Spool(ctx, audit.Refused, event)
		return nil, fault.New(fault.Refused,
			"exec is off on this node; an admin can turn it on with holdfast config --exec-enabled")
	}
	s.trail.Spool(ctx, audit.Done, event)
	return s.plane.Container.Exec(ctx, command)
}

// StartExec starts a program in a microservice's container, by default a shell.
func (s *Service) StartExec(ctx context.Context, id string, command []string) (*wire.ExecSession, error) {
	if err := identity.Require(ctx, identity.Admin, "run a program in the Controller's container"); err != nil {
		return nil, err
	}
	m, err := s.findOwn(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(command) == 0 || command[0] == "" {
		command = shell
	}
	s.programs.mu.Lock()
	defer s.programs.mu.Unlock()
	if len(s.programs.open) >= mostSessions {
		return nil, fault.New(fault.Refused, "%d programs run in the container already; end one first", mostSessions)
	}
	// Its arguments may hold a secret, so the record has none.
	terminal, err := s.openTerminal(context.WithoutCancel(ctx), command,
		fmt.Sprintf("It runs %s in the Controller's container.", command[0]))
	if err != nil {
		return nil, err
	}
	session := uuid.NewString()
	s.programs.open[session] = &program{
		Terminal: terminal, microservice: m.UUID, user: identity.From(ctx).Name,
		unattached: time.AfterFunc(attachTimeout, func() { s.programs.end(session) }),
	}
	return &wire.ExecSession{SessionID: session, MicroserviceUUID: m.UUID, Status: "ACTIVE", Running: true}, nil
}

func (s *Service) program(ctx context.Context, id, session string) (*program, error) {
	if err := identity.Require(ctx, identity.Admin, "use a program in the Controller's container"); err != nil {
		return nil, err
	}
	m, err := s.findOwn(ctx, id)
	if err != nil {
		return nil, err
	}
	s.programs.mu.Lock()
	defer s.programs.mu.Unlock()
	p := s.programs.open[session]
	if p == nil || p.microservice != m.UUID || p.user != identity.From(ctx).Name {
		return nil, fault.New(fault.NotFound, "you have no exec session %q on this node", session)
	}
	return p, nil
}

// ExecStatus says whether a program has ended.
func (s *Service) ExecStatus(ctx context.Context, id, session string) (*wire.ExecSession, error) {
	p, err := s.program(ctx, id, session)
	if err != nil {
		return nil, err
	}
	code, err := p.ExitCode(ctx)
	return &wire.ExecSession{
		SessionID: session, MicroserviceUUID: p.microservice, Running: code == nil, ExitCode: code,
	}, err
}

// StopExec ends a program.
func (s *Service) StopExec(ctx context.Context, id, session string) error {
	_, err := s.program(ctx, id, session)
	if err == nil {
		s.programs.end(session)
	}
	return err
}

// AttachExec gives a program's terminal to one user, and ends the program when they are done.
func (s *Service) AttachExec(ctx context.Context, id, session string, use func(*docker.Terminal)) error {
	p, err := s.program(ctx, id, session)
	if err != nil {
		return err
	}
	if !p.unattached.Stop() {
		return fault.New(fault.Conflict, "the exec session is attached already")
	}
	end := func() { s.programs.end(session) }
	defer end()
	defer context.AfterFunc(ctx, end)()
	use(p.Terminal)
	return nil
}

func (all *programs) end(session string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p := all.open[session]; p != nil {
		p.unattached.Stop()
		_ = p.Close() // it may have ended by itself
		delete(all.open, session)
	}
}

func (all *programs) endAll() {
	all.mu.Lock()
	sessions := slices.Collect(maps.Keys(all.open))
	all.mu.Unlock()
	for _, session := range sessions {
		all.end(session)
	}
}
