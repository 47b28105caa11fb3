package netplan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFunctionsForRacksAndBothFamilies(t *testing.T) {
	file, err := render(`ethernets: {eno1: {mtu: {{mtu_from_subnet "lcm"}}}}
vlans:
  {{label "rack"}}-{{value "role" "lcm"}}:
    id: {{vlan_from_subnet "lcm"}}
    link: eno1
    addresses: [{{ip "0:lcm"}}, {{ip "0:six"}}]
    routing-policy: [{from: {{address "0:lcm"}}, table: 5}, {from: {{address "0:six"}}, table: 5}]
    nameservers: {search: [{{value "domain"}}], addresses: {{nameservers_from_subnet "pxe" "lcm" "lcm"}}}`)
	require.NoError(t, err)
	text := strings.Join(strings.Fields(file.Content), " ")
	for _, want := range []string{
		"mtu: 9000", "r7-lcm:", "id: 10", "from: 10.0.1.11 ", `from: "fd00::b" `, "- example.org",
		`addresses: - 10.0.1.2 - "fd00::53" search:`,
	} {
		assert.Contains(t, text, want)
	}
	for call, want := range map[string]string{
		`label "row"`:            "the host has no label row",
		`value "sly"`:            "could be read as more than one piece of text",
		`vlan_from_subnet "pxe"`: "has no VLAN id",
		`mtu_from_subnet "pxe"`:  "has no MTU",
		`secret (label "rack")`:  "takes a name in quotes",
	} {
		_, err := render("ethernets: {eno1: {mtu: {{" + call + "}}}}")
		assert.ErrorContains(t, err, want)
	}
}

func TestAFunctionInACommentAsksForNothing(t *testing.T) {
	source := site{}
	template, err := Parse(`# {{ip "9:gone"}}
ethernets:
  eno1: # it's {{nic 7}}
    addresses:
      # - {{ip "1:lcm"}}
      {{- range 1}}
      - {{ip "0:lcm"}} # and not {{if true}}{{ip "2:lcm"}}{{end}}
      {{- end}}
    auth: {identity: "a # {{nic 0}}", anonymous-identity: b#{{nic 1}}}`)
	require.NoError(t, err)
	file, err := template.Render(fourNICs, source)
	require.NoError(t, err)
	assert.Equal(t, site{"lcm": {"0": addr("10.0.1.11")}}, source)
	assert.Contains(t, file.Content, `"a # eno1"`)
	assert.Contains(t, file.Content, `"b#eno2"`)
}

// The lab's netplan is too old for some of these, so mistakes.txt cannot have them.
func TestWhatNewerNetplansAcceptRenders(t *testing.T) {
	for _, text := range []string{
		"dummy-devices: {dm0: {addresses: [10.9.0.5/32]}}",
		"virtual-ethernets: {a: {peer: b}, b: {peer: a}}",
		"ethernets: {eno1: {macaddress: permanent, ra-overrides: {use-dns: false}}, eno2: {macaddress: permanent}}",
		"wifis: {wl0: {access-points: {office: {auth: {key-management: sae, password: x}}}}}",
		"{openvswitch: {ports: [[p0, p1]]}, bridges: {a: {interfaces: [p0]}, b: {interfaces: [p1]}}}",
	} {
		_, err := render(text)
		assert.NoError(t, err, text)
	}
}

func TestCloudInitSpellsTheDefaultRouteOut(t *testing.T) {
	file, err := render(`ethernets: {eno1: {addresses: [{{ip "0:lcm"}}], ` +
		`routes: [{to: default, via: 10.0.1.1}, {to: default, via: "fe80::1"}]}}`)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)to: 0.0.0.0/0\s+via: 10.0.1.1.*to: "::/0"`, CloudInit(file.Content))
}
