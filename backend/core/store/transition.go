package store

import (
	"time"

	"holdfast/backend/core/admission"
)

// UrgentStep is admission.PlanStep.
//
// Deprecated: use package admission.
const UrgentStep = admission.PlanStep

// NoteUrgency notes a plan's step.
//
// Deprecated: take an *admission.Limiter from app, and call NotePlanStep.
func (s *Store) NoteUrgency() { s.Admission.NotePlanStep() }

// SinceUrgency says how long ago that was.
//
// Deprecated: take an *admission.Limiter from app, and call SincePlanStep.
func (s *Store) SinceUrgency() time.Duration { return s.Admission.SincePlanStep() }
