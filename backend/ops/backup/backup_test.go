package backup

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
	"holdfast/migrations"
)

var passphrase = secret.New("a long passphrase")

// packed returns a backup whose one file spans many of age's chunks.
func packed(t *testing.T, label Label, name string) []byte {
	var out bytes.Buffer
	path := filepath.Join(t.TempDir(), "noise")
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	require.NoError(t, os.WriteFile(path, noise, 0o600))
	require.NoError(t,
		pack(t.Context(), &out, passphrase, label, []Source{func(_ context.Context, take func(string, *os.File) error) error {
			file, err := os.Open(path)
			require.NoError(t, err)
			defer file.Close()
			return take(name, file)
		}}))
	return out.Bytes()
}

func TestABackupFromANewerVersionIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	for _, label := range []Label{
		{Layout: layout + 1, Version: "v9"}, {Layout: layout, Format: migrations.Format() + 1, Version: "v9"},
	} {
		dir := t.TempDir()
		_, err := Unpack(bytes.NewReader(packed(t, label, "state.db")), passphrase, dir)
		require.ErrorContains(t, err, "from Holdfast v9, which is newer")
		assert.NoFileExists(t, filepath.Join(dir, "state.db"))
	}
}

func TestDamageAnywhereIsNoticed(t *testing.T) {
	whole := packed(t, Label{Layout: layout}, "deep/state.db")
	flipped := bytes.Clone(whole)
	flipped[len(flipped)/2]++
	for name, content := range map[string][]byte{
		"flipped":      flipped,
		"halved":       whole[:len(whole)/2],
		"a byte short": whole[:len(whole)-1],
	} {
		_, err := Unpack(bytes.NewReader(content), passphrase, t.TempDir())
		assert.ErrorContains(t, err, "damaged or cut short", name)
	}
	_, err := Unpack(bytes.NewReader([]byte("kind: Subnet\n")), passphrase, t.TempDir())
	assert.ErrorContains(t, err, "not a Holdfast backup")
}

func TestNoMemberLandsOutsideTheFolder(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "data")
	require.NoError(t, os.Mkdir(dir, 0o700))
	_, err := Unpack(bytes.NewReader(packed(t, Label{Layout: layout}, "../outside")), passphrase, dir)
	require.Error(t, err)
	assert.NoFileExists(t, filepath.Join(parent, "outside"))
}
