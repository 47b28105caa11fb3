package databases

import (
	"context"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/state"
)

// tender does the Keeper's chores for one server.
type tender struct {
	*Keeper
	local

	// nextStart and backoff keep a standby that dies at once from being started without pause.
	nextStart time.Time
	backoff   time.Duration
	// bootCheckedAt is when the node last saw to it that nothing else starts the server.
	bootCheckedAt time.Time
}

// chore is done again and again, each time with the controller's present secret. It may last until its context ends.
type chore func(context.Context, *postgresql.Server) error

const (
	chorePause     = time.Second
	startTimeout   = 10 * time.Second
	slowestRestart = time.Minute
	bootCheck      = time.Minute
)

func (t *tender) repeat(ctx context.Context, name string, do chore) {
	complaint := ""
	for ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, chorePause)
		server, err := open(ctx, t.drivers, t.controller)
		if err == nil {
			err = server.Scrub(do(turn, server))
		}
		if err != nil && err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			t.logger.Warn("this node looks after a PostgreSQL server, and cannot "+name,
				"controller", t.controller.ID, "error", err)
		}
		<-turn.Done()
		cancel()
	}
}

func (t *tender) record(ctx context.Context, action, detail string, topic audit.Topic) {
	t.logger.Info(detail, "controller", t.controller.ID)
	object := state.ControllerRef(t.controller.ID).String()
	t.trail.Spool(ctx, audit.Done, audit.Event{Action: action, Object: object, Detail: detail, Topic: topic})
}

func (t *tender) housekeep(ctx context.Context, server *postgresql.Server) error {
	if err := server.Housekeep(time.Now()); err != nil {
		return err
	}
	if !t.startsAtBoot() || time.Since(t.bootCheckedAt) < bootCheck {
		return nil
	}
	t.bootCheckedAt = time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	changes, err := server.TakeOverBoot(ctx)
	for _, change := range changes {
		t.record(ctx, "take-over", "Node "+t.node+" had to "+change+".", "")
	}
	return err
}

// gate is the server's port in this node's firewall.
type gate struct {
	firewall Firewall
	port     nftables.Port
}

func (g gate) Open(length time.Duration, isStandby func() bool) error {
	return g.firewall.OpenToReaders(g.port, length, isStandby)
}

func (g gate) Close() error { return g.firewall.CloseToReaders(g.port) }

func (t *tender) serveReaders(ctx context.Context, server *postgresql.Server) error {
	return server.ServeReaders(ctx, gate{t.firewall, *t.port})
}

// startIfDue restarts a standby that has died. Under start_at_boot it also starts a server that has not run since
// the node started. A primary that dies later is the leader's to restart, and a clean stop is deliberate.
func (t *tender) startIfDue(ctx context.Context, server *postgresql.Server) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	condition, err := server.Condition(ctx)
	if err != nil {
		return err
	}
	if condition == postgresql.Untouchable {
		t.started.Store(t.controller.ID, true)
		return nil
	}
	p, err := t.cache.Plan(ctx, t.plan)
	if p == nil || !p.Status.LeavesToNode(t.site.Name) || time.Now().Before(t.nextStart) {
		return err
	}
	_, hasRun := t.started.Load(t.controller.ID)
	boots, owns := t.startsAtBoot() && !hasRun, p.Status.Owner == t.site.Name
	switch {
	case condition == postgresql.StoppedPrimary && boots && owns:
		return t.startPrimary(ctx, server)
	case condition == postgresql.StoppedPrimary || owns:
		return nil
	case boots:
		return t.startStandby(ctx, server, condition, "has started the standby", "")
	case condition == postgresql.DeadStandby && (t.restartable() || t.startsAtBoot()):
		return t.startStandby(ctx, server, condition, "is restarting the standby, which had died", audit.Alerts)
	}
	return nil
}

func (t *tender) guardPort() error {
	if t.port == nil {
		return nil
	}
	return t.firewall.GuardClosed(*t.port)
}

func (t *tender) startPrimary(ctx context.Context, server *postgresql.Server) error {
	if err := t.guardPort(); err != nil {
		return err
	}
	err := server.Start(ctx, postgresql.StoppedPrimary, func() error { return t.lease(ctx, t.plan, t.site.Name) })
	if fault.Is(err, fault.Refused) || fault.Is(err, fault.Unavailable) {
		return nil // it asks again
	}
	t.started.Store(t.controller.ID, true)
	return err
}

func (t *tender) startStandby(
	ctx context.Context, server *postgresql.Server, condition postgresql.Condition, did string, topic audit.Topic,
) error {
	if time.Since(t.nextStart) > slowestRestart {
		t.backoff = 0
		t.record(ctx, "start", "Node "+t.node+" "+did+".", topic)
	}
	t.backoff = min(max(2*t.backoff, chorePause), slowestRestart)
	t.nextStart = time.Now().Add(t.backoff)
	return server.Start(ctx, condition, t.guardPort)
}
