package failover

import (
	"context"
	"errors"
	"slices"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
)

// ControllerState says whether a controller can be relied on.
type ControllerState string

// The states of a controller.
const (
	ControllerReady    ControllerState = "ready"
	ControllerFailing  ControllerState = "failing"
	ControllerDisabled ControllerState = "disabled"
)

// ControllerView is a controller as the APIs show it.
type ControllerView struct {
	Kind             string           `json:"kind"`
	ID               string           `json:"id"`
	Category         string           `json:"category"`
	Config           ControllerConfig `json:"config"`
	ControllerStatus `json:"status"`
}

// ControllerStatus is the status of a ControllerView.
type ControllerStatus struct {
	State  ControllerState `json:"state"`
	Reason string          `json:"reason,omitempty"`
	// Plans are the ids of the plans that use it.
	Plans       []string         `json:"plans"`
	Manifest    *driver.Manifest `json:"manifest,omitempty"`
	Fingerprint string           `json:"fingerprint"`
	// FromFile says that a node's `serve --config` holds it, so that it is read-only here.
	FromFile bool `json:"from_file"`
}

// CapabilityView is a capability that a controller enables.
type CapabilityView struct {
	ID, Class string
	Roles     []string
}

// Controllers lists the controllers, by id.
func (s *Service) Controllers(ctx context.Context) (views []*ControllerView, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read controllers"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		controllers, errControllers := store.Select[controllerRow](r, nil)
		failures, errFailures := store.Select[failureRow](r, nil)
		plans, errPlans := store.Select[planRow](r, nil)
		filed, errFiles := readFiled(r)
		for _, c := range controllers {
			view := &ControllerView{Kind: kindController, ID: c.ID, Category: c.Category, Config: c.Config}
			view.ControllerStatus = ControllerStatus{State: ControllerReady, Plans: usersOf(c.ID, plans), Manifest: c.Manifest, Fingerprint: fingerprint(c.Config), FromFile: filed[controllerRef(c.ID)] != ""}
			if at := slices.IndexFunc(failures, func(f *failureRow) bool { return f.ID == c.ID }); at >= 0 {
				view.State, view.Reason = ControllerFailing, failures[at].Reason
			} else if !c.Config.enabled() {
				view.State = ControllerDisabled
			}
			views = append(views, view)
		}
		return errors.Join(errControllers, errFailures, errPlans, errFiles)
	})
	return views, err
}

// Controller returns one controller.
func (s *Service) Controller(ctx context.Context, id string) (*ControllerView, error) {
	views, err := s.Controllers(ctx)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(views, func(view *ControllerView) bool { return view.ID == id }); at >= 0 {
		return views[at], nil
	}
	return nil, catalog.NotFound(controllerRef(id))
}

func usersOf(controller string, plans []*planRow) []string {
	ids := []string{}
	for _, plan := range plans {
		if plan.Config.uses(controller) {
			ids = append(ids, plan.ID)
		}
	}
	return ids
}

// Type names the controller's type.
func (c *ControllerView) Type() string { return c.Config.Type }

// Site is the site whose nodes call the controller.
func (c *ControllerView) Site() string { return c.Config.Site }

// Reach lists further sites whose nodes may call it.
func (c *ControllerView) Reach() []string { return c.Config.Reach }

// Capabilities lists those that the controller enables.
func (c *ControllerView) Capabilities() (views []CapabilityView) {
	for _, enabled := range c.Config.Capabilities {
		capability, _ := c.Manifest.Capability(enabled.ID)
		view := CapabilityView{ID: enabled.ID, Class: string(capability.Class)}
		for _, role := range capability.Roles {
			view.Roles = append(view.Roles, string(role))
		}
		views = append(views, view)
	}
	return views
}

// YAML gives the controller as a document that applies.
func (c *ControllerView) YAML() (string, error) {
	return manifest.YAML(map[string]map[string][]ControllerConfig{"controllers": {c.Category: {c.Config}}})
}
