package syntax

// This file lists what netplan has gained since 0.106, as its parser in 1.1 has it. A host's agent asks the host's own
// netplan about each file, and does not apply one that this refuses.

var (
	newerKeys = keys{
		"hairpin":           boolean,
		"port-mac-learning": boolean,
		"ra-overrides": object(keys{
			"table":       number,
			"use-dns":     boolean,
			"use-domains": anyOf(boolean, oneOf("true", "false", "route")),
		}),
	}
	newerRouteKeys  = keys{"advertised-mss": number}
	newerTunnelKeys = keys{"private-key-flags": listOf(oneOf("agent-owned", "not-saved", "not-required"))}
	vethKeys        = keys{"peer": id}

	macPolicy          = oneOf("permanent", "random", "preserve", "stable", "stable-ssid")
	newerMethods       = oneOf("leap", "pwd")
	newerKeyManagement = oneOf("psk-sha256", "eap-sha256", "eap-suite-b-192", "sae")
)
