package wire

// AgentReport is all that an agent knows of its host. Sending one twice changes nothing.
type AgentReport struct {
	NICs      []NIC    `json:"nics,omitempty" maxItems:"256"`
	Addresses []string `json:"addresses,omitempty" maxItems:"4096" doc:"The host's own now, with no prefix lengths."`

	Links  []AgentLink `json:"links,omitempty" maxItems:"4096" doc:"The same addresses, each with its interface."`
	Source string      `json:"source,omitempty" maxLength:"64" doc:"The address that the agent's last call came from."`
	// Digest covers all the files that netplan reads. When that is only the file at HostFilePath, it is that file's hash.
	Digest  string `json:"digest" minLength:"64" maxLength:"64"`
	Applied string `json:"applied,omitempty" maxLength:"64" doc:"The hash of the file that the agent last confirmed."`

	Files []string `json:"files,omitempty" maxItems:"256" doc:"What netplan reads, in order and with secrets masked."`

	Revert *AgentRevert `json:"revert,omitempty"`
}

// AgentLink is an address that a host has on one of its interfaces.
type AgentLink struct {
	Interface string `json:"interface" maxLength:"64"`
	Address   string `json:"address" maxLength:"64" doc:"With its prefix length."`
}

// AgentRevert says that an agent tried an order, and went back. The agent's journal stores it in this form.
type AgentRevert struct {
	Order  string `json:"order" maxLength:"200"`
	Reason string `json:"reason" maxLength:"2000"`
}

// AgentReply answers an AgentReport.
type AgentReply struct {
	Host  string    `json:"host"`
	Phase HostPhase `json:"phase"`
	// Order is absent when the agent is to leave the host as it is.
	Order *AgentOrder `json:"order,omitempty"`
}

// AgentOrder tells an agent to put an approved file in the place of what it has just reported.
type AgentOrder struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
	Hash     string `json:"hash"`
	Content  string `json:"content"`
}
