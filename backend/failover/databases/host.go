package databases

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/failover/driver/postgresql"
)

// This file is what the Protector asks of the node on each database's host.
// The messages pass between nodes, so the names of the methods and the JSON names never change.

const (
	surveyMethod     = "survey-postgresql"
	prepareMethod    = "prepare-postgresql"
	readSecretMethod = "read-password"
	setSecretMethod  = "set-password"

	hostTimeout = time.Minute
)

type host struct {
	node    string
	secrets *credential.Service
	trail   *audit.Trail
}

// account is a superuser, and the reference to its secret. The zero value is the server's own user of the system.
type account struct {
	User        string `json:"user"`
	Credentials string `json:"credentials"`
}

func (h *host) login(ctx context.Context, as account) (postgresql.Login, error) {
	if as.Credentials == "" {
		return postgresql.Login{}, nil
	}
	values, err := h.secrets.Resolve(ctx, as.Credentials, []string{"password"}, credential.Fresh)
	return postgresql.Login{User: as.User, Password: values["password"]}, err
}

// public lets the admin see what a host has said. The driver has taken the passwords out.
func public(err error) error {
	if _, is := errors.AsType[*fault.Error](err); is || err == nil {
		return err
	}
	return fault.New(fault.Failed, "%v", err)
}

type surveyRequest struct {
	DataDir string  `json:"data_dir"`
	As      account `json:"as"`
	// Primary is set to survey a host on which no server runs.
	Primary *postgresql.Survey `json:"primary"`
}

func (h *host) survey(ctx context.Context, asked surveyRequest) (*postgresql.Survey, error) {
	if err := identity.Require(ctx, identity.Admin, "inspect a database's host"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	if asked.Primary != nil {
		found, err := postgresql.Vacancy(ctx, asked.DataDir, *asked.Primary)
		return found, public(err)
	}
	login, err := h.login(ctx, asked.As)
	if err != nil {
		return nil, public(err)
	}
	found, err := postgresql.Find(ctx, asked.DataDir, login)
	return found, public(err)
}

// preparation is the changes to one server. Those that are set are made in this order.
type preparation struct {
	Plan   string            `json:"plan"`
	Server postgresql.Survey `json:"server"`
	As     account           `json:"as"`
	// Own is the account that the controller will use.
	Own account `json:"own"`

	MakeRole  bool              `json:"make_role"`
	Settings  map[string]string `json:"settings"`
	AdmitFrom []netip.Addr      `json:"admit_from"`
	Vacate    bool              `json:"vacate"`
	// Changes says the same for the audit trail.
	Changes []string `json:"changes"`
}

func (h *host) prepare(ctx context.Context, p preparation) (struct{}, error) {
	if err := identity.Require(ctx, identity.Admin, "change a database's host"); err != nil {
		return struct{}{}, err
	}
	// To break off would leave the server half changed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hostTimeout)
	defer cancel()
	if len(p.Changes) > 0 {
		h.trail.Spool(ctx, audit.Done, audit.Event{
			Action: "protect", Object: "AvailabilityPlan " + p.Plan,
			Detail: "Asked node " + h.node + " to " + strings.Join(p.Changes, "; ") + ".",
		})
	}
	return struct{}{}, public(h.change(ctx, p))
}

func (h *host) change(ctx context.Context, p preparation) error {
	login, errLogin := h.login(ctx, p.As)
	own, errOwn := h.login(ctx, p.Own)
	if err := errors.Join(errLogin, errOwn); err != nil {
		return err
	}
	steps := []struct {
		wanted bool
		do     func() error
	}{
		{p.MakeRole, func() error { return p.Server.MakeRole(ctx, login, own.Password) }},
		{len(p.Settings) > 0, func() error { return p.Server.Set(ctx, login, p.Settings) }},
		{len(p.AdmitFrom) > 0, func() error { return p.Server.Admit(ctx, login, own, p.AdmitFrom) }},
		{p.Vacate, func() error { return p.Server.Vacate(ctx) }},
	}
	for _, step := range steps {
		if !step.wanted {
			continue
		}
		if err := step.do(); err != nil {
			return err
		}
	}
	return nil
}

// sharedPassword carries one of a node's own secrets to another node, over the cluster's mutual TLS.
type sharedPassword struct {
	Ref      string `json:"ref"`
	Password string `json:"password"`
}

// readSecret answers with no password if this node has none.
func (h *host) readSecret(ctx context.Context, ref string) (sharedPassword, error) {
	if err := identity.Require(ctx, identity.Admin, "share a secret between nodes"); err != nil {
		return sharedPassword{}, err
	}
	if !isLocal(ref) {
		return sharedPassword{}, fault.New(fault.InvalidArgument, "only a secret of the provider local is shared")
	}
	login, _ := h.login(ctx, account{Credentials: ref}) // the answer says that there is none
	return sharedPassword{Ref: ref, Password: login.Password.Reveal()}, nil
}

func (h *host) setSecret(ctx context.Context, shared sharedPassword) (struct{}, error) {
	_, err := h.secrets.Set(ctx, shared.Ref, secret.New(shared.Password))
	return struct{}{}, err
}

func isLocal(ref string) bool { return strings.HasPrefix(ref, credential.Local+":") }
