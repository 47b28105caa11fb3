package wire

import "holdfast/backend/failover/driver"

// ControllerState says whether a controller can be relied on.
type ControllerState string

// The states of a controller.
const (
	ControllerReady    ControllerState = "ready"
	ControllerFailing  ControllerState = "failing"
	ControllerDisabled ControllerState = "disabled"
)

// ControllerView is a controller that plans call, with its status.
type ControllerView struct {
	Kind                 string           `json:"kind"`
	ID                   string           `json:"id"`
	Category             string           `json:"category"`
	Config               ControllerConfig `json:"config"`
	ControllerViewStatus `json:"status"`
}

// ControllerViewStatus is the status of a ControllerView.
type ControllerViewStatus struct {
	State  ControllerState `json:"state"`
	Reason string          `json:"reason,omitempty"`
	// Plans are the ids of the plans that use it.
	Plans       []string         `json:"plans"`
	Manifest    *driver.Manifest `json:"manifest,omitempty"`
	Fingerprint string           `json:"fingerprint"`
	// FromFile says that a node's `serve --config` holds it, so that it is read-only here.
	FromFile bool `json:"from_file"`
}

// ControllerEntry is a controller's configuration, with the manifest that its registration fetched.
type ControllerEntry struct {
	ControllerConfig
	Manifest *driver.Manifest `json:"manifest,omitempty"`
}

// ControllerFinding is the result of one check of a controller, from one node.
type ControllerFinding struct {
	Node string `json:"node"`
	driver.Finding
}
