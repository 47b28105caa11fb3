package credential

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzRef(f *testing.F) {
	for _, text := range []string{
		"local:bmc", "vault:kv/site/bmc#password", "file:/run/secrets/pdu", "file:../shadow", "local:a#b#", "hunter2",
		"local:a b", "local:#key",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := ParseRef(text)
		if err != nil {
			require.Regexp(t, `^must (name a secret as provider:path or provider:path#key, where the provider is local, `+
				`file or vault|have no \.\. in its path)$`, err.Error())
			return
		}
		require.Equal(t, text, ref.String())
		require.Contains(t, []string{Local, File, Vault}, ref.Provider)
		require.True(t, filepath.IsLocal("./"+ref.Path))
	})
}

func FuzzKeys(f *testing.F) {
	for _, text := range []string{
		"hunter2\n",
		`{"username": "on-call", "port": 623}`,
		"\ufeff{}",
		`{"password": null}`,
		`"quoted"`,
		"two\nlines\r\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.NotEmpty(t, keysIn(text))
		if bare := strings.TrimPrefix(text, "\ufeff"); !strings.HasPrefix(strings.TrimSpace(bare), "{") {
			require.Equal(t, keys{"": bare}, keysIn(text+"\r\n"), "one value stays as it was typed")
		}
		if object, _ := json.Marshal(keys{"password": text}); utf8.ValidString(text) {
			require.Equal(t, keys{"password": text}, keysIn(string(object)))
		}
	})
}
