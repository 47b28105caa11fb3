package secret

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type login struct {
	User     string `json:"user"`
	Password Value  `json:"password,omitzero"`
}

type settings struct {
	Admin  *login  `json:"admin"`
	Others []login `json:"others"`
}

func TestASecretIsMaskedHoweverItIsPrinted(t *testing.T) {
	value := login{"ada", New("hunter2")}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&out, verb, value)
		fmt.Fprintf(&out, verb, struct{ hidden login }{value})
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "login", value)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "login", value)
	assert.NotContains(t, out.String(), "hunter2")

	encoded, err := json.Marshal([]login{value, {User: "none"}})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"user": "ada", "password": "***"}, {"user": "none"}]`, string(encoded))
}

func TestMasksAreFilledByPath(t *testing.T) {
	stored := Collect(&settings{Admin: &login{Password: New("one")}, Others: []login{{}, {Password: New("two")}}})
	assert.Equal(t, map[string]string{"admin.password": "one", "others[1].password": "two"}, stored)

	edited := &settings{
		Admin:  &login{Password: New("changed")},
		Others: []login{{Password: New(Mask)}, {Password: New(Mask)}},
	}
	assert.Equal(t, []string{"others[0].password"}, Unmask(edited, stored))
	assert.Equal(t, "changed", edited.Admin.Password.Reveal())
	assert.Equal(t, "two", edited.Others[1].Password.Reveal())
}

func TestANewDataKeyLeavesOldSecretsReadableAndDigestsTheSame(t *testing.T) {
	clusterKey := NewKey()
	var keys []WrappedKey
	for _, purpose := range []Purpose{ForDigests, ForData, ForData} {
		key, err := NewWrappedKey(clusterKey, purpose)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	before, err := NewKeyring(clusterKey, keys[:2])
	require.NoError(t, err)
	after, err := NewKeyring(clusterKey, keys)
	require.NoError(t, err)

	plain, err := after.Open("row", before.Seal("row", []byte("hunter2")))
	require.NoError(t, err)
	assert.Equal(t, "hunter2", string(plain))
	sealed := after.Seal("row", plain)
	assert.True(t, strings.HasPrefix(sealed, keys[2].ID+":"))
	_, err = before.Open("row", sealed)
	require.ErrorContains(t, err, "need key "+keys[2].ID)

	assert.Equal(t, before.Digest("label", plain), after.Digest("label", plain))
	assert.NotEqual(t, after.Digest("label", plain), after.Digest("other", plain))
}

func TestWriteFileLeavesOneFileForItsOwnerAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o644))
	require.NoError(t, WriteFile(path, []byte("new")))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}
