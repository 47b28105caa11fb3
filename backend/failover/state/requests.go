package state

import (
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
)

// The kinds of approval request that a plan opens.
const (
	Attestation = "attestation"
	Override    = "override"
	Retirement  = "retirement"
)

// RequestKinds lists them all.
var RequestKinds = []string{Attestation, Override, Retirement}

// RequestSubject is the subject of a request about a plan, or about one of its bindings or sites.
func RequestSubject(plan, part string) string {
	return strings.TrimSpace(PlanRef(plan).String() + " " + part)
}

// SupersedeRequests closes a plan's pending requests of some kinds.
func SupersedeRequests(tx *store.Tx, plan string, kinds ...string) {
	pending, err := store.Find[approval.Request](tx.Peek(), func(db *gorm.DB) *gorm.DB {
		return db.Where("state = ? AND kind IN ?", approval.Pending, kinds).
			Where("instr(subject || ' ', ?) = 1", RequestSubject(plan, "")+" ")
	})
	tx.Fail(err)
	for _, request := range pending {
		request.Supersede(tx)
	}
}
