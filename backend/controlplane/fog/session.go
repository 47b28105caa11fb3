package fog

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/wire"
)

// mostSessions bounds what a Controller can make the node do at once.
const mostSessions = 16

var shell = []string{"sh"}

// sessions are the logs and shells that the Controller's users have asked for.
type sessions struct {
	running sync.WaitGroup
	mu      sync.Mutex
	// open keeps a session that has ended for as long as the Controller lists it, so that it is served once.
	open map[iofog.Session]context.CancelFunc
}

// follow serves the sessions of a kind that are new, and ends those that are no longer listed.
func (s *sessions) follow(
	ctx context.Context, kind iofog.SessionKind, listed []iofog.Session, serve func(context.Context, iofog.Session),
) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.open, func(session iofog.Session, end context.CancelFunc) bool {
		gone := session.Kind == kind && !slices.Contains(listed, session)
		if gone {
			end()
		}
		return gone
	})
	for _, session := range listed {
		if s.open[session] == nil && len(s.open) < mostSessions {
			ctx, end := context.WithCancel(ctx)
			s.open[session] = end
			s.running.Go(func() {
				defer end()
				serve(ctx, session)
			})
		}
	}
}

func (s *sessions) endAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, end := range s.open {
		end()
	}
}

func (r *round) followSessions(ctx context.Context, changes iofog.Changes) error {
	for kind, changed := range map[iofog.SessionKind]bool{
		iofog.Logs: changes.Has("microserviceLogs", "fogLogs"),
		iofog.Exec: changes.Has("execSessions"),
	} {
		if !changed {
			continue
		}
		listed, err := r.agent.Sessions(ctx, kind)
		// Older Controllers have other ways, which are not served.
		if err != nil && iofog.StatusOf(err) != http.StatusNotFound {
			return err
		}
		r.sessions.follow(ctx, kind, listed, r.serve)
	}
	return nil
}

// serve tells the session's user why, if it cannot give them what they asked for.
func (r *round) serve(ctx context.Context, session iofog.Session) {
	socket, err := r.agent.Join(ctx, session)
	if err != nil {
		r.logger.Warn("the node could not join a session of the Controller", "kind", session.Kind, "error", err)
		return
	}
	defer socket.Close()
	serve := r.sendLog
	complaint := iofog.LogError
	last := iofog.LogStop
	if session.Kind == iofog.Exec {
		serve = r.runShell
		complaint = iofog.Stderr
		last = iofog.Close
	}
	if r.workload == nil || session.Microservice != r.workload.ControllerUUID {
		err = fault.New(fault.NotFound, "%s, so it serves logs and shells for that alone", notRunHere)
	} else {
		err = serve(ctx, socket)
	}
	var errComplaint error
	if !fault.Is(err, fault.Internal) && err != nil {
		errComplaint = socket.Send(ctx, complaint, []byte(err.Error()+"\r\n"))
	}
	if err := errors.Join(errComplaint, socket.Send(ctx, last, nil)); err != nil {
		r.logger.Debug("the user of a session left before its end", "error", err)
	}
}

func (s *Service) sendLog(ctx context.Context, socket *iofog.Socket) error {
	start, err := socket.Receive(ctx)
	for err == nil && start.Type != iofog.LogStart {
		start, err = socket.Receive(ctx)
	}
	if err != nil {
		return err
	}
	tail, err := start.Tail()
	since, errSince := instant(tail.Since)
	until, errUntil := instant(tail.Until)
	if errors.Join(err, errSince, errUntil) != nil {
		return fault.New(fault.InvalidArgument, "the request cannot be read; write since and until like 2026-01-31T12:00:00Z")
	}

	reading, stop := context.WithCancel(ctx)
	defer stop()
	s.sessions.running.Go(func() {
		defer stop()
		for m, err := socket.Receive(ctx); err == nil && m.Type != iofog.LogStop; m, err = socket.Receive(ctx) {
			continue
		}
	})
	query := docker.LogQuery{Tail: tail.Lines, Follow: tail.Follow, Since: since, Until: until}
	err = s.plane.Container.Logs(reading, query, func(line wire.LogLine) error {
		return socket.Send(ctx, iofog.LogLine, []byte(line.Text+"\n"))
	})
	if reading.Err() != nil {
		return reading.Err()
	}
	return err
}

func instant(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339Nano, text)
}

func (s *Service) runShell(ctx context.Context, socket *iofog.Socket) error {
	terminal, err := s.openTerminal(ctx, shell, "A user of the Controller asked for a shell in its container.")
	if err != nil {
		return err
	}
	s.sessions.running.Go(func() {
		defer func() { _ = terminal.Close() }()
		typeInto(ctx, terminal, socket)
	})
	for output := make([]byte, 32<<10); err == nil; {
		var n int
		n, err = terminal.Read(output)
		if n > 0 {
			err = socket.Send(ctx, iofog.Stdout, output[:n])
		}
	}
	return err
}

// typeInto passes the user's input on until they leave.
func typeInto(ctx context.Context, terminal *docker.Terminal, socket *iofog.Socket) {
	for {
		m, err := socket.Receive(ctx)
		columns, rows, resized := m.Size()
		switch {
		case err != nil, m.Type == iofog.Close, m.Type == iofog.Control && string(m.Data) == "close":
			return
		case m.Type == iofog.Stdin:
			_, _ = terminal.Write(m.Data) // a shell that has ended also ends the session
		case m.Type == iofog.Control && resized:
			_ = terminal.Resize(ctx, columns, rows) // the shell works at its old size too
		}
	}
}
