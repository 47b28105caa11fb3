package wire

import (
	"strings"
	"time"

	"holdfast/backend/base/manifest"
)

// HostFilePath is where a host keeps the netplan file that Holdfast gives it.
const HostFilePath = "/etc/netplan/60-kaas-lcm-netplan.yaml"

// ShortHashLength is how much of a hash is shown to people, and the least that they must give to approve.
const ShortHashLength = 12

// ShortHash returns as much of a hash as it takes to approve.
func ShortHash(hash string) string { return hash[:min(len(hash), ShortHashLength)] }

// HostPhase is where a host stands.
type HostPhase string

// The phases of a host.
const (
	HostRendering        HostPhase = "rendering"
	HostReady            HostPhase = "ready"
	HostAwaitingApproval HostPhase = "awaiting-approval"
	HostFailed           HostPhase = "failed"
	HostRejected         HostPhase = "rejected"
	HostRolledBack       HostPhase = "rolled-back"
	HostApplying         HostPhase = "applying"
	HostScheduled        HostPhase = "scheduled"
	HostReverted         HostPhase = "reverted"
)

// Host is a host as people see it.
type Host struct {
	ID         string         `json:"id"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	Labels     []Label        `json:"-"`
	Phase      HostPhase      `json:"phase"`
	Message    string         `json:"message,omitempty"`
	Warnings   []string       `json:"warnings,omitempty"`
	Template   string         `json:"template,omitempty"`
	UpdateMode string         `json:"updateMode"`
	NICs       []NIC          `json:"nics"`
	Addresses  []HostAddress  `json:"addresses"`
	Effective  *HostRevision  `json:"effective,omitempty"`
	Candidate  *HostCandidate `json:"candidate,omitempty"`
	Agent      *HostAgent     `json:"agent,omitempty"`
	Rollout    string         `json:"rollout,omitempty"`
	// ActiveRoles is set only when one host is asked for.
	ActiveRoles []ActiveRole `json:"duties,omitempty"`
	// Declared is the document as its author last saved it.
	Declared any `json:"-"`
}

// Manifest returns the document to edit and apply.
func (h *Host) Manifest() (string, error) { return manifest.YAML(h.Declared) }

// Label is one of an object's labels.
type Label struct{ Key, Value string }

// NIC is one of a host's network cards.
type NIC struct {
	Name    string `json:"name"`
	MAC     string `json:"mac"`
	Primary bool   `json:"primary,omitempty"`
	// IP is a note of what an inspection saw. It pins nothing: an IPaddr does that.
	IP string `json:"ip,omitempty"`
}

// IgnoredKeys lists the keys that Mirantis's controller sets in a document.
func (NIC) IgnoredKeys() []string { return []string{"gateway", "nameservers", "online", "ipRef"} }

// HostAddress is an address in a host's effective file.
type HostAddress struct {
	Address   string   `json:"address"`
	Interface string   `json:"interface"`
	Subnet    string   `json:"subnet,omitempty"`
	Services  []string `json:"services,omitempty"`
}

// Bare returns the address without its prefix length.
func (a HostAddress) Bare() string {
	bare, _, _ := strings.Cut(a.Address, "/")
	return bare
}

// HostRevision is a file that is, or was, a host's effective one.
type HostRevision struct {
	Number      int       `json:"number"`
	Hash        string    `json:"hash"`
	Path        string    `json:"path"`
	Content     string    `json:"content"`
	CloudInit   string    `json:"cloudInit"`
	EffectiveAt time.Time `json:"effectiveAt"`
	Cause       string    `json:"cause"`
	ApprovedBy  []string  `json:"approvedBy,omitempty"`
	Approval    string    `json:"approval,omitempty"`
	// Diff is against the revision before. It is set only in a host's history.
	Diff string `json:"diff,omitempty"`
}

// HostCandidate is a file that would replace the effective one.
type HostCandidate struct {
	Hash       string    `json:"hash"`
	Content    string    `json:"content"`
	Diff       string    `json:"diff"`
	Risks      []string  `json:"risks,omitempty"`
	RenderedAt time.Time `json:"renderedAt"`
	// Approval is the id of the pending request, if there is one.
	Approval string `json:"approval,omitempty"`
}

// HostAgent is what is known from a host's agent.
type HostAgent struct {
	AppliedHash string     `json:"appliedHash,omitempty"`
	AppliedAt   *time.Time `json:"appliedAt,omitempty"`
	// LastSeen is known only to the node that the agent calls.
	LastSeen *time.Time `json:"lastSeen,omitempty"`
	// Drift is a diff from the effective file to what is on the host, when that is not Holdfast's.
	Drift string `json:"drift,omitempty"`
	// Differences says in sentences how the host's NICs and addresses differ from what is declared.
	Differences []string `json:"differences,omitempty"`
	// Reverted says why the agent went back from the effective file.
	Reverted string `json:"reverted,omitempty"`
}

// ActiveRole says that a host carries the active instance of a plan.
type ActiveRole struct {
	Plan string `json:"plan"`
	Site string `json:"site"`
	// Standby is a site that the plan could switch over to, or "".
	Standby string `json:"-"`
}

// AllocationRequest asks for a Subnet's next free address.
type AllocationRequest struct {
	Name        string `json:"name,omitempty" doc:"Optional, for the IPaddr. The same name gets the same address."`
	Description string `json:"description,omitempty" doc:"What the address is for."`
}

// Allocation is an address, and the IPaddr that holds it until that is deleted.
type Allocation struct {
	Address string `json:"address"`
	CIDR    string `json:"cidr"`
	Gateway string `json:"gateway,omitempty"`
	Subnet  string `json:"subnet"`
	IPaddr  string `json:"ipaddr"`
	// Created is false when an IPaddr of that name had the address already.
	Created bool `json:"created"`
}
