// Package agent puts a host's approved netplan file in place, and takes it back if that cuts the host off.
//
// Before it touches the files that netplan reads, it writes them all into a journal.
// The entry goes only when the new
// file is confirmed or the old ones are back, so whichever agent starts next can finish what a kill or a reboot cut
// short.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
)

// Agent is one host's agent.
type Agent struct {
	Node   *client.Client
	System System
	// Root is the folder that has etc/netplan, run/netplan and lib/netplan below it, and StateDir that of the journal.
	Root, StateDir string
	// Interval is the time between reports, and Timeout how long a new file has to prove itself.
	Interval, Timeout time.Duration
	// StartRestorer starts a process that calls Recover, in case this one is killed. It returns the way to end that.
	StartRestorer func() (stop func(), err error)
	Logger        *slog.Logger

	lastError string
	// source is the address that the last call came from.
	source atomic.Pointer[string]
}

// callTimeout bounds one call to the node.
const callTimeout = 10 * time.Second

// Run reports and applies until ctx ends. With once, it returns when nothing is left to do.
func (a *Agent) Run(ctx context.Context, once bool) error {
	if err := os.MkdirAll(a.StateDir, 0o700); err != nil {
		return fmt.Errorf("%w; the agent must run as root", err)
	}
	lock := flock.New(filepath.Join(a.StateDir, "agent.lock"))
	locked, err := lock.TryLock()
	if !locked {
		return errors.Join(err, fault.New(fault.Conflict, "another agent uses %s", a.StateDir))
	}
	defer lock.Close()
	a.Node.ExpectHangups()
	for {
		acted, err := a.round(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case acted && err == nil:
			continue
		case once:
			return err
		}
		a.logError(err)
		select {
		case <-time.After(a.Interval*9/10 + rand.N(a.Interval/5+1)): // so that a fleet that booted together drifts apart
		case <-ctx.Done():
		}
	}
}

// logError logs each error once, and not at every round.
func (a *Agent) logError(err error) {
	text := fmt.Sprint(err)
	switch {
	case err == nil && a.lastError != "":
		a.lastError = ""
		a.Logger.Info("all is well again")
	case err != nil && text != a.lastError:
		a.lastError = text
		a.Logger.Warn("trying again", "error", err)
	}
}

// round reports, and carries out the order that it gets, if any.
func (a *Agent) round(ctx context.Context) (acted bool, err error) {
	unrecovered := a.Recover(ctx) // the node must hear of it all the same
	j, errJournal := a.readJournal()
	found, errFiles := readHost(a.Root)
	nics, links, errSystem := a.System.Observe()
	if err := errors.Join(errJournal, errFiles, errSystem); err != nil {
		return false, errors.Join(unrecovered, err)
	}
	report := wire.AgentReport{
		NICs:      nics,
		Addresses: bareAddresses(links),
		Links:     links,
		Digest:    found.digest(),
		Applied:   j.Applied,
		Files:     found.masked(),
		Revert:    j.Revert,
	}
	if source := a.source.Load(); source != nil {
		report.Source = *source
	}
	var reply wire.AgentReply
	err = a.call(ctx, func(ctx context.Context) (err error) {
		reply, err = a.Node.AgentReport(ctx, report)
		return err
	})
	if err != nil || unrecovered != nil || reply.Order == nil {
		return false, errors.Join(unrecovered, err)
	}
	if j.Revert != nil && j.Revert.Order == reply.Order.ID {
		return false, nil // an order that has failed is never tried again
	}
	return true, a.try(ctx, j, found, reply.Order)
}

// call makes one call to the node, on a connection of its own: one from before a change proves nothing about the
// network after it.
func (a *Agent) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer a.Node.Hangup()
	return do(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if local, isTCP := info.Conn.LocalAddr().(*net.TCPAddr); isTCP {
			a.source.Store(new(local.IP.String()))
		}
	}}))
}
