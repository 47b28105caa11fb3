package failover

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
)

// configuration is the document that users write.
type configuration struct {
	Controllers struct {
		Infrastructure []ControllerConfig `json:"infrastructure,omitempty"`
		Application    []ControllerConfig `json:"application,omitempty"`
	} `json:"controllers,omitzero"`
	AvailabilityPlans []PlanConfig `json:"availability_plans,omitempty"`
}

// printed is what `get` prints of a plan or a controller, read back.
type printed[T any] struct {
	Kind     string `json:"kind"`
	ID       string `json:"id,omitempty"`
	Category string `json:"category,omitempty"`
	Config   T      `json:"config"`
}

func (printed[T]) IgnoredKeys() []string { return []string{"status"} }

type controllerEntry struct {
	at       place
	category string
	config   ControllerConfig
}

type planEntry struct {
	at     place
	config PlanConfig
}

// entries are the controllers and plans of one apply.
type entries struct {
	controllers []controllerEntry
	plans       []planEntry
}

func readEntries(documents []*manifest.Document) (e entries) {
	for _, document := range documents {
		root := place{document: document}
		switch document.Kind {
		case manifest.KindConfiguration:
			e.readConfiguration(root)
		case kindPlan:
			var plan printed[PlanConfig]
			document.Decode(&plan)
			root.checkSameID(plan.ID, plan.Config.ID)
			if plan.Category != "" {
				root.key("category").problem("only a controller has a category; remove it")
			}
			e.plans = append(e.plans, planEntry{root.key("config"), plan.Config})
		case kindController:
			var controller printed[ControllerConfig]
			document.Decode(&controller)
			root.checkSameID(controller.ID, controller.Config.ID)
			root.key("category").checkChoice(controller.Category, infrastructure, application)
			e.controllers = append(e.controllers, controllerEntry{root.key("config"), controller.Category, controller.Config})
		}
	}
	controllers, plans := names{}, names{}
	for _, entry := range e.controllers {
		controllers.claim(entry.at.key("id"), entry.config.ID)
	}
	for _, entry := range e.plans {
		plans.claim(entry.at.key("id"), entry.config.ID)
	}
	return e
}

func (e *entries) readConfiguration(root place) {
	var file configuration
	root.document.Decode(&file)
	for i, config := range file.Controllers.Infrastructure {
		e.controllers = append(e.controllers, controllerEntry{root.key("controllers.infrastructure").item(i), infrastructure, config})
	}
	for i, config := range file.Controllers.Application {
		e.controllers = append(e.controllers, controllerEntry{root.key("controllers.application").item(i), application, config})
	}
	for i, config := range file.AvailabilityPlans {
		e.plans = append(e.plans, planEntry{root.key("availability_plans").item(i), config})
	}
}

// place is a field of a document.
type place struct {
	document *manifest.Document
	path     string
	// stored is set for a plan that is not in the apply. Its problems are laid at the
	// door of the entry that causes them, and its path is within the plan.
	stored func(path, message string)
}

func (p place) key(name string) place {
	p.path = strings.TrimPrefix(p.path+"."+name, ".")
	return p
}

func (p place) item(i int) place {
	p.path += fmt.Sprintf("[%d]", i)
	return p
}

func (p place) problem(format string, args ...any) {
	if p.stored != nil {
		p.stored(p.path, fmt.Sprintf(format, args...))
		return
	}
	p.document.Problem(p.path, format, args...)
}

func (p place) warn(format string, args ...any) {
	if p.stored == nil {
		p.document.Warn(p.path, format, args...)
	}
}

func (p place) String() string {
	if p.stored != nil {
		return p.path
	}
	return p.document.Place(p.path)
}

func (p place) checkSameID(outer, inner string) {
	if outer != "" && outer != inner {
		p.key("id").problem("differs from config.id; make them the same")
	}
}

func (p place) checkChoice(value string, choices ...string) {
	if !slices.Contains(choices, value) {
		p.problem("must be %s", strings.Join(choices, " or "))
	}
}

// unknown refuses a name that is none of the known ones.
func (p place) unknown(what, name string, known []string) {
	switch nearest := manifest.Nearest(name, known); {
	case name == "":
		p.problem("is missing; name a %s", what)
	case nearest != "":
		p.problem("%q is not a %s; did you mean %s?", name, what, nearest)
	case len(known) == 0:
		p.problem("%q is not a %s, as there is none", name, what)
	default:
		p.problem("%q is not a %s; choose from %s", name, what, strings.Join(known[:min(len(known), 20)], ", "))
	}
}

func (p place) checkName(name string) {
	if name == "" {
		p.problem("is missing; give a name")
	} else if !manifest.IsName(name) {
		p.problem("takes letters, digits, dots, dashes and underscores, and starts with a letter or a digit")
	}
}

// names are names that must differ.
type names map[string]place

func (n names) claim(at place, name string) {
	at.checkName(name)
	if first, taken := n[name]; taken && name != "" {
		at.problem("%q is used at %s already; each must be different", name, first)
		return
	}
	n[name] = at
}
