package text

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAByteOrderMarkChoosesTheEncodingAndIsLeftOut(t *testing.T) {
	for saved, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"café":                  "café",
		"\xef\xbb\xbfcafé":      "café",
		"\xff\xfec\x00\xe9\x00": "cé",
		"\xfe\xff\x00c\x00\xe9": "cé",
	} {
		assert.Equal(t, want, string(Decode([]byte(saved))))
		read, err := io.ReadAll(NewReader(strings.NewReader(saved)))
		require.NoError(t, err)
		assert.Equal(t, want, string(read))
		sheet, err := DecodeSheet([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, want, string(sheet))
	}
}

func TestUTF16WithoutAMarkIsNoText(t *testing.T) {
	assert.ErrorIs(t, Check([]byte("c\x00\xe9\x00")), ErrZeroBytes)
	assert.ErrorIs(t, Check([]byte("\x00c\x00\xe9")), ErrZeroBytes)
	assert.NoError(t, Check([]byte("\xff\xfec\x00\xe9\x00")))
	assert.NoError(t, Check([]byte("caf\xe9")))
}

func TestBytesThatAreNotTextAreLeftForTheParser(t *testing.T) {
	assert.Equal(t, "caf\xe9", string(Decode([]byte("caf\xe9"))))
}

func TestASheetsAccentsAreRightWhereverTheyAre(t *testing.T) {
	for _, rows := range []int{0, 1000} {
		above := strings.Repeat("web-1,eno1\n", rows)
		for _, saved := range []string{"café", "caf\xe9"} {
			decoded, err := DecodeSheet([]byte(above + saved))
			require.NoError(t, err)
			assert.Equal(t, above+"café", string(decoded))
		}
	}
	_, err := DecodeSheet([]byte("café\n" + strings.Repeat("web-1,eno1\n", 1000) + "caf\xe9\n"))
	assert.Error(t, err, "two encodings in one file")
}
