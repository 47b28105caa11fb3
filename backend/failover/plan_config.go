package failover

import (
	"encoding/json"
	"slices"
	"time"

	"holdfast/backend/driver"
)

// PlanConfig is an availability plan as users write it.
type PlanConfig struct {
	ID          string            `json:"id"`
	DisplayName string            `json:"display_name,omitempty"`
	Protects    string            `json:"protects,omitempty"`
	Sites       []string          `json:"sites"`
	Fencing     FencingConfig     `json:"fencing,omitzero"`
	Instances   []InstanceConfig  `json:"instances"`
	Service     []BindingConfig   `json:"service,omitempty"`
	Failover    *AutomationConfig `json:"failover,omitempty"`
}

// RefusedKeys lists the settings that do not work yet.
func (PlanConfig) RefusedKeys() map[string]string {
	return map[string]string{
		"depends_on":         "dependencies between plans are not supported yet; remove this, and fail the plans over in order",
		"readiness_override": "readiness overrides are not supported yet; remove this, and accept a lag with the readiness binding's params.max_lag_seconds",
	}
}

// FencingConfig is how a plan fences.
type FencingConfig struct {
	AllowNetworkOnlyFencing            bool     `json:"allow_network_only_fencing,omitempty"`
	Success                            string   `json:"success,omitempty"`
	Execution                          string   `json:"execution,omitempty"`
	Escalate                           *bool    `json:"escalate,omitempty"`
	FenceTimeoutSeconds                *float64 `json:"fence_timeout_seconds,omitempty"`
	VerifyTimeoutSeconds               *float64 `json:"verify_timeout_seconds,omitempty"`
	SecondaryApplicationTimeoutSeconds *float64 `json:"secondary_application_timeout_seconds,omitempty"`
	DebtAlertAfterSeconds              *float64 `json:"debt_alert_after_seconds,omitempty"`
	RecheckSeconds                     *float64 `json:"recheck_seconds,omitempty"`
	OnDrift                            string   `json:"on_drift,omitempty"`
	ReturnToStandby                    string   `json:"return_to_standby,omitempty"`
	BootsFenced                        bool     `json:"boots_fenced,omitempty"`
	UnfenceOnPromote                   bool     `json:"unfence_on_promote,omitempty"`
}

// RefusedKeys lists the settings that do not work yet.
func (FencingConfig) RefusedKeys() map[string]string {
	return map[string]string{
		"attestation": "attestation is not supported yet; remove this, and only a verified fence will count",
		"self_fence":  "self-fencing is not supported yet; remove this",
	}
}

// AutomationConfig is a plan's automatic failover.
type AutomationConfig struct {
	AutomaticFailover bool `json:"automatic_failover"`
}

const noAutomaticFailover = "automatic failover is not supported yet; remove this, and use `holdfast plan failover`"

// RefusedKeys lists the settings that do not work yet.
func (AutomationConfig) RefusedKeys() map[string]string {
	return map[string]string{
		"max_automatic_failovers":         noAutomaticFailover,
		"window_seconds":                  noAutomaticFailover,
		"cooldown_after_failover_seconds": noAutomaticFailover,
		"primary_unhealthy_for_seconds":   noAutomaticFailover,
		"application_health":              noAutomaticFailover,
	}
}

// InstanceConfig is one site's copy of the protected resource.
type InstanceConfig struct {
	ID       string          `json:"id"`
	Site     string          `json:"site"`
	Resource *ResourceConfig `json:"resource,omitempty"`
	Bindings []BindingConfig `json:"bindings"`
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
	NetworkDomain string                     `json:"network_domain,omitempty"`
	Label         string                     `json:"label,omitempty"`
	Params        map[string]json.RawMessage `json:"params,omitempty"`
}

// RefusedKeys lists the settings that do not work yet.
func (BindingConfig) RefusedKeys() map[string]string {
	return map[string]string{"mode": "a mode belongs to a shield, and shields are not supported yet; remove this"}
}

func (f FencingConfig) debtAlertAfter() time.Duration {
	return secondsOr(f.DebtAlertAfterSeconds, time.Hour)
}

func secondsOr(seconds *float64, fallback time.Duration) time.Duration {
	if seconds == nil {
		return fallback
	}
	return time.Duration(*seconds * float64(time.Second))
}

// uses reports whether the plan names the controller.
func (p *PlanConfig) uses(controller string) bool {
	bindings := p.Service
	for _, instance := range p.Instances {
		if instance.Resource != nil && instance.Resource.Controller == controller {
			return true
		}
		bindings = slices.Concat(bindings, instance.Bindings)
	}
	return slices.ContainsFunc(bindings, func(b BindingConfig) bool { return b.Controller == controller })
}
