// Package app starts and stops a node, and is the one place where its parts are joined.
package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"holdfast/backend/api"
	"holdfast/backend/api/rest"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
)

// requestGrace is how long requests under way get to finish.
const requestGrace = 10 * time.Second

// ErrDiverged ends a node that must be started again, to rebuild its state from the cluster's.
var ErrDiverged = cluster.ErrDiverged

// Node is a running Holdfast node.
type Node struct {
	Options
	// URL is where a client on this machine reaches the node.
	URL string
	// SignInLink is set when this start made the admin token.
	SignInLink string

	store    *store.Store
	cluster  *cluster.Cluster
	access   access
	services api.Services
	handler  http.Handler
	served   chan error
	// cleanups undo the start, last first.
	cleanups []func() error
}

// Start returns once the node serves. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Node, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	checked, err := options.access()
	if err != nil {
		return nil, err
	}
	n := &Node{Options: options, access: checked, served: make(chan error, 1)}
	if err := n.start(identity.With(ctx, identity.System)); err != nil {
		return nil, errors.Join(n.blameDisk(err), n.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) (err error) {
	n.DataDir, err = filepath.Abs(n.DataDir)
	if err != nil {
		return err
	}
	dir := datadir.Dir(n.DataDir)
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	n.onClose(unlock)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", n.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	n.onClose(func() error { _ = listener.Close(); return nil }) // once serving, the server has closed it
	secure, err := n.serverTLS()
	if err != nil {
		return err
	}
	n.URL = localURL(listener, secure != nil)
	n.PublicURL = cmp.Or(n.PublicURL, n.URL)

	if err := n.openState(ctx); err != nil {
		return err
	}
	background, err := n.wire()
	if err != nil {
		return err
	}
	if err := n.services.Failover.File.Load(ctx); err != nil {
		return err
	}
	admitLater, err := n.admitAdmin(ctx, dir)
	if err != nil {
		return err
	}
	n.runInBackground(ctx, append(background, admitLater))
	if err := n.serve(listener, secure); err != nil {
		return err
	}
	n.Logger.Info("the node serves", "node", n.Node, "site", n.Site, "url", n.URL, "version", Version(), "format",
		n.store.Format())
	n.onClose(func() error {
		n.Logger.Info("the node is stopping")
		if errors.Is(n.store.Err(), ErrDiverged) {
			return os.RemoveAll(dir.URLFile()) // it must tell the cluster nothing that its state says
		}
		n.services.Failover.Databases.Keeper.StopIfHostStops(context.WithoutCancel(ctx))
		n.cluster.AnnounceStop(n.Cluster.ShutdownGrace)
		unready, err := n.services.Failover.Maintenance.AwaitStop(context.WithoutCancel(ctx))
		if len(unready) > 0 || err != nil {
			n.Logger.Warn("this stop may trip a dead-man", "plans", unready, "error", err)
		}
		return os.RemoveAll(dir.URLFile())
	})
	return secret.WriteFile(dir.URLFile(), []byte(n.URL+"\n"))
}

func (n *Node) openState(ctx context.Context) (err error) {
	n.store, err = store.Open(ctx, n.DataDir, n.Logger)
	if err != nil {
		return err
	}
	n.onClose(n.store.Close)
	if err := n.recallNames(ctx, n.store); err != nil {
		return err
	}
	n.cluster, err = cluster.Start(ctx, n.clusterConfig(), n.store, n.Logger)
	if err != nil {
		return err
	}
	n.onClose(n.cluster.Close)
	return nil
}

// admitAdmin tells the cluster of a new admin token. Without quorum it leaves that to the task that it returns.
func (n *Node) admitAdmin(ctx context.Context, dir datadir.Dir) (later func(context.Context), err error) {
	token, err := n.services.Auth.ReadAdminToken(ctx, dir.AdminTokenFile(), n.Node)
	later = func(context.Context) {}
	if err != nil || !token.IsNew {
		return later, err
	}
	switch err := n.services.Auth.RegisterAdminToken(ctx, token); {
	case fault.Is(err, fault.Unavailable), fault.Is(err, fault.OutcomeUnknown):
		n.Logger.Warn("the new admin token will work once there is quorum")
		return func(ctx context.Context) {
			for ctx.Err() == nil && n.services.Auth.RegisterAdminToken(ctx, token) != nil {
				time.Sleep(250 * time.Millisecond)
			}
		}, nil
	case err != nil:
		return nil, err
	}
	link, err := rest.NewSignInLink(identity.With(ctx, token.Identity()), n.services.Auth, n.PublicURL)
	n.SignInLink = link.URL
	return later, err
}

func (n *Node) runInBackground(ctx context.Context, tasks []func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	n.onClose(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (n *Node) serve(listener net.Listener, secure *tls.Config) (err error) {
	closing := make(chan struct{})
	n.handler, err = n.routes(closing)
	if err != nil {
		return err
	}
	// No write timeout: it would cut the console's stream.
	server := &http.Server{
		Handler: n.handler, TLSConfig: secure, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(n.Logger.Handler(), slog.LevelDebug), // such as each stranger's failed handshake
	}
	go func() {
		if secure != nil {
			n.served <- server.ServeTLS(listener, "", "")
		} else {
			n.served <- server.Serve(listener)
		}
	}()
	n.onClose(func() error {
		close(closing)
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
	return nil
}

// Run is Wait, and then Close.
func (n *Node) Run(ctx context.Context) error { return errors.Join(n.Wait(ctx), n.Close()) }

// Wait returns when ctx ends, or with an error when the node cannot go on.
func (n *Node) Wait(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-n.served:
	case <-n.cluster.Removed():
		err = n.cluster.Removal()
	case <-n.store.Failed():
		err = n.blameDisk(fmt.Errorf("the node stopped, to keep its state whole: %w", n.store.Err()))
	}
	return err
}

// blameDisk says so if the disk is full, which SQLite and the log report in many ways.
func (n *Node) blameDisk(err error) error {
	free, _, errSpace := datadir.Dir(n.DataDir).Space()
	if fault.Is(err, fault.Internal) && (errors.Is(err, syscall.ENOSPC) || errSpace == nil && free < 64<<20) {
		return fmt.Errorf("the disk that holds %s is full; make room and start the node, "+
			"which has lost no acknowledged write: %w", n.DataDir, err)
	}
	return err
}

// Close lets requests finish, stops the reconcilers and closes the data folder.
func (n *Node) Close() (err error) {
	for _, cleanup := range slices.Backward(n.cleanups) {
		err = errors.Join(err, cleanup())
	}
	n.cleanups = nil
	return err
}

func (n *Node) onClose(cleanup func() error) { n.cleanups = append(n.cleanups, cleanup) }
