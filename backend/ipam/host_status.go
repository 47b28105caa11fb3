package ipam

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"time"

	"holdfast/backend/ipam/netplan"
)

// hostStatus is an IpamHost's status. It has Mirantis's older and newer names side by side, after Holdfast's own.
type hostStatus struct {
	Phase              Phase    `json:"phase"`
	Message            string   `json:"message,omitempty"`
	ObservedGeneration int64    `json:"observedGeneration"`
	Warnings           []string `json:"warnings,omitempty"`
	Revision           int      `json:"revision,omitempty"`
	Approval           string   `json:"approval,omitempty"`
	Risks              []string `json:"risks,omitempty"`
	Agent              *Agent   `json:"agent,omitempty"`

	TemplateRef string                `json:"l2TemplateRef,omitempty"`
	ServiceMap  map[string][]endpoint `json:"serviceMap,omitempty"`

	RenderResult      string            `json:"l2RenderResult,omitempty"`
	OldCandidateState string            `json:"netconfigV2state,omitempty"`
	CandidateState    string            `json:"netconfigCandidateState,omitempty"`
	OldCandidate      netconfig         `json:"netconfigV2,omitempty"`
	Candidate         netconfig         `json:"netconfigCandidate,omitempty"`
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

// netconfig is a file that shows as an object. It is parsed only then, so a table does not pay for it.
type netconfig string

func (n netconfig) MarshalJSON() ([]byte, error) { return netplan.JSON(string(n)) }

func (f *File) okState() string {
	return "OK: " + f.RenderedAt.UTC().Format(time.RFC3339Nano) + " " + f.Hash
}

func (s *Service) stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano) + "  by  " + s.config.Version
}

func (s *Service) documentOf(l *layout, h *host) *Document[HostSpec] {
	state := h.state
	status := &hostStatus{
		Phase: h.shownPhase(), Message: h.message(), ObservedGeneration: state.Observed, Warnings: state.Warnings,
		Revision: state.Revision, Approval: state.Request, Agent: s.agentOf(h), TemplateRef: state.TemplateRef,
		Created: s.stamp(h.Created), Updated: s.stamp(h.Updated), StatusUpdated: s.stamp(state.Updated),
	}
	if state.Offer != nil {
		status.Risks = state.Offer.Risks
	}
	if state.Error != "" {
		status.CandidateState = "ERR: " + refOf(kindHost, h.ID).String() + ": " + h.messageFor(Failed)
		status.FilesState = status.CandidateState
	}
	if h.effective != nil {
		status.FilesState = h.effective.okState()
		status.Files = []netconfigFile{{FilePath, base64.StdEncoding.EncodeToString([]byte(h.effective.Content))}}
		status.ServiceMap = serviceMap(l.addressesOf(h))
		if newest := cmp.Or(state.Candidate, &h.effective.File); state.Error == "" {
			status.Candidate, status.CandidateState = netconfig(newest.Content), newest.okState()
		}
	}
	status.OldCandidate, status.OldCandidateState, status.RenderResult = status.Candidate, status.CandidateState, status.CandidateState
	if status.FilesState != "" {
		status.FilesStates = map[string]string{FilePath: status.FilesState}
	}
	document := h.shown(kindHost, status)
	document.Metadata.Labels, document.Metadata.ResourceVersion = h.allLabels(), strconv.FormatUint(max(h.Version, state.Version), 10)
	return document
}

func serviceMap(addresses []HostAddress) map[string][]endpoint {
	services := map[string][]endpoint{}
	for _, a := range addresses {
		for _, service := range a.Services {
			services[service] = append(services[service], endpoint{a.Interface, a.Bare()})
		}
	}
	return services
}
