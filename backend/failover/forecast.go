package failover

import (
	"fmt"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// forecast adds to a dry run's changes what they would mean for the plans, those outside the apply included.
func (s *staging) forecast(stored []*state.Plan) error {
	for i := range s.changes {
		change := &s.changes[i]
		switch {
		case change.Action == catalog.Unchanged:
		case change.Kind == spec.KindController:
			for _, plan := range usersOf(change.Name, stored) {
				change.Forecast = append(change.Forecast,
					fmt.Sprintf("Plan %s would call controller %s with its new settings.", plan, change.Name))
			}
		case change.Action == catalog.Created:
			change.Forecast = []string{fmt.Sprintf("Plan %s would do nothing until a site is adopted.", change.Name)}
		default:
			row, err := state.ReadStatus(s.tx.Peek(), change.Name)
			if err != nil {
				return err
			}
			change.Forecast = []string{tellEdit(s.before.Plans[change.Name], s.after.Plans[change.Name], row.Status.Owner)}
		}
	}
	return nil
}

func tellEdit(before, after *engine.Plan, owner string) string {
	var added, altered, dropped []string
	for _, b := range after.Bindings() {
		if was, known := before.Binding(b.ID); !known {
			added = append(added, b.ID)
		} else if !manifest.Equal(&was, &b) {
			altered = append(altered, b.ID)
		}
	}
	for _, b := range before.Bindings() {
		if _, kept := after.Binding(b.ID); !kept {
			dropped = append(dropped, b.ID)
		}
	}
	text := fmt.Sprintf("Plan %s would keep site %s as its owner.", after.ID, owner)
	if owner == "" {
		text = fmt.Sprintf("Plan %s would still have no owner.", after.ID)
	}
	for i, ids := range [][]string{added, altered, dropped} {
		if len(ids) > 0 {
			text += fmt.Sprintf(" Bindings %s: %s.", []string{"added", "changed", "removed"}[i], strings.Join(ids, ", "))
		}
	}
	return text
}
