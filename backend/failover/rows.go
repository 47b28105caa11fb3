package failover

import (
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// The tables.
const (
	ControllersTable = "controllers"
	FailuresTable    = "controller_failures"
	PlansTable       = "plans"
	StatusesTable    = "plan_statuses"
	OperationsTable  = "plan_operations"
	DrillsTable      = "plan_drills"
	FilesTable       = "config_files"
)

// configGuard covers the rules that span controllers and plans.
const configGuard = "failover"

// The kinds, as documents spell them.
const (
	kindPlan       = "AvailabilityPlan"
	kindController = "Controller"
)

func planRef(id string) catalog.Ref       { return catalog.Ref{Kind: kindPlan, Name: id} }
func controllerRef(id string) catalog.Ref { return catalog.Ref{Kind: kindController, Name: id} }

type controllerRow struct {
	store.Row
	Category string
	Config   ControllerConfig `gorm:"serializer:json"`
	// Manifest is what the controller served when it was registered. It is nil if it has never been enabled.
	Manifest *driver.Manifest `gorm:"serializer:json"`
}

func (controllerRow) TableName() string { return ControllersTable }

type failureRow struct {
	store.Row
	Reason          string
	ManifestChanged bool
}

func (failureRow) TableName() string { return FailuresTable }

type planRow struct {
	store.Row
	Config PlanConfig `gorm:"serializer:json"`
	// Resolved is Config with its defaults, and with what the controllers' manifests say.
	Resolved *engine.Plan `gorm:"serializer:json"`
}

func (planRow) TableName() string { return PlansTable }

type statusRow struct {
	store.Row
	Status engine.Status `gorm:"serializer:json"`
}

func (statusRow) TableName() string { return StatusesTable }

// readPlan returns a plan with its status, or the error that there is none.
func readPlan(r store.Reader, id string) (*planRow, *statusRow, error) {
	plan, err := store.Get[planRow](r, id)
	if err != nil {
		return nil, nil, err
	}
	if plan == nil {
		return nil, nil, catalog.NotFound(planRef(id))
	}
	status, err := readStatus(r, id)
	return plan, status, err
}

func readStatus(r store.Reader, id string) (*statusRow, error) {
	status, err := store.Get[statusRow](r, id)
	if status == nil {
		status = newStatus(id)
	}
	return status, err
}

func newStatus(id string) *statusRow {
	return &statusRow{Row: store.Row{ID: id}, Status: engine.Status{}.Reset()}
}

func readControllers(r store.Reader) (map[string]*controllerRow, error) {
	rows, err := store.Select[controllerRow](r, nil)
	byID := make(map[string]*controllerRow, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	return byID, err
}
