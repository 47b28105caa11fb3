package wire

// Edit is what the changes share that Holdfast works out by itself.
type Edit struct {
	DryRun bool   `json:"dryRun,omitempty" doc:"Report what would change, and store nothing."`
	Reason string `json:"reason,omitempty" doc:"For the audit trail."`
}

// HostRename gives a host another name.
type HostRename struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty" doc:"By default, the one that the host is in."`
	Edit
}

// SubnetSplit cuts a Subnet into its halves.
type SubnetSplit struct {
	Name    string `json:"name" doc:"Of the new Subnet, which gets the half without the gateway, or else the upper."`
	Gateway string `json:"gateway,omitempty" doc:"Of the new Subnet. It needs one if the old Subnet has one."`
	Edit
}

// SubnetMerge makes a Subnet take in another.
type SubnetMerge struct {
	Other string `json:"other" doc:"The Subnet that goes, as a name or as namespace/name."`
	Edit
}

// Import says how to read a table of hosts, addresses or Subnets.
type Import struct {
	// Namespace is that of the rows which name none.
	Namespace string
	// Map says what headings stand for, each as HEADING=COLUMN.
	Map []string
	Edit
}

// ImportColumns says how an import would read a file's headings.
type ImportColumns struct {
	Columns []ImportColumn `json:"columns"`
	Choices []string       `json:"choices" doc:"What a heading can be mapped to, besides label:KEY and value:KEY."`
}

// ImportColumn is one heading of a file.
type ImportColumn struct {
	Heading string `json:"heading"`
	Column  string `json:"column" doc:"What it is read as. Empty if it is not read."`
	Example string `json:"example"`
	// HoldsAddresses is set for one that is not read, and that stops the import until it is mapped or ignored.
	HoldsAddresses bool `json:"holdsAddresses"`
}

// ExportFormats lists the formats of a HostExport.
var ExportFormats = []string{"csv", "yaml", "json", "ansible", "zone", "reverse-zone", "dnsmasq", "kea", "kea6"}

// HostExport says how to write hosts out.
type HostExport struct {
	Format string
	// Domain and NameServer are for the DNS zones.
	Domain, NameServer string
	// Network, if set, leaves out the addresses that are not in it.
	Network string
}
