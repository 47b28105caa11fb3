package driver_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/aws"
	"holdfast/backend/failover/driver/controlplane"
	"holdfast/backend/failover/driver/dns"
	"holdfast/backend/failover/driver/docker"
	"holdfast/backend/failover/driver/external"
	"holdfast/backend/failover/driver/fenceagent"
	"holdfast/backend/failover/driver/haproxy"
	"holdfast/backend/failover/driver/ipmi"
	"holdfast/backend/failover/driver/libvirt"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/backend/failover/driver/ocf"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/driver/redfish"
	"holdfast/backend/failover/driver/vip"
)

var types = []driver.Type{
	controlplane.Type(nil), dns.Type, docker.Type, external.Type, fenceagent.Type, haproxy.Type,
	ipmi.Type, nftables.Type(nil), postgresql.Type, redfish.Type, vip.Type(nil),
	aws.Type, libvirt.Type, ocf.Type(ocf.Config{}),
	{Name: "plain"},
}

// locate reads a type and its settings. The keys cap, on and params are the binding's, and the rest the connection's.
func locate(t *testing.T, text string) []driver.Location {
	words := strings.Fields(text)
	connection := map[string]string{}
	var binding driver.Call
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		switch key {
		case "cap":
			binding.Capability = value
		case "on":
			binding.Resource = value
		case "params":
			require.NoError(t, json.Unmarshal([]byte(value), &binding.Params))
		default:
			connection[key] = value
		}
	}
	at := slices.IndexFunc(types, func(known driver.Type) bool { return known.Name == words[0] })
	return types[at].Locations(connection, binding)
}

func overlap(t *testing.T, a, b string) bool {
	return slices.ContainsFunc(locate(t, a), func(l driver.Location) bool {
		return slices.ContainsFunc(locate(t, b), l.Overlaps)
	})
}

func TestOneThingIsRecognisedHoweverItIsSpelt(t *testing.T) {
	for _, pair := range [][2]string{
		{"external url=https://lab.test/x cap=role on=a", "external url=http://LAB.test.:80//x/ cap=power on=A"},
		{"external url=http://127.0.0.1:9 cap=power on=7", "external url=http://localhost:09 cap=power on=007"},
		{"external url=http://lab.test cap=role on=a", `external url=http://lab.test cap=role params={"host":"a"}`},
		{"ipmi address=[2001:db8::7]:623", "redfish url=https://[2001:DB8:0::7]/redfish/v1/ on=System.1"},
		{"ipmi address=192.0.2.7", "fence-agent agent=fence_ipmilan ipaddr=192.0.2.7 lanplus=1"},
		{"fence-agent agent=fence_apc ip=pdu on=1", "fence-agent agent=fence_apc_snmp ip=pdu ipport=161 on=01"},
		{"fence-agent agent=fence_apc ip=pdu on=1", "fence-agent agent=fence_apc ip=pdu on=db-east"},
		{"fence-agent agent=fence_dummy status_file=a", "fence-agent agent=fence_dummy status_file=a delay=1"},
		{"docker url=unix:///var/run/docker.sock node=n on=db", "docker url=unix:///run//docker.sock node=n on=db"},
		{"haproxy address=lb:9999 on=db/east", "haproxy address=LB:9999 on=db"},
		{"postgresql host=/run/postgresql node=n", "postgresql host=db.test port=5432 node=n data_dir=/srv/db"},
		{"postgresql host=db.test", "postgresql host=DB.test. port=5432 node=n data_dir=/srv/db"},
		{"postgresql host=a port=1 node=n data_dir=/srv/db", "postgresql host=b port=2 node=n data_dir=/srv/./db/"},
		{"nftables node=n cap=fence on=10.0.0.1", `nftables node=n cap=fence on=::1,10.0.0.0/8 params={"ports":1}`},
		{"nftables node=n cap=dead-man on=5432", "nftables node=n cap=dead-man on=05432"},
		{"dns address=ns1 on=db.example.com", "dns address=ns2 on=DB.example.com."},
		{"vip nodes=a,b on=2001:db8::1", "vip nodes=b,a on=2001:DB8:0::1"},
		{"controlplane node=n cap=role", "controlplane node=n cap=stop"},
		{"libvirt uri=qemu+ssh://KVM/system on=db", "libvirt uri=qemu://kvm:16514/system cap=network on=db"},
		{"libvirt uri=qemu+ssh://kvm/system on=db", "fence-agent agent=fence_virsh ip=kvm on=db"},
		{"aws region=eu-west-1 cap=power on=i-1", "fence-agent agent=fence_aws on=i-1"},
		{"aws cap=record on=db.example.com", "dns address=ns2 on=DB.example.com."},
		{"ocf node=n agent=heartbeat:nginx", "ocf node=n agent=ocf::heartbeat:nginx port=80"},
		{"plain at=x on=a", "plain at=x on=A"},
	} {
		assert.True(t, overlap(t, pair[0], pair[1]), pair)
		assert.True(t, overlap(t, pair[1], pair[0]), pair)
	}
}

func TestNeighboursAreNotTakenForOneThing(t *testing.T) {
	for _, pair := range [][2]string{
		{"external url=http://lab.test cap=role on=a", "external url=http://lab.test cap=role on=web.a"},
		{"external url=http://lab.test cap=role on=a", "external url=http://lab.test cap=proxy"},
		{"external url=http://lab.test:1 cap=role on=a", "external url=http://lab.test:2 cap=role on=a"},
		{"ipmi address=192.0.2.7", "ipmi address=192.0.2.8"},
		{"ipmi address=192.0.2.7", "docker url=https://192.0.2.7 on=db"},
		{"redfish url=https://rack on=blade-1", "redfish url=https://rack on=blade-2"},
		{"fence-agent agent=fence_apc ip=pdu on=1", "fence-agent agent=fence_apc ip=pdu on=11"},
		{"fence-agent agent=fence_apc ip=pdu on=1", "fence-agent agent=fence_apc ip=other on=1"},
		{"fence-agent agent=fence_dummy status_file=a", "fence-agent agent=fence_dummy status_file=b"},
		{"docker url=unix:///run/docker.sock node=a on=db", "docker url=unix:///run/docker.sock node=b on=db"},
		{"haproxy address=lb:9999 on=db/east", "haproxy address=lb:9999 on=db/west"},
		{"postgresql host=/run node=a data_dir=/srv/db", "postgresql host=/run node=b data_dir=/srv/db"},
		{"postgresql host=/run node=a data_dir=/srv/db", "postgresql host=/run port=5433 node=a data_dir=/srv/web"},
		{`nftables node=n cap=fence on=::1 params={"ports":1}`, `nftables node=n cap=fence on=::1 params={"ports":2}`},
		{"nftables node=a cap=dead-man on=5432", "nftables node=b cap=dead-man on=5432"},
		{"controlplane node=a", "controlplane node=b"},
		{"libvirt uri=qemu:///system node=a on=db", "libvirt uri=qemu:///system node=b on=db"},
		{"aws cap=power on=i-1", "aws cap=power on=i-2"},
		{"ocf node=a agent=heartbeat:nginx", "ocf node=b agent=heartbeat:nginx"},
		{"plain at=x on=a", "plain at=y on=a"},
	} {
		assert.False(t, overlap(t, pair[0], pair[1]), pair)
		assert.False(t, overlap(t, pair[1], pair[0]), pair)
	}
}
