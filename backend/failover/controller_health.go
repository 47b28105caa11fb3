package failover

import (
	"context"
	"strings"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// retryFailing is how soon a failing controller is looked at again.
const retryFailing = 10 * time.Second

// controllerHealth is the leader's reconciler that finds a dead or changed controller before an outage does.
type controllerHealth struct {
	store      *store.Store
	cluster    *cluster.Cluster
	dispatcher *dispatch.Dispatcher
	types      spec.Types
	retest     func(ctx context.Context, id string) (reason string, _ error)
}

func (h *controllerHealth) start(queue *reconcile.Queue) {
	loop := queue.Register(reconcile.Reconciler{
		Name: "controllers", Pass: h.pass, Keys: state.IDs(h.store, state.ControllersTable), Workers: 4,
	})
	h.store.Watch(func(change store.Change) { loop.Wake(change.ID) }, state.ControllersTable, state.FailuresTable)
	h.store.Watch(func(store.Change) { loop.Wake("") }, credential.Table)
	h.cluster.Watch(func(cluster.Event) { loop.Wake("") })
}

func (h *controllerHealth) pass(ctx context.Context, id string) (reconcile.Result, error) {
	controller, err := store.Get[state.Controller](h.store.Reader(ctx), id)
	if err != nil {
		return reconcile.Done, err
	}
	if controller == nil || !controller.Config.IsEnabled() || !h.cluster.IsLeader() {
		return reconcile.Done, nil
	}
	found := h.judge(controller, h.dispatcher.Validate(ctx, &controller.Config))
	if found.Reason == "" {
		found.Reason, err = h.retest(ctx, id)
		if err != nil {
			return reconcile.Done, err
		}
	}
	err = h.store.Update(ctx, func(tx *store.Tx) error { return recordHealth(ctx, tx, controller, found) })
	if err != nil {
		return reconcile.Done, err
	}
	if found.Reason != "" {
		return reconcile.After(retryFailing), nil
	}
	return reconcile.After(spec.Revalidation(&controller.Config)), nil
}

// judge returns a failure with no reason for a controller that works.
func (h *controllerHealth) judge(controller *state.Controller, validations dispatch.Validations) state.Failure {
	found := state.Failure{Row: store.Row{ID: controller.ID}, Reason: strings.Join(validations.Failures(), "; ")}
	// A built-in type's manifest grows with Holdfast, and that must not turn its controllers failing.
	if len(h.types[controller.Config.Type].Offers) > 0 {
		return found
	}
	for _, v := range validations {
		if v.Manifest != nil && !v.Manifest.SameAs(controller.Manifest) {
			found.ManifestChanged = true
			found.Reason = "it serves another manifest than at its registration; " +
				"to accept that, apply it again with --force"
		}
	}
	return found
}

// recordHealth writes transitions only.
func recordHealth(ctx context.Context, tx *store.Tx, checked *state.Controller, found state.Failure) error {
	current, err := store.Get[state.Controller](tx, checked.ID)
	if err != nil {
		return err
	}
	if current == nil || current.Version != checked.Version {
		return nil
	}
	known, err := store.Get[state.Failure](tx, checked.ID)
	if err != nil {
		return err
	}
	object := state.ControllerRef(checked.ID).String()
	switch {
	case known != nil && found.Reason == "":
		tx.Delete(known)
		audit.Write(ctx, tx, audit.Event{
			Action: "recover", Object: object, Detail: "It answers as it did at its registration.",
		})
	case known == nil && found.Reason != "", known != nil && found.ManifestChanged && !known.ManifestChanged:
		tx.Put(&found)
		audit.Write(ctx, tx, audit.Event{Action: "fail", Object: object, Detail: found.Reason, Topic: audit.Alerts})
	}
	return nil
}
