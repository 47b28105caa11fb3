package syntax

// This file lists the keys of netplan and what each takes; newer.go has those that came after 0.106.
// A key that is not listed is refused, never dropped. Some lists of values are stricter than
// netplan's, which passes them unread to networkd, which then ignores them.

// The sections of a file that define devices.
const (
	Ethernets = "ethernets"
	Wifis     = "wifis"
	Modems    = "modems"
	Dummies   = "dummy-devices"
	Veths     = "virtual-ethernets"
	NMDevices = "nm-devices"
	Bonds     = "bonds"
	Vlans     = "vlans"
	Tunnels   = "tunnels"
	Bridges   = "bridges"
	Vrfs      = "vrfs"
)

// Sections lists those in the order in which a file has them.
var Sections = []string{Ethernets, Wifis, Modems, Dummies, Veths, NMDevices, Bonds, Vlans, Tunnels, Bridges, Vrfs}

// NetworkManager is the renderer that is not the default.
const NetworkManager = "NetworkManager"

// The MTUs that a file may set.
const (
	minMTU     = 576
	MinIPv6MTU = 1280
	maxMTU     = 65536
)

var networkShape = &shape{
	first: append([]string{"version", "renderer", "openvswitch"}, Sections...),
	keys: keys{
		"version":     between(2, 2),
		"renderer":    renderer,
		"openvswitch": object(ovsCommon, ovsGlobal),
		Ethernets:     section(physicalKeys, ethernetKeys),
		Wifis:         section(physicalKeys, wifiKeys),
		Modems:        section(physicalKeys, modemKeys),
		Dummies:       section(),
		Veths:         section(vethKeys),
		NMDevices:     section(physicalKeys),
		Bonds:         section(bondKeys),
		Vlans:         section(vlanKeys),
		Tunnels:       section(tunnelKeys),
		Bridges:       section(bridgeKeys),
		Vrfs:          devices(object(commonKeys, newerKeys, vrfKeys)),
	},
}

var renderer = oneOf("networkd", NetworkManager)

func section(own ...keys) *shape { return devices(object(commonKeys, newerKeys, object(own...).keys)) }

func devices(device *shape) *shape {
	s := mapOf(id, device)
	s.keys = keys{"renderer": renderer}
	s.first = []string{"renderer"}
	return s
}

var commonKeys = keys{
	"accept-ra":               boolean,
	"activation-mode":         oneOf("manual", "off"),
	"addresses":               listOf(either(cidr, mapOf(cidr, addressOptions))),
	"critical":                boolean,
	"dhcp-identifier":         oneOf("duid", "mac"),
	"dhcp4":                   boolean,
	"dhcp4-overrides":         dhcpOverrides,
	"dhcp6":                   boolean,
	"dhcp6-overrides":         dhcpOverrides,
	"gateway4":                ip4,
	"gateway6":                ip6,
	"ignore-carrier":          boolean,
	"ipv6-address-generation": oneOf("eui64", "stable-privacy"),
	"ipv6-address-token":      ip6,
	"ipv6-mtu":                between(MinIPv6MTU, maxMTU),
	"ipv6-privacy":            boolean,
	"link-local":              listOf(oneOf("ipv4", "ipv6")),
	"macaddress":              anyOf(macPolicy, mac),
	"mtu":                     between(minMTU, maxMTU),
	"nameservers":             object(keys{"addresses": listOf(ip), "search": listOf(glob)}),
	"neigh-suppress":          boolean,
	"networkmanager":          networkManager,
	"openvswitch":             object(ovsCommon),
	"optional":                boolean,
	"optional-addresses":      listOf(oneOf("ipv4-ll", "ipv6-ra", "dhcp4", "dhcp6", "static")),
	"renderer":                renderer,
	"routes":                  routes,
	"routing-policy":          routingPolicy,
}

var addressOptions = object(keys{"label": freeText, "lifetime": anyOf(between(0, 0), oneOf("0", "forever"))})

var textMap = mapOf(freeText, freeText)

// NetworkManager writes an empty value for a group that has no keys.
var networkManager = object(keys{
	"device": freeText, "name": freeText, "stable-id": freeText, "uuid": freeText,
	"passthrough": mapOf(freeText, anyOf(oneOf(""), freeText)),
})

var dhcpOverrides = object(keys{
	"hostname":      freeText,
	"route-metric":  number,
	"send-hostname": boolean,
	"use-dns":       boolean,
	"use-domains":   anyOf(boolean, oneOf("true", "false", "route")),
	"use-hostname":  boolean,
	"use-mtu":       boolean,
	"use-ntp":       boolean,
	"use-routes":    boolean,
})

var routes = listOf(&shape{first: []string{"to", "via"}, keys: object(routeKeys, newerRouteKeys).keys})

var routeKeys = keys{
	"advertised-receive-window": number,
	"congestion-window":         number,
	"from":                      ipOrCIDR,
	"metric":                    number,
	"mtu":                       between(minMTU, maxMTU),
	"on-link":                   boolean,
	"scope":                     oneOf("global", "link", "host"),
	"table":                     number,
	"to":                        anyOf(oneOf("default"), ipOrCIDR),
	"type": oneOf("unicast", "anycast", "blackhole", "broadcast", "local", "multicast", "nat",
		"prohibit", "throw", "unreachable", "xresolve"),
	"via": ip,
}

var routingPolicy = listOf(object(keys{
	"from":            ipOrCIDR,
	"mark":            number,
	"priority":        number,
	"table":           number,
	"to":              ipOrCIDR,
	"type-of-service": between(0, 255),
}))

// physicalKeys are those of Ethernet and Wi-Fi cards and of modems.
var physicalKeys = keys{
	"emit-lldp":                    boolean,
	"generic-receive-offload":      boolean,
	"generic-segmentation-offload": boolean,
	"large-receive-offload":        boolean,
	"match":                        object(keys{"driver": either(glob, listOf(glob)), "macaddress": mac, "name": glob}),
	"receive-checksum-offload":     boolean,
	"set-name":                     ifName,
	"tcp-segmentation-offload":     boolean,
	"tcp6-segmentation-offload":    boolean,
	"transmit-checksum-offload":    boolean,
	"wakeonlan":                    boolean,
}

var ethernetKeys = keys{
	"auth":                           object(authKeys, keys{"key-management": oneOf("none", "eap", "802.1x")}),
	"delay-virtual-functions-rebind": boolean,
	"embedded-switch-mode":           oneOf("switchdev", "legacy"),
	"infiniband-mode":                oneOf("datagram", "connected"),
	"link":                           id,
	"virtual-function-count":         number,
}

var authKeys = keys{
	"anonymous-identity":  freeText,
	"ca-certificate":      freeText,
	"client-certificate":  freeText,
	"client-key":          freeText,
	"client-key-password": freeText,
	"identity":            freeText,
	"method":              anyOf(newerMethods, oneOf("tls", "peap", "ttls")),
	"password":            freeText,
	"phase2-auth":         freeText,
}

var bondKeys = keys{
	"interfaces":  listOf(id),
	"openvswitch": object(ovsCommon, keys{"lacp": oneOf("active", "passive", "off")}),
	"parameters": object(keys{
		"ad-select":             oneOf("stable", "bandwidth", "count"),
		"all-members-active":    boolean,
		"all-slaves-active":     boolean,
		"arp-all-targets":       oneOf("any", "all"),
		"arp-interval":          duration,
		"arp-ip-targets":        listOf(ip4),
		"arp-validate":          oneOf("none", "active", "backup", "all"),
		"down-delay":            duration,
		"fail-over-mac-policy":  oneOf("none", "active", "follow"),
		"gratuitious-arp":       between(0, 255), //nolint:misspell // netplan takes both spellings
		"gratuitous-arp":        between(0, 255),
		"lacp-rate":             oneOf("slow", "fast"),
		"learn-packet-interval": duration,
		"mii-monitor-interval":  duration,
		"min-links":             number,
		"mode": oneOf("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb",
			"balance-alb", "balance-tcp", "balance-slb"),
		"packets-per-member":      between(0, 65535),
		"packets-per-slave":       between(0, 65535),
		"primary":                 id,
		"primary-reselect-policy": oneOf("always", "better", "failure"),
		"resend-igmp":             between(0, 255),
		"transmit-hash-policy":    oneOf("layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4"),
		"up-delay":                duration,
	}),
}

var bridgeKeys = keys{
	"interfaces":  listOf(id),
	"openvswitch": object(ovsCommon, ovsBridge),
	"parameters": object(keys{
		"ageing-time":   duration,
		"aging-time":    duration,
		"forward-delay": duration,
		"hello-time":    duration,
		"max-age":       duration,
		"path-cost":     mapOf(id, number),
		"port-priority": mapOf(id, between(0, 63)),
		"priority":      between(0, 65535),
		"stp":           boolean,
	}),
}

var vlanKeys = keys{
	"id":       between(0, 4094),
	"link":     id,
	"renderer": oneOf("networkd", NetworkManager, "sriov"),
}

var vrfKeys = keys{
	"interfaces":     listOf(id),
	"renderer":       renderer,
	"routes":         routes,
	"routing-policy": routingPolicy,
	"table":          number,
}

var (
	tunnelKey    = anyOf(number, freeText)
	tunnelKeySet = either(tunnelKey,
		object(keys{"input": tunnelKey, "output": tunnelKey, "private": freeText}, newerTunnelKeys))
)

var tunnelKeys = keys{
	"ageing":          number,
	"aging":           number,
	"arp-proxy":       boolean,
	"checksums":       listOf(oneOf("udp", "zero-udp6-tx", "zero-udp6-rx", "remote-tx", "remote-rx")),
	"do-not-fragment": boolean,
	"extensions":      listOf(oneOf("group-policy", "generic-protocol")),
	"flow-label":      between(0, 1<<20-1),
	"id":              between(1, 1<<24-1),
	"key":             tunnelKeySet,
	"keys":            tunnelKeySet,
	"limit":           number,
	"link":            id,
	"local":           ip,
	"mac-learning":    boolean,
	"mark":            number,
	"mode": oneOf("gre", "gretap", "ipip", "isatap", "sit", "vti", "ip6gre", "ip6gretap", "ip6ip6", "ipip6",
		"vti6", "vxlan", "wireguard"),
	"notifications": listOf(oneOf("l2-miss", "l3-miss")),
	"peers": listOf(object(keys{
		"allowed-ips": listOf(cidr),
		"endpoint":    matching(hostPattern+":"+portPattern, "a host and a port, like vpn.example:51820"),
		"keepalive":   between(0, 65535),
		"keys":        object(keys{"public": matching(base64Key, "a WireGuard key in base64"), "shared": wireguardSecret}),
	})),
	"port":            between(0, 65535),
	"port-range":      listOf(between(0, 65535)),
	"remote":          ip,
	"short-circuit":   boolean,
	"ttl":             between(1, 255),
	"type-of-service": between(0, 255),
}

const (
	base64Key   = `[A-Za-z0-9+/]{43}=`
	hostPattern = `(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)`
	portPattern = `([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])`
)

var greKey = anyOf(number, ip4)

// CheckGREKey says why a text cannot be the key of a GRE or VTI tunnel, or returns nil.
func CheckGREKey(key string) error {
	_, _, err := greKey.scalar(key)
	return err
}

// CheckWireGuardSecret says why a text is neither a WireGuard key nor the path of one, or returns nil.
func CheckWireGuardSecret(key string) error {
	_, _, err := wireguardSecret.scalar(key)
	return err
}

// StoredSecret matches what stands in a rendered file for a stored secret.
const StoredSecret = `secret\([^()\s"]+\)`

// wireguardSecret also takes the mask, since an agent reports its host's files with that in them.
var wireguardSecret = matching(base64Key+`|/[!-~]+|\*\*\*|`+StoredSecret,
	"a WireGuard key in base64, or the full path of a key file")

var (
	ovsCommon    = keys{"external-ids": textMap, "other-config": textMap}
	ovsProtocols = listOf(oneOf("OpenFlow10", "OpenFlow11", "OpenFlow12", "OpenFlow13", "OpenFlow14", "OpenFlow15"))
	ovsGlobal    = keys{
		"ports":     listOf(listOf(id)),
		"protocols": ovsProtocols,
		"ssl":       object(keys{"ca-cert": freeText, "certificate": freeText, "private-key": freeText}),
	}
	ovsBridge = keys{
		"controller": object(keys{
			"addresses":       listOf(matching(`p?(tcp|ssl|unix):[!-~]*`, "a target like tcp:10.0.1.5:6653")),
			"connection-mode": oneOf("in-band", "out-of-band"),
		}),
		"fail-mode":      oneOf("standalone", "secure"),
		"mcast-snooping": boolean,
		"protocols":      ovsProtocols,
		"rstp":           boolean,
	}
)
