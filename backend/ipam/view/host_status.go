package view

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"sync"
	"time"

	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// hostStatus is an IpamHost's status. It has Mirantis's older and newer names side by side, after Holdfast's own.
type hostStatus struct {
	Phase              wire.HostPhase  `json:"phase"`
	Message            string          `json:"message,omitempty"`
	ObservedGeneration int64           `json:"observedGeneration"`
	Warnings           []string        `json:"warnings,omitempty"`
	Revision           int             `json:"revision,omitempty"`
	Approval           string          `json:"approval,omitempty"`
	Risks              []string        `json:"risks,omitempty"`
	Agent              *wire.HostAgent `json:"agent,omitempty"`

	TemplateRef string                `json:"l2TemplateRef,omitempty"`
	ServiceMap  map[string][]endpoint `json:"serviceMap,omitempty"`

	RenderResult      string            `json:"l2RenderResult,omitempty"`
	OldCandidateState string            `json:"netconfigV2state,omitempty"`
	CandidateState    string            `json:"netconfigCandidateState,omitempty"`
	OldCandidate      netconfig         `json:"netconfigV2,omitzero"`
	Candidate         netconfig         `json:"netconfigCandidate,omitzero"`
	Files             []netconfigFile   `json:"netconfigFiles,omitempty"`
	FilesState        string            `json:"netconfigFilesState,omitempty"`
	FilesStates       map[string]string `json:"netconfigFilesStates,omitempty"`

	Created       string `json:"objCreated"`
	Updated       string `json:"objUpdated"`
	StatusUpdated string `json:"objStatusUpdated,omitempty"`
}

type endpoint struct {
	Interface string `json:"ifName,omitempty"`
	Address   string `json:"ipAddress"`
}

type netconfigFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// netconfig is a file that shows as an object. It is parsed only then, so a table does not pay for it, and only once.
type netconfig func() ([]byte, error)

func netconfigOf(content string) netconfig {
	return sync.OnceValues(func() ([]byte, error) { return netplan.JSON(netplan.Mask(content)) })
}

func (n netconfig) MarshalJSON() ([]byte, error) { return n() }

func okState(f *state.File) string {
	return "OK: " + f.RenderedAt.UTC().Format(time.RFC3339Nano) + " " + f.Hash
}

func (v *Hosts) stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano) + "  by  " + v.version
}

func (v *Hosts) documentOf(l *layout.Layout, h *state.Host) *spec.Document[spec.Host] {
	stored := h.Status
	status := &hostStatus{
		Phase: h.ShownPhase(), Message: h.Message(), ObservedGeneration: stored.Observed, Warnings: stored.Warnings,
		Revision: stored.Revision, Approval: stored.Request, Agent: v.agentOf(h), TemplateRef: stored.TemplateRef,
		Created: v.stamp(h.Created), Updated: v.stamp(h.Updated), StatusUpdated: v.stamp(stored.Updated),
	}
	if stored.Pending != nil {
		status.Risks = stored.Pending.Risks
	}
	if stored.Error != "" {
		status.CandidateState = "ERR: " + h.Ref().String() + ": " + h.MessageFor(wire.HostFailed)
		status.FilesState = status.CandidateState
	}
	if h.Effective != nil {
		status.FilesState = okState(&h.Effective.File)
		shown := netplan.Mask(h.Effective.Content)
		status.Files = []netconfigFile{{wire.HostFilePath, base64.StdEncoding.EncodeToString([]byte(shown))}}
		status.ServiceMap = serviceMap(addressesOf(l, h))
		newest := cmp.Or(stored.Candidate, &h.Effective.File)
		if stored.Error == "" && stored.Observed > 0 {
			status.Candidate = netconfigOf(newest.Content)
			status.CandidateState = okState(newest)
		}
	}
	status.OldCandidate = status.Candidate
	status.OldCandidateState = status.CandidateState
	status.RenderResult = status.CandidateState
	if status.FilesState != "" {
		status.FilesStates = map[string]string{wire.HostFilePath: status.FilesState}
	}
	document := h.Shown(spec.KindHost, status)
	document.Metadata.Labels = h.AllLabels()
	document.Metadata.ResourceVersion = strconv.FormatUint(max(h.Version, stored.Version), 10)
	return document
}

func serviceMap(addresses []wire.HostAddress) map[string][]endpoint {
	services := map[string][]endpoint{}
	for _, a := range addresses {
		for _, service := range a.Services {
			services[service] = append(services[service], endpoint{a.Interface, a.Bare()})
		}
	}
	return services
}
