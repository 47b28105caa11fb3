package netplan

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMaskHidesASecretHoweverItIsWrittenAndUnmaskPutsItBack(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n  password: hunter2, } 2 # note\n  mtu: 1":       "a:\n  password: \"***\" # note\n  mtu: 1",
		"auth: {password: hunter2, identity: {{nic 0}}}":      `auth: {password: "***", identity: {{nic 0}}}`,
		"{{nic 0}}:\n  pin: 'hunter''2'\n":                    "{{nic 0}}:\n  pin: \"***\"\n",
		`{"client-key-password":"hunter\"2","client-key": a}`: `{"client-key-password":"***","client-key": a}`,
		"- psk: >-\n    hunter\n\n    2\n  mtu: 1":            "- psk: \"***\"\n  mtu: 1",
		"key:\n  # note\n  hunter2\nmtu: 1":                   "key:\n  # note\n  \"***\"\nmtu: 1",
		"keys: hunter2\n":                                     "keys: \"***\"\n",
		"keys:\n  public: a\n  private: &k hunter2\n":         "keys:\n  public: a\n  private: &k \"***\"\n",
		"keys: {shared: hunter2}":                             `keys: {shared: "***"}`,
		"# password: hunter2\nmtu: 1":                         "# password: \"***\"\nmtu: 1",
		"wifi-security.wep-key0: hunter2":                     `wifi-security.wep-key0: "***"`,
		"{{$p := \"hunter2\"}}\npassword: {{$p}}":             "{{$p := \"***\"}}\npassword: {{$p}}",
		`password: {{if true}}hunter2{{else}}x{{end}}`:        `password: "***"`,
	} {
		assert.Equal(t, want, Mask(text))
		assert.Equal(t, want, Mask(want))
		restored, err := Unmask("version: 2\n"+want, text)
		require.NoError(t, err, text)
		assert.Equal(t, "version: 2\n"+text, restored)
	}
}

func TestMaskLeavesWhatIsNoSecret(t *testing.T) {
	for _, text := range []string{
		"bridges:\n  private:\n    addresses: [{{ip \"private:shared\"}}]\n  shared: {}\n",
		"auth: {key-management: psk}", `password: {{secret "netplan/a"}}`, `password: "{{secret "netplan/a"}}"`,
		"vlans:\n  private:\n    {{if true}}\n    id: 5\n    {{end}}",
	} {
		assert.Equal(t, text, Mask(text))
	}
}

func TestAStoredSecretGoesOnlyWhereItIsHidden(t *testing.T) {
	const wireguard = "tunnels: {wg0: {mode: wireguard, key: %s, peers: [{allowed-ips: [10.0.0.0/8], " +
		"keys: {public: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=}}]}}"
	for text, want := range map[string]string{
		`ethernets: {eno1: {auth: {identity: {{secret "a"}}}}}`:   "must be the whole value of a password or a key",
		`ethernets: {eno1: {auth: {password: x{{secret "a"}}}}}`:  "must be the whole value of a password or a key",
		`ethernets: {eno1: {auth: {password: secret(a@1)}}}`:      "call the function secret",
		`ethernets: {eno1: {auth: {password: {{value "word"}}}}}`: "which every viewer can read",
		`ethernets: {eno1: {auth: {password: "***"}}}`:            "only stands for a secret",
		fmt.Sprintf(wireguard, `{{secret "a"}}`):                  "its private key must be a WireGuard key",
	} {
		_, err := render(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
