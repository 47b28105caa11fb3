package fog

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

const runsNothingElse = "Holdfast runs the Controller alone. The router, " +
	"NATS and any other microservice that the Controller gives this fog will not run; holdfast ms ls lists them."

// Provision makes the node an agent of the Controller at the setting controllerUrl.
func (s *Service) Provision(ctx context.Context, key secret.Value) (*wire.FogOutcome, error) {
	if err := identity.Require(ctx, identity.Admin, "provision the node"); err != nil {
		return nil, err
	}
	return s.provision(ctx, func(settings *wire.FogSettings, _ *controlplane.Workload) (string, error) {
		switch {
		case strings.TrimSpace(key.Reveal()) == "":
			return "", fault.New(fault.InvalidArgument,
				"the provisioning key is missing; get one for the fog from the Controller")
		case settings.ControllerURL == "":
			return "", fault.New(fault.InvalidArgument,
				"the node does not know its Controller; "+
					"set that with holdfast config --controller-url, or use holdfast controlplane provision")
		}
		return strings.TrimSpace(key.Reveal()), nil
	})
}

// provision redeems a key, if the node is free to. GetKey may fill in the Controller's URL.
func (s *Service) provision(
	ctx context.Context, getKey func(*wire.FogSettings, *controlplane.Workload) (string, error),
) (*wire.FogOutcome, error) {
	s.provisioning.Lock()
	defer s.provisioning.Unlock()
	r, err := load(ctx, s.store)
	if err != nil {
		return nil, err
	}
	w, err := s.plane.Container.Workload(ctx)
	switch {
	case r.Link != nil:
		return nil, fault.New(fault.Conflict,
			"the node is provisioned already, as the fog %s; run holdfast deprovision first", r.Link.Identity.UUID)
	case err != nil:
		return nil, err
	case w != nil && w.Busy: // if the update fails, the Controller's data goes back to before the key was made
		return nil, fault.New(fault.ApplyInProgress, "the ControlPlane is being changed; provision when that is done")
	}
	key, err := getKey(&r.Settings, w)
	if err != nil {
		return nil, err
	}
	return s.redeem(ctx, r.Settings, w, key)
}

func (s *Service) redeem(
	ctx context.Context, settings wire.FogSettings, w *controlplane.Workload, key string,
) (*wire.FogOutcome, error) {
	// The key works once, so a caller who hangs up must not lose the answer.
	who, err := clientFor(settings, settings.ControllerURL, w).Provision(context.WithoutCancel(ctx), key)
	failure, ok := errors.AsType[*iofog.Error](err)
	if ok && !failure.Foreign && (failure.Status == http.StatusNotFound || failure.Status == http.StatusUnauthorized) {
		return nil, fault.New(fault.InvalidArgument,
			"the Controller at %s does not take this key; a key works once, and for 20 minutes", settings.ControllerURL)
	} else if err != nil {
		return nil, fault.New(fault.Failed, "%v", err)
	}
	_, err = s.change(ctx, func(r *record) {
		r.Settings.ControllerURL = settings.ControllerURL
		r.Link = &link{Identity: who}
		clear(s.contacts)
	})
	if err != nil {
		return nil, err
	}
	s.trail.Spool(ctx, audit.Done,
		audit.Event{Action: "provision", Object: s.object(), Detail: "As the fog " + who.UUID + " of " +
			settings.ControllerURL + "."})
	s.announce()
	return &wire.FogOutcome{Status: "ok", AgentUUID: who.UUID, Warnings: []string{runsNothingElse}}, nil
}

// SystemFog says how to make the node's fog. All of it may be left out.
type SystemFog struct {
	// Name is the fog's, by default the node's. Host is where other fogs reach it.
	Name string `json:"Name"`
	Host string `json:"Host"`
	// These sign in to the Controller, by default with the manifest's bootstrap account. They are not kept.
	Username string `json:"Username"`
	Password string `json:"Password"`
	TOTP     string `json:"TOTP"`
}

// ProvisionAsSystemFog makes a system fog in the node's own Controller, unless it has it already, and provisions
// the node as that.
func (s *Service) ProvisionAsSystemFog(ctx context.Context, node string, fog SystemFog) (*wire.FogOutcome, error) {
	if err := identity.Require(ctx, identity.Admin, "provision the node"); err != nil {
		return nil, err
	}
	plane, err := s.plane.Get(ctx, node)
	if err != nil {
		return nil, err
	}
	return cluster.Forward[*wire.FogOutcome](ctx, s.cluster, plane.Node, provisionMethod, fog)
}

func (s *Service) provisionAsSystemFog(ctx context.Context, fog SystemFog) (*wire.FogOutcome, error) {
	return s.provision(ctx, func(settings *wire.FogSettings, w *controlplane.Workload) (string, error) {
		return s.systemFogKey(ctx, fog, settings, w)
	})
}

func (s *Service) systemFogKey(
	ctx context.Context, fog SystemFog, settings *wire.FogSettings, w *controlplane.Workload,
) (string, error) {
	switch {
	case w == nil:
		return "", fault.New(fault.NotFound,
			"node %s has no ControlPlane; apply one, or provision with another Controller's key: holdfast provision KEY", s.node)
	case w.RuntimeState != wire.RuntimeRunning:
		return "", fault.New(fault.Conflict, "the Controller is not running; holdfast controlplane get says why")
	case w.HasNoAccounts:
		return "", fault.New(fault.Refused,
			"the Controller has no accounts to sign in with; give its manifest a spec.controller.publicUrl")
	case fog.Username == "" && fog.Password == "":
		fog.Username = w.Username
		fog.Password = w.Password.Reveal()
	}
	if fog.Username == "" || fog.Password == "" {
		return "", fault.New(fault.InvalidArgument,
			"give both the name and the password of one of the Controller's admins (--username, --password-stdin)")
	}
	hostname, err := os.Hostname()
	if err != nil {
		hostname = s.node
	}
	fog.Name = cmp.Or(fog.Name, s.node)
	fog.Host = cmp.Or(fog.Host, w.PublicHost, hostname)

	// The password goes to the node's own container, whatever controllerUrl says.
	key, err := fog.key(ctx, clientFor(*settings, w.LocalURL, w))
	if fault.Is(err, fault.Internal) {
		err = fault.New(fault.Failed, "%v", err)
	}
	settings.ControllerURL = cmp.Or(settings.ControllerURL, w.LocalURL)
	return key, err
}

func (f SystemFog) key(ctx context.Context, controller *iofog.Client) (string, error) {
	user, err := controller.Login(ctx, f.Username, f.Password, f.TOTP)
	if iofog.StatusOf(err) == http.StatusUnauthorized {
		return "", fault.New(fault.InvalidArgument,
			"the Controller refused the sign-in of %s; "+
				"if the password has changed, or a one-time code is needed, give them (--username, --password-stdin, --totp)",
			f.Username)
	} else if iofog.StatusOf(err) == http.StatusBadRequest && !strings.Contains(f.Username, "@") {
		return "", fault.New(fault.InvalidArgument,
			"the Controller does not take the name %s; one older than 3.8 wants the user's email address", f.Username)
	} else if err != nil {
		return "", err
	}
	fogs, err := user.Fogs(ctx)
	if iofog.StatusOf(err) == http.StatusUnauthorized {
		return "", fault.New(fault.Refused, "the Controller does not accept its own sign-in; one older than 3.8 needs "+
			"spec.auth.mode external, with Keycloak")
	} else if err != nil {
		return "", err
	}
	for _, existing := range fogs {
		if existing.Name == f.Name && existing.IsSystem {
			return user.ProvisioningKey(ctx, existing.UUID)
		} else if existing.Name == f.Name {
			return "", fault.New(fault.Conflict,
				"the Controller has a fog named %s that is no system fog; choose another name (--name)", f.Name)
		}
	}
	uuid, err := user.AddSystemFog(ctx, f.Name, f.Host)
	if err != nil {
		return "", err
	}
	return user.ProvisioningKey(ctx, uuid)
}

// farewellTimeout is how long a deprovision waits for the Controller.
const farewellTimeout = 5 * time.Second

// Deprovision makes a node, by default this one, forget its identity. It tells the Controller if it can, and
// finishes if it cannot.
func (s *Service) Deprovision(ctx context.Context, node string) (*wire.FogOutcome, error) {
	if err := identity.Require(ctx, identity.Admin, "deprovision the node"); err != nil {
		return nil, err
	}
	return cluster.Forward[*wire.FogOutcome](ctx, s.cluster, cmp.Or(node, s.node), deprovisionMethod, nil)
}

func (s *Service) unlink(
	ctx context.Context, why string, farewell func(iofog.Agent, context.Context) error,
) (*wire.FogOutcome, error) {
	s.provisioning.Lock()
	defer s.provisioning.Unlock()
	var old *link
	r, err := s.change(ctx, func(r *record) { old, r.Link = r.Link, nil })
	if err != nil {
		return nil, err
	}
	if old == nil {
		return &wire.FogOutcome{Status: "ok", AgentUUID: "", Warnings: []string{"The node was not provisioned."}}, nil
	}
	s.sessions.endAll()
	s.trail.Spool(ctx, audit.Done,
		audit.Event{
			Action: "deprovision", Object: s.object(),
			Detail: strings.TrimSpace("It was the fog " + old.Identity.UUID + ". " + why),
		})
	s.announce()

	outcome := &wire.FogOutcome{Status: "ok", AgentUUID: old.Identity.UUID, Warnings: []string{}}
	w, err := s.plane.Container.Workload(ctx)
	if err != nil {
		s.logger.Warn("telling the Controller without knowing its certificate", "error", err)
	}
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	if err := farewell(clientFor(r.Settings, r.Settings.ControllerURL, w).As(old.Identity), ctx); err != nil {
		outcome.Warnings = append(outcome.Warnings,
			"The Controller was not told, and may still list the fog as provisioned: "+err.Error())
	}
	return outcome, nil
}
