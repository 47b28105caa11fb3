package rest

import (
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// publishedNames gives the OpenAPI name of each Go type that schemaName would not give it by itself.
// Generated clients use these names, so a type keeps its name here when it moves or is renamed.
var publishedNames = map[string]string{
	// Accounts, approvals, the catalog and the cluster.
	"wire.ApplyResult":    "CatalogResult",
	"wire.Approval":       "ApprovalRequest",
	"wire.Change":         "CatalogChange",
	"wire.Checkup":        "MonitorCheckup",
	"wire.CheckupFinding": "MonitorFinding",
	"wire.Comment":        "ApprovalComment",
	"wire.Consent":        "ApprovalConsent",
	"wire.Decision":       "ApprovalDecision",
	"wire.Invite":         "ClusterInvite",
	"wire.IssuedToken":    "AuthIssuedToken",
	"wire.KeyRotation":    "CredentialRotation",
	"wire.KindNames":      "CatalogNames",
	"wire.Match":          "CatalogMatch",
	"wire.Member":         "ClusterMember",
	"wire.NewToken":       "AuthNewToken",
	"wire.NewUser":        "AuthNewUser",
	"wire.Progress":       "CatalogProgress",
	"wire.Ref":            "CatalogRef",
	"wire.Secret":         "CredentialSecret",
	"wire.Token":          "AuthToken",
	"wire.User":           "AuthUser",

	// The ControlPlane.
	"wire.ControlPlane":         "ControlplaneControlPlane",
	"wire.ControlPlaneDeletion": "ControlplaneDeletion",
	"wire.ControlPlaneRevision": "ControlplaneRevision",
	"wire.LoadedImage":          "ImagesLoaded",
	"wire.LogLine":              "EngineLogLine",

	// Hosts and addresses.
	"wire.ActiveRole":        "IpamDuty",
	"wire.AgentOrder":        "IpamOrder",
	"wire.AgentReply":        "IpamReply",
	"wire.AgentReport":       "IpamReport",
	"wire.AgentRevert":       "IpamRevert",
	"wire.Allocation":        "IpamAllocation",
	"wire.AllocationRequest": "IpamWish",
	"wire.FleetApproval":     "ApproveHostsInputBody",
	"wire.FleetDecision":     "IpamFleetDecision",
	"wire.Host":              "IpamHost",
	"wire.HostAddress":       "IpamHostAddress",
	"wire.HostAgent":         "IpamAgent",
	"wire.HostApproval":      "ApproveHostInputBody",
	"wire.HostCandidate":     "IpamCandidate",
	"wire.HostDecision":      "IpamDecision",
	"wire.HostGroup":         "IpamGroup",
	"wire.HostImpact":        "IpamImpact",
	"wire.HostRemark":        "IpamRemark",
	"wire.HostReview":        "IpamReview",
	"wire.HostRevision":      "IpamRevision",
	"wire.HostRollback":      "RollBackHostInputBody",
	"wire.NIC":               "IpamNIC",
	"wire.Rollout":           "IpamRollout",
	"wire.RolloutChange":     "IpamChange",
	"wire.RolloutStep":       "IpamStep",
	"wire.SubnetRoom":        "IpamRoom",

	// Plans and controllers.
	"wire.AttestationConfig":    "FailoverAttestationConfig",
	"wire.AutomationConfig":     "FailoverAutomationConfig",
	"wire.BindingConfig":        "FailoverBindingConfig",
	"wire.BindingView":          "FailoverBindingView",
	"wire.BreakerView":          "FailoverBreakerView",
	"wire.CapabilityConfig":     "FailoverCapabilityConfig",
	"wire.ControllerAuthConfig": "FailoverAuthConfig",
	"wire.ControllerEntry":      "FailoverControllerEntry",
	"wire.ControllerFinding":    "FailoverFinding",
	"wire.DependencyConfig":     "FailoverDependencyConfig",
	"wire.Drill":                "FailoverDrill",
	"wire.DrillObservation":     "FailoverObservation",
	"wire.FencingConfig":        "FailoverFencingConfig",
	"wire.HealthConfig":         "FailoverHealthConfig",
	"wire.InstanceConfig":       "FailoverInstanceConfig",
	"wire.Lease":                "FailoverLease",
	"wire.OverrideConfig":       "FailoverOverrideConfig",
	"wire.PauseView":            "FailoverPauseView",
	"wire.PlanApproval":         "FailoverWord",
	"wire.PlanConfig":           "FailoverPlanConfig",
	"wire.PlanOperation":        "FailoverOperation",
	"wire.PlanReport":           "FailoverReport",
	"wire.PlanStatus":           "FailoverPlanStatus",
	"wire.PlanView":             "FailoverPlanView",
	"wire.ResourceConfig":       "FailoverResourceConfig",
	"wire.SelfFenceConfig":      "FailoverSelfFenceConfig",
	"wire.SiteView":             "FailoverSiteView",
	"wire.TimelineEntry":        "FailoverEntry",
}

// schemaName puts the package before a type's name, since several packages have a Request or a Status.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if strings.HasPrefix(t.Name(), "List[") {
		return schemaName(t.Field(0).Type.Elem(), hint) + "List"
	}
	if published, found := publishedNames[t.String()]; found {
		return published
	}
	name := huma.DefaultSchemaNamer(t, hint)
	pkg := path.Base(t.PkgPath())
	if pkg == "." || pkg == "rest" || pkg == "wire" {
		return name
	}
	return strings.ToUpper(pkg[:1]) + pkg[1:] + name
}
