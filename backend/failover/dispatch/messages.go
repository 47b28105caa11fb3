package dispatch

import (
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// These messages pass between nodes, which may run different releases during an upgrade.
// So the names of the methods, and the JSON names of the fields, never change.

const (
	callMethod     = "call-controller"
	validateMethod = "check-controller"
	discoverMethod = "list-resources"
	inspectMethod  = "inspect-controller"
	// ConfirmMethod is served by the leader. It takes a Confirmation, and answers true or false.
	ConfirmMethod = "confirm-call"
)

// callRequest is a call as the leader hands it to the node that makes it.
type callRequest struct {
	Plan       string                 `json:"Plan"`
	Call       *engine.Call           `json:"Call"`
	TimeLeft   time.Duration          `json:"Left"`
	Controller *wire.ControllerConfig `json:"Controller"`
}

// Confirmation asks the leader whether it still wants a call.
type Confirmation struct {
	Plan string        `json:"Plan"`
	Call engine.CallID `json:"Call"`
}

// Validation is what one node has found of a controller.
type Validation struct {
	Manifest *driver.Manifest `json:"Manifest"`
	Warnings []string         `json:"Warnings"`
	// Unfit says, by capability, why the target cannot serve as one.
	Unfit map[string]string `json:"Unfit"`
	// Failure says why the controller did not answer.
	Failure string `json:"Failure"`
}

// inspection asks a node to run the read-only checks of a controller.
type inspection struct {
	Controller *wire.ControllerConfig `json:"Controller"`
	Probes     []driver.Call          `json:"Probes"`
}
