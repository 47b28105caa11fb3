// Package state holds what the cluster stores about controllers and plans: the rows, the records
// of operations, and the cached reads that the leader and the APIs share. It calls no controller.
package state

import (
	"context"
	"errors"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// The tables. The fields of their rows name their columns, so both are a stored format.
const (
	ControllersTable = "controllers"
	FailuresTable    = "controller_failures"
	PlansTable       = "plans"
	StatusesTable    = "plan_statuses"
	OperationsTable  = "plan_operations"
	DrillsTable      = "plan_drills"
	FilesTable       = "config_files"
)

// ConfigGuard is the store's guard row for the rules that span controllers and plans.
const ConfigGuard = "failover"

// PlanRef names a plan.
func PlanRef(id string) catalog.Ref { return catalog.Ref{Kind: spec.KindPlan, Name: id} }

// ControllerRef names a controller.
func ControllerRef(id string) catalog.Ref { return catalog.Ref{Kind: spec.KindController, Name: id} }

// Controller is a registered controller.
type Controller struct {
	store.Row
	Category string
	Config   wire.ControllerConfig `gorm:"serializer:json"`
	// Manifest is what the controller served when it was registered. It is nil if it has never been enabled.
	Manifest *driver.Manifest `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Controller) TableName() string { return ControllersTable }

// Failure says why a controller is failing. A controller that works has none.
type Failure struct {
	store.Row
	Reason          string
	ManifestChanged bool
}

// TableName implements store.Model.
func (Failure) TableName() string { return FailuresTable }

// Plan is a plan's configuration.
type Plan struct {
	store.Row
	Config wire.PlanConfig `gorm:"serializer:json"`
	// Resolved is Config with its defaults, and with what the controllers' manifests say.
	Resolved *engine.Plan `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Plan) TableName() string { return PlansTable }

// Status is what has been committed about a plan. It outlives the plan, so that no epoch is used twice.
type Status struct {
	store.Row
	Status engine.Status `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Status) TableName() string { return StatusesTable }

// Drill is the leader's latest drill of a plan.
type Drill struct {
	store.Row
	Drill wire.Drill `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Drill) TableName() string { return DrillsTable }

// File is what a node's `serve --config` held when the node last proposed it. Its id is the node's name.
type File struct {
	store.Row
	Fingerprint string
	Entries     []catalog.Ref `gorm:"serializer:json"`
	// Trouble says why what the file holds now is not in force.
	Trouble string
}

// TableName implements store.Model.
func (File) TableName() string { return FilesTable }

// ReadPlan returns a plan with its status, or the error that there is none.
func ReadPlan(r store.Reader, id string) (*Plan, *Status, error) {
	plan, err := store.Get[Plan](r, id)
	if err != nil {
		return nil, nil, err
	}
	if plan == nil {
		return nil, nil, catalog.NotFound(PlanRef(id))
	}
	status, err := ReadStatus(r, id)
	return plan, status, err
}

// ReadStatus returns a plan's status, which is a new one if none is stored.
func ReadStatus(r store.Reader, id string) (*Status, error) {
	status, err := store.Get[Status](r, id)
	if status == nil {
		status = NewStatus(id)
	}
	return status, err
}

// NewStatus returns the status of a plan that has just been created.
func NewStatus(id string) *Status {
	return &Status{Row: store.Row{ID: id}, Status: engine.Status{}.Reset()}
}

// Controllers holds controllers by id.
type Controllers map[string]*Controller

// ReadControllers returns all controllers.
func ReadControllers(r store.Reader) (Controllers, error) {
	rows, err := store.Select[Controller](r, nil)
	byID := make(Controllers, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	return byID, err
}

// EstateOf returns stored controllers and plans as the rules take them.
func EstateOf(controllers Controllers, plans []*Plan) spec.Estate {
	estate := spec.Estate{
		Controllers: make(spec.Controllers, len(controllers)),
		Plans:       make(map[string]*engine.Plan, len(plans)),
	}
	for id, row := range controllers {
		estate.Controllers[id] = &spec.Controller{Config: row.Config, Manifest: row.Manifest}
	}
	for _, row := range plans {
		estate.Plans[row.ID] = row.Resolved
	}
	return estate
}

// ReadEstate returns all controllers and plans as the rules take them.
func ReadEstate(r store.Reader) (spec.Estate, error) {
	controllers, errControllers := ReadControllers(r)
	plans, errPlans := store.Select[Plan](r, nil)
	return EstateOf(controllers, plans), errors.Join(errControllers, errPlans)
}

// ReadFileOwners returns, for each entry that is in a configuration file, the node whose file that is.
func ReadFileOwners(r store.Reader) (map[catalog.Ref]string, error) {
	files, err := store.Select[File](r, nil)
	owners := map[catalog.Ref]string{}
	for _, file := range files {
		for _, ref := range file.Entries {
			owners[ref] = file.ID
		}
	}
	return owners, err
}

// IDs returns a function that lists the ids in a table, in order.
func IDs(st *store.Store, table string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (ids []string, err error) {
		err = st.Reader(ctx).DB().Table(table).Order("id").Pluck("id", &ids).Error
		return ids, err
	}
}
