package failover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
)

const validationTimeout = 10 * time.Second

// mustAnswer ends the one kind of problem that may pass by itself.
const mustAnswer = "; a controller must answer when it is registered"

// register fetches the manifest of each controller that is new or changed, and returns them by id.
func (s *Service) register(ctx context.Context, controllers []controllerEntry, force bool) (map[string]*driver.Manifest, error) {
	stored, err := readControllers(s.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	checks := make([][]checked, len(controllers))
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
			contacted.Go(func() { checks[i] = s.validate(ctx, &entry.config) })
		}
	}
	contacted.Wait()
	manifests := map[string]*driver.Manifest{}
	for i, entry := range controllers {
		served, failures := sumUp(checks[i])
		if served == nil && len(failures) > 0 {
			entry.at.key("connection").problem("%s%s", strings.Join(failures, "; "), mustAnswer)
		} else if served != nil {
			manifests[entry.config.ID] = served
			checkAgainstManifest(entry.at, &entry.config, served)
			passOn(entry, checks[i], failures)
		}
	}
	return manifests, nil
}

// passOn tells the user what the nodes have found of a controller that answers.
func passOn(entry controllerEntry, checks []checked, warnings []string) {
	unfit := map[string]string{}
	for _, check := range checks {
		warnings = append(warnings, check.Warnings...)
		maps.Copy(unfit, check.Unfit)
	}
	for _, warning := range slices.Compact(slices.Sorted(slices.Values(warnings))) {
		entry.at.key("connection").warn("%s", warning)
	}
	for i, capability := range entry.config.Capabilities {
		if why := unfit[capability.ID]; why != "" {
			entry.at.key("capabilities").item(i).problem("%s", why)
		}
	}
}

func (e controllerEntry) equals(stored *controllerRow) bool {
	return stored != nil && stored.Category == e.category && manifest.Equal(&stored.Config, &e.config)
}

// checked is one node's word on a controller.
type checked struct {
	driver.Validation
	Failure string
}

// validate asks each node that may call a controller, and answers now.
func (s *Service) validate(ctx context.Context, config *ControllerConfig) []checked {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout+relaySlack)
	defer cancel()
	nodes := s.callersOf(ctx, config)
	if len(nodes) == 0 {
		return []checked{{Failure: s.whyNoCaller(ctx, config)}}
	}
	checks := make([]checked, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			var err error
			if checks[i], err = cluster.Ask[checked](ctx, s.cluster, node, "check-controller", config); err != nil {
				checks[i].Failure = err.Error()
			} else if checks[i].Failure != "" && len(s.cluster.Voters(ctx)) > 1 {
				checks[i].Failure = "from node " + node + ": " + checks[i].Failure
			}
		})
	}
	asking.Wait()
	return checks
}

func sumUp(checks []checked) (served *driver.Manifest, failures []string) {
	for _, check := range checks {
		if served = cmp.Or(served, check.Manifest); check.Failure != "" {
			failures = append(failures, check.Failure)
		}
	}
	return served, failures
}

// checkHere also reads each capability's own secret.
func (s *Service) checkHere(ctx context.Context, _ string, config *ControllerConfig) (checked, error) {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	for _, capability := range config.Capabilities {
		if capability.Auth != nil {
			if _, err := s.open(ctx, config, capability.ID, credential.Fresh); err != nil {
				return checked{Failure: fmt.Sprintf("capability %s: %v", capability.ID, err)}, nil
			}
		}
	}
	controller, err := s.open(ctx, config, "", credential.Fresh)
	var found driver.Validation
	if err == nil {
		found, err = controller.Validate(ctx)
	}
	if err == nil {
		found.Manifest = cmp.Or(found.Manifest, s.types[config.Type].Manifest())
	}
	return checked{found, textOf(err)}, nil
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// retryFailing is how soon a failing controller is looked at again.
const retryFailing = 10 * time.Second

// revalidate is the reconciler that finds a dead or changed controller before an outage does.
func (s *Service) revalidate(ctx context.Context, id string) (reconcile.Result, error) {
	controller, err := store.Get[controllerRow](s.store.Reader(ctx), id)
	if err != nil || controller == nil || !controller.Config.enabled() || !s.cluster.IsLeader() {
		return reconcile.Done, err
	}
	found := &failureRow{Row: store.Row{ID: id}}
	checks := s.validate(ctx, &controller.Config)
	// A built-in type's manifest grows with Holdfast, and that must not turn its controllers failing.
	pinned := len(s.types[controller.Config.Type].Offers) == 0
	if pinned && slices.ContainsFunc(checks, func(c checked) bool { return c.Manifest != nil && !manifest.Equal(c.Manifest, controller.Manifest) }) {
		found.ManifestChanged = true
		found.Reason = "it serves another manifest than at its registration; to accept that, apply it again with --force"
	} else if _, failures := sumUp(checks); len(failures) > 0 {
		found.Reason = strings.Join(failures, "; ")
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
