package fenceagent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMetadata(f *testing.F) {
	f.Add(`<resource-agent name="fence_strip">
		<parameters><parameter name="ip"><content default="1"/></parameter></parameters>
		<actions><action name="off"/><action name="status"/></actions></resource-agent>`, "ip")
	f.Add(`<resource-agent><actions><action name="off"/><action name="status"/></actions>`, "ip")
	f.Add(`<resource-agent><actions><action name="status"/></actions></resource-agent>`, "plug")
	f.Fuzz(func(t *testing.T, text, parameter string) {
		about, ok := metadataIn(text)
		if !ok || strings.Contains(text, "&#") { // a character reference hides a name from this test
			return
		}
		require.Regexp(t, `["']off["']`, text)
		require.Regexp(t, `["']status["']`, text)
		if isParameter(parameter) == nil && about.knows(map[string]string{parameter: ""}) == nil {
			require.Contains(t, plain(text), plain(parameter))
		}
		before, _, _ := strings.Cut(text, "status")
		_, ok = metadataIn(before)
		require.False(t, ok, "it is cut off before it names status")
	})
}

func FuzzInput(f *testing.F) {
	f.Add("ip", "192.0.2.7", "secret", "3")
	f.Add("ip", "x", "y\raction=reboot", "")
	f.Add("action", "reboot", "", "")
	f.Add("ip", "a=b", "", "1\nplug=2")
	f.Fuzz(func(t *testing.T, name, value, password, plug string) {
		if checkParameter(name, value) != nil {
			return
		}
		input, err := agent{parameters: map[string]string{name: value, "password": password}}.input("status", plug)
		if err != nil {
			return
		}
		// An agent reads lines as Python does, and the last of a name wins.
		read := map[string]string{"plug": ""}
		for line := range strings.FieldsFuncSeq(input, func(r rune) bool { return r == '\n' || r == '\r' }) {
			key, text, _ := strings.Cut(line, "=")
			read[key] = text
		}
		require.Len(t, read, 4)
		got := []string{read["action"], read["plug"], read[name], read["password"]}
		require.Equal(t, []string{"status", plug, value, password}, got)
	})
}
