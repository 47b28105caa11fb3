package wire

import "time"

// FogStatus is the agent as users see it.
type FogStatus struct {
	Provisioned bool   `json:"provisioned"`
	AgentUUID   string `json:"agentUuid,omitempty"`
	// Connection is how the last calls to the Controller went. It is empty until there has been one.
	Connection  FogConnection `json:"connection,omitempty"`
	LastContact *time.Time    `json:"lastContact,omitempty"`
	// Registered is set once the Controller lists its own container.
	Registered bool `json:"registered"`
	// Problems say what is wrong and what to do about it.
	Problems []string    `json:"problems"`
	Config   FogSettings `json:"config"`
}

// FogSettings are the agent's. All but ExecEnabled have Edgelet's names.
type FogSettings struct {
	// ControllerURL ends in /api/v3.
	ControllerURL string `json:"controllerUrl"`
	// ControllerCert is the authority of the Controller's certificate: a PEM file in base64.
	ControllerCert         string `json:"controllerCert"`
	StatusFrequencySeconds int    `json:"statusFrequencySeconds"`
	ChangeFrequencySeconds int    `json:"changeFrequencySeconds"`
	// WatchdogEnabled has other containers removed that claim to be the Controller.
	WatchdogEnabled bool `json:"watchdogEnabled"`
	// ExecEnabled lets the Controller's users, and the node's admins, open a shell in its container.
	ExecEnabled bool `json:"execEnabled"`
}

// FogPatch holds the settings to change. An empty text clears one.
type FogPatch struct {
	ControllerURL          *string `json:"controllerUrl,omitempty"`
	ControllerCert         *string `json:"controllerCert,omitempty"`
	StatusFrequencySeconds *int    `json:"statusFrequencySeconds,omitempty"`
	ChangeFrequencySeconds *int    `json:"changeFrequencySeconds,omitempty"`
	WatchdogEnabled        *bool   `json:"watchdogEnabled,omitempty"`
	ExecEnabled            *bool   `json:"execEnabled,omitempty"`
}

// FogOutcome is the answer to provisioning and to deprovisioning.
type FogOutcome struct {
	// Status is "ok", as Edgelet has it.
	Status    string   `json:"status"`
	AgentUUID string   `json:"agentUuid"`
	Warnings  []string `json:"warnings"`
}

// Microservice is the Controller's container, or something that the Controller has assigned to the fog. Its JSON is
// Edgelet's.
type Microservice struct {
	UUID        string `json:"uuid"`
	Name        string `json:"name"`
	Application string `json:"application"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	// State is the Controller's runtime state. For any other microservice it is not_run.
	State       string `json:"state"`
	StatusText  string `json:"statusText,omitempty"`
	ContainerID string `json:"containerId"`
	Image       string `json:"image"`
	// Raw is set by Inspect, while there is a container.
	Raw *MicroserviceDetails `json:"raw,omitempty"`
}

// MicroserviceDetails is what the engine knows of a container, with the secret variables masked.
type MicroserviceDetails struct {
	EngineInspect map[string]any `json:"engineInspect"`
}

// MicroserviceLog is part of a microservice's log. Its JSON is Edgelet's.
type MicroserviceLog struct {
	MicroserviceUUID string    `json:"microserviceUuid"`
	Entries          []LogLine `json:"entries"`
}

// FogConnection is how a call to the Controller went.
type FogConnection string

// The outcomes that call for different remedies.
const (
	FogUntried     FogConnection = ""
	FogConnected   FogConnection = "ok"
	FogUnreachable FogConnection = "unreachable"
	// Untrusted means that TLS failed.
	FogUntrusted FogConnection = "tls"
	// Refused means that the Controller does not accept the credentials.
	FogRefused FogConnection = "refused"
	// Faulty means that the Controller answered with any other error.
	FogFaulty FogConnection = "error"
)

// SystemFog says how to make a node's fog. All of it may be left out.
type SystemFog struct {
	Name     string `json:"name,omitempty" doc:"The fog's name. The default is the node's."`
	Host     string `json:"host,omitempty" doc:"Where other fogs reach it."`
	Username string `json:"username,omitempty" doc:"One of the Controller's admins. The default is the bootstrap account."`
	Password string `json:"password,omitempty"`
	TOTP     string `json:"totp,omitempty"`
}

// ExecSession is a program in the Controller's container. Its JSON is Edgelet's, as is that of the messages below.
type ExecSession struct {
	SessionID        string `json:"sessionId"`
	MicroserviceUUID string `json:"microserviceUuid"`
	Status           string `json:"status,omitempty"`
	Running          bool   `json:"running"`
	ExitCode         *int   `json:"exitCode"`
}

// ExecOutput is what such a program has written. The last message has its exit code instead.
type ExecOutput struct {
	Stream   string `json:"stream"`
	Line     string `json:"line"`
	ExitCode *int   `json:"exitCode,omitempty"`
}

// ExecResize gives the size of the user's terminal. Any other message is input.
type ExecResize struct {
	Type    string `json:"type"`
	Columns uint   `json:"cols"`
	Rows    uint   `json:"rows"`
}

// ExecResizeType is the Type of an ExecResize.
const ExecResizeType = "resize"
