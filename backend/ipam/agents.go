package ipam

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/stage"
	"holdfast/backend/ipam/state"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Agents answers hosts' agents, and makes their tokens.
type Agents struct {
	store        *store.Store
	transactions *transactions
	auth         *auth.Service
	calls        agentCalls
	quiet        *quietHosts
}

// CreateToken makes a token that is good for one host's agent and nothing else. The host need not exist yet.
func (s *Agents) CreateToken(
	ctx context.Context, namespace, name string, wanted auth.NewToken,
) (*auth.IssuedToken, error) {
	id := spec.ID(namespace, name)
	if !spec.IsName(name) || !manifest.IsDNSLabel(cmp.Or(namespace, manifest.DefaultNamespace)) {
		return nil, fault.New(fault.InvalidArgument, "a host has %s, and its namespace %s", spec.NameRule,
			manifest.DNSLabelRule)
	}
	wanted.Name = cmp.Or(wanted.Name, "agent")
	return s.auth.CreateScopedToken(ctx, spec.TargetOf(id), stage.TokenScope(id), wanted)
}

// callingHost returns the id of the host whose token the caller holds.
func callingHost(ctx context.Context) (string, error) {
	id, isAgent := strings.CutPrefix(identity.From(ctx).Scope, spec.KindHost+" ")
	if !isAgent {
		return "", fault.New(fault.Forbidden,
			"this is for a host's agent, with a token from `holdfast token create --host NAME`")
	}
	return id, nil
}

// OwnFile returns the effective file of the calling host.
func (s *Agents) OwnFile(ctx context.Context) (*wire.HostRevision, error) {
	h, err := s.ownHost(ctx)
	if err != nil {
		return nil, err
	}
	return view.RevealedFile(s.store.Reader(ctx), h)
}

func (s *Agents) ownHost(ctx context.Context) (h *state.Host, err error) {
	id, err := callingHost(ctx)
	if err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		h, err = state.ReadHost(r, id)
		return err
	})
	return h, err
}

// Report records what the calling agent says, and answers with what it is to do.
// It creates the host if there is none. A report with no news writes nothing.
func (s *Agents) Report(ctx context.Context, report *wire.AgentReport) (*wire.AgentReply, error) {
	// An agent's first call cannot say where it came from, and an older agent never does.
	if report.Source == "" {
		report.Source = identity.From(ctx).Address
	}
	id, err := callingHost(ctx)
	if err != nil {
		return nil, err
	}
	said := sha256.Sum256([]byte(state.Fingerprint(report)))
	if last := s.quiet.recall(id); last.report == said {
		last.call.last.Store(new(time.Now().UTC()))
		return &last.reply, nil
	}
	watched := s.quiet.watch(id)
	h, settled, err := s.hostAfter(ctx, report, watched)
	if err != nil {
		return nil, err
	}
	call := s.calls.of(h)
	call.last.Store(new(time.Now().UTC()))
	heldBack, err := rollout.HoldsBack(s.store.Reader(ctx), h)
	if err != nil {
		return nil, err
	}
	reply := &wire.AgentReply{Host: h.ID, Phase: h.ShownPhase()}
	switch {
	case !needsNoOrder(h) && !heldBack:
		reply.Order, err = orderFor(s.store.Reader(ctx), h)
	case needsNoOrder(h) && settled:
		s.quiet.remember(watched, quietAnswer{report: said, reply: *reply, call: call})
	}
	return reply, err
}

// hostAfter stores the news in a report, if it has any, and returns the calling host as it is then.
// Settled says that the same report would now have no news.
func (s *Agents) hostAfter(
	ctx context.Context, report *wire.AgentReport, watched *quietHost,
) (h *state.Host, settled bool, err error) {
	h, err = s.ownHost(ctx)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, false, err
	}
	if h != nil {
		hasNews := state.RecordReport(h, report, time.Now())
		if !hasNews {
			return h, true, nil
		}
		if err := s.calls.admitNews(h, time.Now()); err != nil {
			return nil, false, err
		}
	}
	s.quiet.expectWrite(watched)
	err = s.transactions.update(ctx, func(t *transaction) (err error) {
		h, err = storeReport(ctx, t, report)
		// If this wrote no status, the change that was let pass may be another's.
		settled = err == nil && h.Status.Updated.Equal(t.tx.Now) && !state.HasNews(h, report, t.tx.Now)
		return err
	})
	return h, settled, err
}

func storeReport(ctx context.Context, t *transaction, report *wire.AgentReport) (*state.Host, error) {
	id, err := callingHost(ctx)
	if err != nil {
		return nil, err
	}
	h := t.hosts.Find(id)
	if h == nil {
		h, err = t.stage.hosts.Enroll(ctx, id, report.NICs)
		if err != nil {
			return nil, err
		}
	}
	wasConfirmed := h.Confirmed()
	wasReverted := h.Reverted()
	hadDrifted := h.Drifted()
	state.RecordReport(h, report, t.tx.Now)
	t.files.Refresh([]*state.Host{h})

	note := func(action string, topic audit.Topic, detail string) {
		audit.Write(ctx, t.tx, audit.Event{Action: action, Object: h.Ref().String(), Detail: detail, Topic: topic})
	}
	revision := h.Status.Revision
	switch {
	case h.Confirmed() && !wasConfirmed:
		note("confirm-netplan", "", fmt.Sprintf("revision %d is in place", revision))
	case h.Reverted() && !wasReverted:
		note("revert-netplan", audit.Alerts, fmt.Sprintf("went back from revision %d: %s", revision, h.Status.Agent.Reason))
		t.rollouts.StopForRevert(h) // in the same entry, so that no other agent is told to start in between
	case h.Drifted() && !hadDrifted:
		note("report-drift", "", "netplan reads files that nobody has approved")
	}
	return h, nil
}

// needsNoOrder reports whether the host's own rows say that its agent is to leave it as it is.
func needsNoOrder(h *state.Host) bool {
	return h.Effective == nil || h.Drifted() || h.Confirmed() || h.Reverted()
}

// orderFor returns the order to apply the host's effective file, or nil if that has to wait.
func orderFor(r store.Reader, h *state.Host) (*wire.AgentOrder, error) {
	// The file may have been approved before the other host reported. The host's own render says so by now.
	if inUse, err := allocator.ReportedElsewhere(r, h); inUse || err != nil {
		return nil, err
	}
	content, err := secrets.Reveal(r, h.Effective.Content)
	if err != nil {
		return nil, err
	}
	return &wire.AgentOrder{
		ID: state.OrderID(h), Revision: h.Status.Revision, Hash: h.Effective.Hash, Content: content,
	}, nil
}
