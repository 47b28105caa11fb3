package manifest

import (
	"flag"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"holdfast/backend/base/secret"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	m.Run()
}

func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"null", "~", "no", "1.10", "\n", " ", "\t", "#", ": ", "- ", "'", `"`, "<<", "---", "!", "*", "é", "\r", "\u2028",
		"a",
	})
	rapid.Check(t, func(t *rapid.T) {
		written := pump{Kind: "Pump"}
		for range 20 {
			text := ""
			for _, piece := range rapid.SliceOfN(pieces, 1, 4).Draw(t, "pieces") {
				text += piece
			}
			written.Spec.Ranges = append(written.Spec.Ranges, text)
		}
		written.Metadata.Labels = map[string]string{written.Spec.Ranges[0]: written.Spec.Ranges[1]}
		text, err := YAML(written)
		require.NoError(t, err)
		read, problems := readPumps(text)
		require.Empty(t, problems)
		require.Equal(t, []pump{written}, read)
	})
}

func TestADiffShowsThatASecretChangedAndNeitherValue(t *testing.T) {
	var before, after pump
	before.Spec.Password = secret.New("hunter2")
	after.Spec.Password = secret.New("hunter3")
	diff, err := Diff(&before, &after)
	require.NoError(t, err)
	assert.Contains(t, diff, "-  password: '***'\n+  password: '***' # changed\n")
	assert.False(t, Equal(&before, &after))

	after.Spec.Password = secret.New("hunter2")
	assert.True(t, Equal(&before, &after))
}

func TestTheDiffOfANewTextIsTheOneThatASearchFinds(t *testing.T) {
	for _, text := range []string{"", "a", "a\n", "\n", "a\n\nb", "a\na\nb\n"} {
		assert.Equal(t, udiff.Unified("before", "after", "", text), DiffText("", text), "%q", text)
	}
}
