// Package spec reads the controllers and plans that users write, checks them, and resolves a plan
// into what the engine runs. It also decides which edits take two people. It stores and calls nothing.
package spec

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"

	"holdfast/backend/base/manifest"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// The kinds, as documents spell them.
const (
	KindPlan       = "AvailabilityPlan"
	KindController = "Controller"
)

// Kinds lists the kinds of document that hold controllers or plans.
var Kinds = []string{manifest.KindConfiguration, KindPlan, KindController}

// The two lists that controllers are written in.
const (
	Infrastructure = "infrastructure"
	Application    = "application"
)

// LongestSetting bounds every setting in seconds, so that none overflows a duration.
const LongestSetting = 366 * 24 * 60 * 60

// Types holds the types of controller that a node knows, by name.
type Types map[string]driver.Type

// Controller is what a plan needs to know of a registered controller.
type Controller struct {
	Config wire.ControllerConfig
	// Manifest is nil if the controller has never been enabled.
	Manifest *driver.Manifest
}

// Controllers holds the registered controllers, by id.
type Controllers map[string]*Controller

// Estate is all the controllers and plans of a cluster.
type Estate struct {
	Controllers Controllers
	Plans       map[string]*engine.Plan
}

var (
	//go:embed fields/AvailabilityPlan.txt
	planFields string
	//go:embed fields/Controller.txt
	controllerFields string
)

// PlanSchema returns the JSON Schema of a plan's document.
func PlanSchema() *manifest.Schema {
	return manifest.SchemaOf(Printed[wire.PlanConfig]{}, planFields)
}

// ControllerSchema returns the JSON Schema of a controller's document.
func ControllerSchema() *manifest.Schema {
	return manifest.SchemaOf(Printed[wire.ControllerConfig]{}, controllerFields)
}

// Fingerprint names a configuration, whatever its layout and comments.
func Fingerprint(config any) string {
	content, _ := json.Marshal(config) // cannot fail: it was read from JSON or YAML
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}
