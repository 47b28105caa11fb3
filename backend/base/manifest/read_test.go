package manifest

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

type pump struct {
	Kind     string   `json:"kind"`
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Version  string       `json:"version,omitempty"`
		Port     int          `json:"port,omitempty"`
		Enabled  bool         `json:"enabled,omitempty"`
		Ranges   []string     `json:"includeRanges,omitempty"`
		Password secret.Value `json:"password,omitzero"`
	} `json:"spec"`
}

func (pump) IgnoredKeys() []string { return []string{"status"} }

func (pump) RefusedKeys() map[string]string {
	return map[string]string{"legacy*": "this is gone; remove it"}
}

func readPumps(text string) (pumps []pump, problems []string) {
	documents, found := Read(File{Name: "f.yaml", Content: []byte(text)})
	for _, document := range documents {
		var p pump
		document.Decode(&p)
		pumps = append(pumps, p)
		found = append(found, document.Problems...)
	}
	for _, problem := range found {
		problems = append(problems, problem.String())
	}
	return pumps, problems
}

func inUTF16(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = binary.LittleEndian.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEveryOrdinaryFormReadsTheSame(t *testing.T) {
	const (
		plain = "kind: Pump\nmetadata:\n  name: a\nspec:\n  port: 80\n---\nkind: Pump\nmetadata:\n  name: b\nspec:\n" +
			"  port: 80\n"
		first  = `{"kind": "Pump", "metadata": {"name": "a"}, "spec": {"port": 80}}`
		second = `{"kind": "Pump", "metadata": {"name": "\u0062"}, "spec": {"port": 80}}`
	)
	want, problems := readPumps(plain)
	require.Empty(t, problems)
	require.Len(t, want, 2)
	for name, text := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          inUTF16(plain),
		"JSON in UTF-16":  inUTF16(first + second),
		"empty documents": "---\n# nothing\n---\n" + plain + "---\n",
		"JSON array":      "[" + first + ",\n\t" + second + "]",
		"JSON items":      `{"items": [` + first + "," + second + "]}",
		"JSON lines":      first + "\n" + second + "\n",
		"anchors in List": "kind: List\nitems:\n- &a {kind: Pump, metadata: {name: a}, spec: {port: 80}}\n" +
			"- {<<: *a, metadata: {name: b}}\n",
		"server's fields": strings.ReplaceAll(plain, "spec:", "  uid: 1\n  managedFields: [{}]\nstatus: {x: 1}\nspec:"),
	} {
		got, problems := readPumps(text)
		assert.Empty(t, problems, name)
		assert.Equal(t, want, got, name)
	}
}

func TestAStringStaysAsTypedAndANumberIsDecimal(t *testing.T) {
	for _, typed := range []string{"1.10", "010", "no", "1e3", "0x1F", "2026-01-02", "12:34:56", "True"} {
		pumps, problems := readPumps("kind: Pump\nspec:\n  port: 010\n  version: " + typed)
		require.Empty(t, problems)
		assert.Equal(t, typed, pumps[0].Spec.Version)
		assert.Equal(t, 10, pumps[0].Spec.Port)
	}
}

func TestAllProblemsComeAtOnceWithPlaceAndRemedy(t *testing.T) {
	_, problems := readPumps(`kind: Pump
metadata: {name: lcm}
legacyMode: 1
spec:
  includeRange: [a]
  port: 80.5
  enabled: maybe
  enabled: true
  version: [1]
---
just: text
`)
	assert.Equal(t, []string{
		"f.yaml:11: cannot tell what this document is; give it a kind, or one of the keys controllers and availability_plans",
		"f.yaml:3: Pump default/lcm: legacyMode: this is gone; remove it",
		"f.yaml:5: Pump default/lcm: spec.includeRange: unknown key; did you mean includeRanges?",
		"f.yaml:6: Pump default/lcm: spec.port: must be a whole number, in digits alone and of a sensible size",
		"f.yaml:7: Pump default/lcm: spec.enabled: must be true or false",
		"f.yaml:8: Pump default/lcm: spec.enabled: this key is on line 7 already; keep one, or start a new document with ---",
		"f.yaml:9: Pump default/lcm: spec.version: expected a single value, found a list; " +
			"give one, and if it is text, put quotes around it",
	}, problems)
}

func TestAMistypedSecretIsNeverRepeated(t *testing.T) {
	for _, spec := range []string{
		"{password:hunter2}", "{password: a,hunter2}", "{password: *hunter2}", "{password: !hunter2 }",
		"{password: [hunter2]}", "{password: {hunter2}}", "{port: hunter2}", `{password: "hunter2}`, "password hunter2",
	} {
		_, problems := readPumps("kind: Pump\nspec: " + spec)
		assert.NotEmpty(t, problems, spec)
		assert.NotContains(t, strings.Join(problems, "\n"), "hunter2")
	}
}

func TestWhatIsNotAManifestGetsItsCause(t *testing.T) {
	bomb := "kind: Pump\na0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, cause := range map[string]string{
		"kind: Pump\nspec:\n\tport: 1":      "f.yaml:3: not valid YAML: the line is indented with a tab",
		"kind: \xff\x00":                    "save it as UTF-8",
		"```yaml\nkind: Pump\n```":          "f.yaml:1: not valid YAML: the line is a Markdown code fence",
		"kind:\u00a0Pump\nspec: {}":         "f.yaml:1: not valid YAML: the line holds a no-break space",
		"// a pump\n{\n\"kind\": \"Pump\"}": "has such comments",
		"hello":                             "this is not a manifest",
		"&a {kind: Pump, spec: *a}":         "refer to themselves",
		bomb:                                "expand to far more",
		strings.Repeat("[", 100_000):        "nested more than 100 deep",
	} {
		_, problems := readPumps(text)
		assert.Contains(t, strings.Join(problems, "\n"), cause)
	}
}

func TestTheNearestWordIsALikelySlipOrNone(t *testing.T) {
	kinds := []string{"Registry", "IpamHost", "ControlPlane"}
	for word, nearest := range map[string]string{
		"ipam_host":        "IpamHost",
		"ControlPlane.":    "ControlPlane",
		"ＣｏｎｔｒｏｌＰｌａｎｅ":     "ControlPlane",
		"ПанельУправления": "",
		"Pump":             "",
	} {
		assert.Equal(t, nearest, Nearest(word, kinds), word)
	}
}
