package netplan

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// addTemplates seeds a target with a whole template, and with each of mistakes.txt.
func addTemplates(f *testing.F) {
	f.Add(testdata(f, "bonded.tmpl"))
	for _, section := range strings.Split(testdata(f, "mistakes.txt"), "\nrender\n")[1:] {
		text, _, _ := strings.Cut(section, "----")
		f.Add(text)
	}
}

// FuzzRender checks that a file is the same at each render, is its own canonical form, and says the same as YAML
// and as JSON.
func FuzzRender(f *testing.F) {
	addTemplates(f)
	f.Fuzz(func(t *testing.T, text string) {
		template, err := Parse(text)
		if err != nil {
			return
		}
		file, err := template.Render(fourNICs, site{})
		second, errSecond := template.Render(fourNICs, site{})
		require.Equal(t, file, second)
		require.Equal(t, err, errSecond)
		if err != nil {
			return
		}
		canonical := Reformat(file.Content)
		placed := Placements(file.Content)
		require.Equal(t, file.Content, canonical)
		require.Equal(t, file.Placed, placed)
		requireSameAsJSON(t, file.Content)
	})
}

func requireSameAsJSON(t *testing.T, content string) {
	direct, err := JSON(content)
	require.NoError(t, err)
	var parsed map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(CloudInit(content)), &parsed))
	throughYAML, err := json.Marshal(parsed)
	require.NoError(t, err)
	oneSpelling := strings.NewReplacer(`"to":"0.0.0.0/0"`, `"to":"default"`, `"to":"::/0"`, `"to":"default"`)
	require.JSONEq(t, oneSpelling.Replace(string(direct)), oneSpelling.Replace(string(throughYAML)))
}

// FuzzFound checks what is done with the files that an agent finds: they come back as they are, or as one that
// reads again unchanged.
func FuzzFound(f *testing.F) {
	f.Add(testdata(f, "bonded.yaml"), "network: {ethernets: {pxe: {mtu: 1400, addresses: [{10.9.0.1/24: {label: a}}]}}}")
	f.Add("# only a comment\n", "network:\n  renderer: networkd\n  vlans: {renderer: networkd, v: {id: 1, link: v}}\n")
	f.Add("network: {tunnels: {t: {mode: gre, key: 1}}}",
		"network: {tunnels: {t: {key: {input: 2}}}, bonds: {b: {interfaces: [b]}}}")
	f.Fuzz(func(t *testing.T, first, second string) {
		merged := Merge([]string{first, second})
		devices := Devices(merged)
		if merged != first+"---\n"+second {
			require.Equal(t, merged, Merge([]string{merged}))
			require.Equal(t, devices, Devices(Merge([]string{"", merged})))
			requireSameAsJSON(t, merged)
		}
	})
}

// FuzzMaskSecrets checks that a password is hidden, whatever stands before it on its line or around it in the file.
func FuzzMaskSecrets(f *testing.F) {
	f.Add("network:\n  wifis:\n", "    ", "\n  version: 2\n")
	f.Add("", "auth: {key-management: psk, ", "}")
	f.Add("", "  #", "")
	f.Add("", "auth: [", "]")
	f.Add("key: |\n", `- "wifi-security.`, "")
	f.Fuzz(func(t *testing.T, above, before, after string) {
		if strings.Contains(above+before+after, "hunter") {
			return
		}
		if before != "" && isLetterOrDigit(rune(before[len(before)-1])) {
			before += " " // or it would be part of the key
		}
		below := "\n" + strings.Repeat(" ", len(before)+2) + "hunter2"
		for _, secret := range []string{
			"password: hunter2", "wep-key0: hunter2", "psk: >" + below, "pin:\n# a comment" + below,
		} {
			masked := MaskSecrets(above + "\n" + before + secret + after)
			require.NotContains(t, masked, "hunter")
			require.Equal(t, masked, MaskSecrets(masked))
		}
	})
}

// FuzzOrderNICs checks that the NICs' order in a document plays no part, and that by default each is counted once.
func FuzzOrderNICs(f *testing.F) {
	f.Add("eno2 eno10 eno1 ens1f0 ib0", "", uint8(3))
	f.Add("e01 e1 e001 e1a 1 a", "e provision e0", uint8(0))
	f.Fuzz(func(t *testing.T, names, prefixes string, primary uint8) {
		var nics []NIC
		for i, name := range slices.Compact(slices.Sorted(strings.FieldsSeq(names))) {
			nics = append(nics, NIC{Name: name, Primary: i == int(primary)})
		}
		ordered, err := OrderNICs(nics, nil, strings.Fields(prefixes))
		require.NoError(t, err)
		slices.Reverse(nics)
		again, _ := OrderNICs(nics, nil, strings.Fields(prefixes))
		require.Equal(t, ordered, again)
		all, _ := OrderNICs(nics, nil, nil)
		require.ElementsMatch(t, nics, all)
	})
}

func isLetterOrDigit(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
