// Package policy is the team's own rules: what takes two people, who counts as one, and how long records are kept.
package policy

import (
	"context"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// Table holds the policy, once one has been applied.
const Table = "policies"

const (
	kind = "Policy"
	name = "default"
)

// Spec is the policy.
type Spec struct {
	Approvals Approvals `json:"approvals"`
	Audit     Audit     `json:"audit"`
}

// Approvals says how many people a change takes, the requester included, and who counts.
type Approvals struct {
	Netplan           int                `json:"netplan"`
	ControlPlane      int                `json:"controlPlane"`
	ExpireAfter       manifest.Duration  `json:"expireAfter"`
	RequireOIDC       bool               `json:"requireOIDC"`
	EmergencyAccounts []EmergencyAccount `json:"emergencyAccounts,omitempty"`
}

// EmergencyAccount is a local account that counts although OIDC is required.
type EmergencyAccount struct {
	Name string `json:"name"`
	// Person is its holder's name at the provider, so that the two count as one.
	Person string `json:"person,omitempty"`
}

// FromShorthand reads an account that is written as its name alone.
func (a *EmergencyAccount) FromShorthand(name string) error {
	a.Name = name
	return nil
}

// Audit says how long audit records and closed requests are kept.
type Audit struct {
	Retention manifest.Duration `json:"retention"`
}

var defaults = Spec{
	Approvals: Approvals{Netplan: 1, ControlPlane: 1, ExpireAfter: manifest.Duration(24 * time.Hour)},
	Audit:     Audit{Retention: manifest.Duration(400 * 24 * time.Hour)},
}

type row struct {
	store.Row
	Spec Spec `gorm:"serializer:json"`
	// NamedAt holds the Since of each emergency account as it was named.
	NamedAt map[string]time.Time `gorm:"serializer:json"`
}

func (row) TableName() string { return Table }

func read(r store.Reader) (*row, error) {
	stored, err := store.Get[row](r, name)
	if stored == nil {
		stored = &row{Row: store.Row{ID: name}, Spec: defaults}
	}
	return stored, err
}

// Read returns the policy in force.
func Read(r store.Reader) (Spec, error) {
	stored, err := read(r)
	return stored.Spec, err
}

// NetplanRequests is the kind of request whose count Approvals.Netplan sets.
const NetplanRequests = "netplan"

// Rules returns the policy in force, as approvals need it.
func Rules(r store.Reader) (approval.Rules, error) {
	stored, err := read(r)
	return stored.rules(), err
}

func (r *row) rules() approval.Rules {
	approvals := r.Spec.Approvals
	rules := approval.Rules{
		Counts:      map[string]int{NetplanRequests: approvals.Netplan},
		Lifetime:    time.Duration(approvals.ExpireAfter),
		RequireOIDC: approvals.RequireOIDC,
	}
	for _, account := range approvals.EmergencyAccounts {
		rules.Emergency = append(rules.Emergency, approval.EmergencyAccount{
			Name:    account.Name,
			Person:  account.Person,
			NamedAt: r.NamedAt[account.Name],
		})
	}
	return rules
}

// LacksPeople reports whether the policy in force takes two people, and fewer would count.
func LacksPeople(r store.Reader) (bool, error) {
	stored, err := read(r)
	if err != nil || !tightens(defaults.Approvals, stored.Spec.Approvals) {
		return false, err
	}
	operators, err := auth.Operators(r)
	return err == nil && len(stored.rules().People(operators)) < 2, err
}

// Trimmer removes some of what is older than a time, and reports whether there may be more.
type Trimmer func(tx *store.Tx, before time.Time) (more bool, err error)

// Retain returns the leader's pass that removes audit records,
// closed requests and whatever else is older than the policy keeps.
func (s *Service) Retain(others ...Trimmer) func(context.Context) (reconcile.Result, error) {
	return func(ctx context.Context) (result reconcile.Result, err error) {
		records := func(tx *store.Tx, before time.Time) (bool, error) { return audit.Trim(ctx, tx, before) }
		err = s.store.Update(ctx, func(tx *store.Tx) error {
			spec, err := Read(tx)
			// By whole days, so that the trail gets one record of it a day.
			before := tx.Now.Add(-time.Duration(spec.Audit.Retention)).Truncate(24 * time.Hour)
			result = reconcile.Done
			for _, trim := range append([]Trimmer{records, approval.Trim}, others...) {
				more, err := trim(tx, before)
				tx.Fail(err)
				if more {
					result = reconcile.After(time.Second)
				}
			}
			return err
		})
		return result, err
	}
}
