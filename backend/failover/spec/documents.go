package spec

import (
	"holdfast/backend/base/manifest"
	"holdfast/backend/wire"
)

// Configuration is the document that users write.
type Configuration struct {
	Controllers struct {
		Infrastructure []wire.ControllerConfig `json:"infrastructure,omitempty"`
		Application    []wire.ControllerConfig `json:"application,omitempty"`
	} `json:"controllers,omitzero"`
	AvailabilityPlans []wire.PlanConfig `json:"availability_plans,omitempty"`
}

// Printed is one plan or controller as `get` prints it.
type Printed[T any] struct {
	Kind     string `json:"kind"`
	ID       string `json:"id,omitempty"`
	Category string `json:"category,omitempty"`
	Config   T      `json:"config"`
}

// IgnoredKeys names the status, which the node adds.
func (Printed[T]) IgnoredKeys() []string { return []string{"status"} }

// ControllerEntry is a controller, and where it is written.
type ControllerEntry struct {
	At       Place
	Category string
	Config   wire.ControllerConfig
}

// PlanEntry is a plan, and where it is written.
type PlanEntry struct {
	At     Place
	Config wire.PlanConfig
}

// Entries are the controllers and plans of one apply.
type Entries struct {
	Controllers []ControllerEntry
	Plans       []PlanEntry
}

// Read decodes the documents that are of one of the Kinds, and notes their problems in them.
func Read(documents []*manifest.Document) Entries {
	var e Entries
	for _, document := range documents {
		root := Place{document: document}
		switch document.Kind {
		case manifest.KindConfiguration:
			e.readConfiguration(root)
		case KindPlan:
			e.readPlan(root)
		case KindController:
			e.readController(root)
		}
	}
	controllerIDs, planIDs := names{}, names{}
	for _, entry := range e.Controllers {
		controllerIDs.claim(entry.At.Key("id"), entry.Config.ID)
	}
	for _, entry := range e.Plans {
		planIDs.claim(entry.At.Key("id"), entry.Config.ID)
	}
	return e
}

func (e *Entries) readPlan(root Place) {
	var plan Printed[wire.PlanConfig]
	root.document.Decode(&plan)
	root.checkSameID(plan.ID, plan.Config.ID)
	if plan.Category != "" {
		root.Key("category").Problem("only a controller has a category; remove it")
	}
	e.Plans = append(e.Plans, PlanEntry{root.Key("config"), plan.Config})
}

func (e *Entries) readController(root Place) {
	var controller Printed[wire.ControllerConfig]
	root.document.Decode(&controller)
	root.checkSameID(controller.ID, controller.Config.ID)
	root.Key("category").checkChoice(controller.Category, Infrastructure, Application)
	e.Controllers = append(e.Controllers, ControllerEntry{root.Key("config"), controller.Category, controller.Config})
}

func (e *Entries) readConfiguration(root Place) {
	var file Configuration
	root.document.Decode(&file)
	addControllers := func(category string, configs []wire.ControllerConfig) {
		list := root.Key("controllers").Key(category)
		for i, config := range configs {
			e.Controllers = append(e.Controllers, ControllerEntry{list.Item(i), category, config})
		}
	}
	addControllers(Infrastructure, file.Controllers.Infrastructure)
	addControllers(Application, file.Controllers.Application)
	for i, config := range file.AvailabilityPlans {
		e.Plans = append(e.Plans, PlanEntry{root.Key("availability_plans").Item(i), config})
	}
}
