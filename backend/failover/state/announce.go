package state

import (
	"slices"
	"time"

	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// quietFor is how long a cause that comes and goes is not announced again.
const quietFor = 10 * time.Minute

// cause is what tells one block from another. A message and a lag change while the cause stays.
type cause struct {
	Code    engine.Code `json:"code"`
	Site    string      `json:"site,omitempty"`
	Binding string      `json:"binding,omitempty"`
}

func causeOf(reason *engine.Reason) cause {
	if reason == nil {
		return cause{}
	}
	return cause{reason.Code, reason.Site, reason.Binding}
}

// announcement says when an alert last told of a cause.
type announcement struct {
	Cause cause     `json:"cause"`
	Time  time.Time `json:"time"`
}

// block records that the operation is blocked, and reports whether that is news. A cause is news the first time,
// and again if it stops a running operation long after it was last announced.
func (o *Operation) block(now time.Time, reason *engine.Reason) (isNews bool) {
	wasBlocked, report := o.State == wire.PlanOperationBlocked, &o.Report
	o.State, o.Reason = wire.PlanOperationBlocked, reason.Message
	if !slices.Contains(report.BlockedBy, string(reason.Code)) {
		report.BlockedBy = append(report.BlockedBy, string(reason.Code))
	}
	at := slices.IndexFunc(report.Announced, func(a announcement) bool { return a.Cause == causeOf(reason) })
	if at < 0 {
		report.Announced = append(report.Announced, announcement{causeOf(reason), now})
		return true
	}
	if wasBlocked || now.Sub(report.Announced[at].Time) < quietFor {
		return false
	}
	report.Announced[at].Time = now
	return true
}
