package secret

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMasker(f *testing.F) {
	f.Add("hunter2", "hunter22", "the password ", " is wrong")
	f.Add("line one\n  line two", `"quoted\"`, "", "aab")
	f.Fuzz(func(t *testing.T, one, other, before, after string) {
		masked := NewMasker([]string{one, other}).Replace(before + one + after + other)
		for line := range strings.Lines(one + "\n" + other) {
			line = strings.TrimSpace(line)
			if !strings.Contains(line, "*") && !slices.Contains([]string{"", "{", "}"}, line) {
				require.NotContains(t, masked, line)
			}
		}
	})
}
