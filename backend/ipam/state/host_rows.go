package state

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// HostRow is an IpamHost's document.
type HostRow struct {
	Stored[spec.Host]
	// Aliases holds, with spaces around each, what an IPaddr may call the host besides its name.
	Aliases string
	// Allowed is set while the document last applied says netconfigUpdateAllow: true.
	Allowed string
	// Exported says on which interface each address was, if the host came from an export.
	Exported map[string]string `gorm:"serializer:json"`
}

// TableName implements store.Model.
func (HostRow) TableName() string { return HostsTable }

// UpdatesItself reports whether a good render becomes effective without approval.
func (h *HostRow) UpdatesItself(now time.Time) bool {
	if h.Spec.UpdateMode == spec.ModeGrace {
		return now.Sub(h.Created) < spec.GracePeriod
	}
	return h.Spec.UpdateMode == spec.ModeAutomatic
}

// AliasList returns the host's MACs, and then its UID.
func (h *HostRow) AliasList() []string {
	macs := lists.Map(h.Spec.NICs, func(nic wire.NIC) string { return nic.MAC })
	return append(macs, uidAlias(cmp.Or(h.Labels[spec.UIDLabel], h.UID)))
}

func uidAlias(uid string) string { return "uid=" + strings.Join(strings.Fields(uid), "") }

// Targets returns every Target with which an IPaddr points at the host.
func (h *HostRow) Targets() []string {
	targets := lists.Map(h.AliasList(), func(alias string) string { return spec.ID(h.Namespace, alias) })
	return append(targets, h.ID)
}

// AllLabels returns the host's labels, with those that Holdfast adds.
func (h *HostRow) AllLabels() map[string]string {
	labels := map[string]string{spec.UIDLabel: h.UID}
	for _, nic := range h.Spec.NICs {
		labels[spec.MACLabelPrefix+strings.ToUpper(strings.ReplaceAll(nic.MAC, ":", "-"))] = "1"
	}
	maps.Copy(labels, h.Labels)
	return labels
}

// Status is all that Holdfast has worked out about a host.
type Status struct {
	store.Row
	// Phase is what Host.CurrentPhase gave when the row was last saved.
	Phase wire.HostPhase
	// Observed is the generation of the document that was last rendered.
	Observed int64
	Updated  time.Time

	Template, TemplateRef string
	Subnets               []string `gorm:"serializer:json"`
	Error                 string
	Warnings              []string `gorm:"serializer:json"`

	// Revision is the number of the effective file. It is 0 until the first good render.
	Revision int
	// Candidate is the newest render, unless that failed or is the effective file.
	Candidate *File `gorm:"serializer:json"`
	// Rollback is the earlier file that someone asked for, while it waits for another approval.
	Rollback   *File `gorm:"serializer:json"`
	RollbackTo int

	// Request is the id of the pending approval request, and Pending is the change that it is about.
	Request string
	Pending *PendingChange `gorm:"column:offer;serializer:json"`
	// Declined is the hash of a candidate that is not put up for approval again, and DeclinedAs says why.
	Declined   string
	DeclinedAs wire.HostPhase

	// Lingering holds the addresses of earlier files that the host may still be using.
	Lingering []Slot `gorm:"serializer:json"`
	Agent     *Agent `gorm:"serializer:json"`
	// Rollout paces the effective file until the agent confirms it. Released is true once the host's batch has come.
	Rollout  string
	Released bool
}

// TableName implements store.Model.
func (Status) TableName() string { return StatesTable }

// NewStatus returns the status of a host that has not been rendered yet.
func NewStatus(id string) *Status { return &Status{Row: store.Row{ID: id}, Phase: wire.HostRendering} }

// ClearRollback forgets the rollback that was asked for.
func (s *Status) ClearRollback() {
	s.Rollback = nil
	s.RollbackTo = 0
}

// ClearDeclined lets a candidate that was rejected or rolled back be put up for approval again.
func (s *Status) ClearDeclined() {
	s.Declined = ""
	s.DeclinedAs = ""
}

// LeaveRollout frees the host from its rollout's pace.
func (s *Status) LeaveRollout() {
	s.Rollout = ""
	s.Released = false
}

// PendingChange is the change that a host's pending request is about.
type PendingChange struct {
	Hash  string   `json:"hash"`
	Risks []string `json:"risks,omitempty"`
	// RoleRisks are those of the risks that come from plans whose active instance the host carries.
	RoleRisks []string `json:"duties,omitempty"`
	// GroupingKey is the same for hosts that can be reviewed as one.
	GroupingKey string `json:"likeness"`
	// Basis covers all that the request shows. When it changes, a new request takes the old one's place.
	Basis string `json:"basis"`
	// Pace is what an approver has asked of the rollout, while the request waits for another person.
	Pace *wire.RolloutPace `json:"pace,omitempty"`
}
