package failover

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"holdfast/backend/audit"
	"holdfast/backend/credential"
	"holdfast/backend/driver"
	"holdfast/backend/identity"
	"holdfast/backend/manifest"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

const validationTimeout = 10 * time.Second

// register fetches the manifest of each controller that is new or changed, and returns them by id.
func (s *Service) register(ctx context.Context, controllers []controllerEntry, force bool) (map[string]*driver.Manifest, error) {
	stored, err := readControllers(s.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	served, errs := make([]*driver.Manifest, len(controllers)), make([]error, len(controllers))
	var contacted sync.WaitGroup
	defer contacted.Wait()
	for i, entry := range controllers {
		if entry.equals(stored[entry.config.ID]) && !force {
			continue
		}
		if err := identity.Require(ctx, identity.Admin, "register or change controllers"); err != nil {
			return nil, err
		}
		if s.checkController(entry.at, &entry.config) && entry.config.enabled() {
			contacted.Go(func() { served[i], errs[i] = s.validate(ctx, &entry.config) })
		}
	}
	contacted.Wait()
	manifests := map[string]*driver.Manifest{}
	for i, entry := range controllers {
		if errs[i] != nil {
			entry.at.key("connection").problem("%v; a controller must answer when it is registered", errs[i])
		} else if served[i] != nil {
			manifests[entry.config.ID] = served[i]
			checkAgainstManifest(entry.at, &entry.config, served[i])
		}
	}
	return manifests, nil
}

func (e controllerEntry) equals(stored *controllerRow) bool {
	return stored != nil && stored.Category == e.category && manifest.Equal(&stored.Config, &e.config)
}

// open returns a driver for a controller that this node may call.
func (s *Service) open(ctx context.Context, config *ControllerConfig, freshness credential.Freshness) (driver.Driver, error) {
	controllerType, known := s.types[config.Type]
	switch site := s.cluster.Site(); {
	case !known:
		return nil, fmt.Errorf("node %s does not know the controller type %s", s.cluster.Name(), config.Type)
	case !config.enabled():
		return nil, fmt.Errorf("controller %s is disabled", config.ID)
	case !config.callableFrom(site):
		return nil, fmt.Errorf("no node may call controller %s: node %s is at site %s, which is neither its site nor in its reach", config.ID, s.cluster.Name(), site)
	}
	auth := cmp.Or(config.Auth, &AuthConfig{})
	method, _ := controllerType.AuthMethod(auth.Method)
	settings := driver.Settings{Connection: config.Connection, AuthMethod: method.Name, Auth: auth.Config}
	var err error
	if len(method.Secrets) > 0 {
		if settings.Secrets, err = s.secrets.Resolve(ctx, auth.CredentialsRef, method.Secrets, freshness); err != nil {
			return nil, err
		}
	}
	opened, err := controllerType.Open(settings)
	return driver.Scrubbed(opened, settings.Secrets), err
}

func (s *Service) validate(ctx context.Context, config *ControllerConfig) (*driver.Manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	controller, err := s.open(ctx, config, credential.Fresh)
	if err != nil {
		return nil, err
	}
	defer controller.Close()
	return controller.Validate(ctx)
}

// retryFailing is how soon a failing controller is looked at again.
const retryFailing = 10 * time.Second

// revalidate is the reconciler that finds a dead or changed controller before an outage does.
func (s *Service) revalidate(ctx context.Context, id string) (reconcile.Result, error) {
	controller, err := store.Get[controllerRow](s.store.Reader(ctx), id)
	if err != nil || controller == nil || !controller.Config.enabled() {
		return reconcile.Done, err
	}
	found := &failureRow{Row: store.Row{ID: id}}
	switch served, err := s.validate(ctx, &controller.Config); {
	case err != nil:
		found.Reason = err.Error()
	case !reflect.DeepEqual(served, controller.Manifest):
		found.ManifestChanged = true
		found.Reason = "it serves another manifest than at its registration; to accept that, apply it again with --force"
	}
	if err := s.store.Update(ctx, func(tx *store.Tx) error { return recordHealth(ctx, tx, controller, *found) }); err != nil {
		return reconcile.Done, err
	}
	if found.Reason != "" {
		return reconcile.After(retryFailing), nil
	}
	return reconcile.After(controller.Config.revalidation()), nil
}

// recordHealth writes transitions only.
func recordHealth(ctx context.Context, tx *store.Tx, checked *controllerRow, found failureRow) error {
	current, err := store.Get[controllerRow](tx, checked.ID)
	if err != nil || current == nil || current.Version != checked.Version {
		return err
	}
	known, err := store.Get[failureRow](tx, checked.ID)
	switch object := controllerRef(checked.ID).String(); {
	case known != nil && found.Reason == "":
		tx.Delete(known)
		audit.Write(ctx, tx, audit.Event{Action: "recover", Object: object, Detail: "It answers as it did at its registration."})
	case known == nil && found.Reason != "", known != nil && found.ManifestChanged && !known.ManifestChanged:
		tx.Put(&found)
		audit.Write(ctx, tx, audit.Event{Action: "fail", Object: object, Detail: found.Reason, Topic: audit.Alerts})
	}
	return err
}
