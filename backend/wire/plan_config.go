package wire

import (
	"encoding/json"
	"slices"

	"holdfast/backend/failover/driver"
)

// PlanConfig is an availability plan as users write it. Its JSON names are also a stored format.
type PlanConfig struct {
	ID                string             `json:"id"`
	DisplayName       string             `json:"display_name,omitempty"`
	Labels            map[string]string  `json:"labels,omitempty"`
	Protects          string             `json:"protects,omitempty"`
	Sites             []string           `json:"sites"`
	Fencing           FencingConfig      `json:"fencing,omitzero"`
	Instances         []InstanceConfig   `json:"instances"`
	Service           []BindingConfig    `json:"service,omitempty"`
	Failover          AutomationConfig   `json:"failover,omitzero"`
	DependsOn         []DependencyConfig `json:"depends_on,omitempty"`
	ReadinessOverride OverrideConfig     `json:"readiness_override,omitzero"`
}

// FencingConfig is how a plan fences.
type FencingConfig struct {
	AllowNetworkOnlyFencing            bool              `json:"allow_network_only_fencing,omitempty"`
	Success                            string            `json:"success,omitempty"`
	Execution                          string            `json:"execution,omitempty"`
	Escalate                           *bool             `json:"escalate,omitempty"`
	FenceTimeoutSeconds                *float64          `json:"fence_timeout_seconds,omitempty"`
	VerifyTimeoutSeconds               *float64          `json:"verify_timeout_seconds,omitempty"`
	SecondaryApplicationTimeoutSeconds *float64          `json:"secondary_application_timeout_seconds,omitempty"`
	DebtAlertAfterSeconds              *float64          `json:"debt_alert_after_seconds,omitempty"`
	RecheckSeconds                     *float64          `json:"recheck_seconds,omitempty"`
	OnDrift                            string            `json:"on_drift,omitempty"`
	ReturnToStandby                    string            `json:"return_to_standby,omitempty"`
	BootsFenced                        bool              `json:"boots_fenced,omitempty"`
	UnfenceOnPromote                   bool              `json:"unfence_on_promote,omitempty"`
	Attestation                        AttestationConfig `json:"attestation,omitzero"`
	SelfFence                          SelfFenceConfig   `json:"self_fence,omitzero"`
}

// AttestationConfig says when an attestation may stand in for a fence.
type AttestationConfig struct {
	RequiresShield    *bool    `json:"requires_shield,omitempty"`
	Allowed           *bool    `json:"allowed,omitempty"`
	Approvals         *int     `json:"approvals,omitempty"`
	MinFailingSeconds *float64 `json:"min_failing_seconds,omitempty"`
}

// SelfFenceConfig says what becomes of a site that has lost quorum.
type SelfFenceConfig struct {
	Enabled       bool     `json:"enabled,omitempty"`
	AfterSeconds  *float64 `json:"after_seconds,omitempty"`
	BacksFailover bool     `json:"backs_failover,omitempty"`
	AutoRecover   bool     `json:"auto_recover,omitempty"`
}

// AutomationConfig is a plan's automatic failover.
type AutomationConfig struct {
	AutomaticFailover            bool          `json:"automatic_failover,omitempty"`
	FailOverWhenDead             bool          `json:"fail_over_when_dead,omitempty"`
	MaxAutomaticFailovers        *int          `json:"max_automatic_failovers,omitempty"`
	WindowSeconds                *float64      `json:"window_seconds,omitempty"`
	CooldownAfterFailoverSeconds *float64      `json:"cooldown_after_failover_seconds,omitempty"`
	PrimaryUnhealthyForSeconds   *float64      `json:"primary_unhealthy_for_seconds,omitempty"`
	ApplicationHealth            *HealthConfig `json:"application_health,omitempty"`
}

// HealthConfig makes a plan's health bindings a trigger.
type HealthConfig struct {
	UnhealthyForSeconds *float64 `json:"unhealthy_for_seconds,omitempty"`
	FailOver            bool     `json:"fail_over,omitempty"`
	IntervalSeconds     *float64 `json:"interval_seconds,omitempty"`
}

// DependencyConfig is a plan that another waits for.
type DependencyConfig struct {
	ID           string `json:"id"`
	RequireState string `json:"require_state,omitempty"`
	SameSite     bool   `json:"same_site,omitempty"`
	Follow       bool   `json:"follow,omitempty"`
}

// OverrideConfig says what loss of data an operator may accept.
type OverrideConfig struct {
	Allowed       *bool    `json:"allowed,omitempty"`
	Approvals     *int     `json:"approvals,omitempty"`
	MaxLagSeconds *float64 `json:"max_lag_seconds,omitempty"`
}

// InstanceConfig is one site's copy of the protected resource.
type InstanceConfig struct {
	ID           string          `json:"id"`
	Site         string          `json:"site"`
	Host         string          `json:"host,omitempty"`
	Resource     *ResourceConfig `json:"resource,omitempty"`
	NeverPromote bool            `json:"never_promote,omitempty"`
	Priority     int             `json:"priority,omitempty"`
	Bindings     []BindingConfig `json:"bindings"`
}

// ResourceConfig names a resource on a controller.
type ResourceConfig struct {
	Controller string `json:"controller"`
	Resource   string `json:"resource"`
}

// BindingConfig binds a controller's capability to a resource.
type BindingConfig struct {
	ID            string                     `json:"id"`
	Controller    string                     `json:"controller"`
	Capability    string                     `json:"capability"`
	Resource      string                     `json:"resource,omitempty"`
	Role          driver.Role                `json:"role,omitempty"`
	Required      bool                       `json:"required,omitempty"`
	Mode          string                     `json:"mode,omitempty"`
	StopsVoters   []string                   `json:"stops_voters,omitempty"`
	NetworkDomain string                     `json:"network_domain,omitempty"`
	Label         string                     `json:"label,omitempty"`
	Params        map[string]json.RawMessage `json:"params,omitempty"`
}

// Uses reports whether the plan names the controller.
func (p *PlanConfig) Uses(controller string) bool {
	bindings := p.Service
	for _, instance := range p.Instances {
		if instance.Resource != nil && instance.Resource.Controller == controller {
			return true
		}
		bindings = slices.Concat(bindings, instance.Bindings)
	}
	return slices.ContainsFunc(bindings, func(b BindingConfig) bool { return b.Controller == controller })
}
