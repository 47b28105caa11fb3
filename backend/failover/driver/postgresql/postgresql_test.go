package postgresql

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatOneHistoryHoldsApartFromAnother(t *testing.T) {
	const toTwo, toTwoLater = "1\t0/30\tno recovery target specified\n", "1\t0/40\tno recovery target specified\n"
	for name, c := range map[string]struct {
		own, theirs []stretch
		want        []stretch
	}{
		"the same timeline":       {historyOf(toTwo, 2), historyOf(toTwo, 2), nil},
		"a former primary":        {historyOf("", 1), historyOf(toTwo, 2), []stretch{{1, 0x30, endless}}},
		"two failovers ago":       {historyOf("", 1), historyOf(toTwo+"\n2\t1/50\tx\n", 3), []stretch{{1, 0x30, endless}}},
		"promoted, and given up":  {historyOf(toTwo, 2), historyOf("", 1), []stretch{{2, 0x30, endless}}},
		"promoted from one point": {historyOf(toTwo, 2), historyOf(toTwo, 3), []stretch{{2, 0x30, endless}}},
		"promoted after the owner": {
			historyOf(toTwoLater, 2), historyOf(toTwo, 3), []stretch{{1, 0x30, 0x40}, {2, 0x40, endless}},
		},
	} {
		assert.Equal(t, c.want, apart(c.own, c.theirs), name)
	}
}

func TestOnlyAStandbyThatEveryWriteWaitsForIsSynchronous(t *testing.T) {
	for setting, want := range map[string][]string{
		"": nil, "*": nil, "west": {"west"}, `"west-1"`: {"west-1"}, "east, west": {"west"},
		"FIRST 1 (east, west)": {"west"},
		"west, north":          nil, "ANY 1 (west, north)": nil, "2 (west, north)": {"west", "north"},
		"any 2 (west, *)": nil, "east": nil,
	} {
		assert.Equal(t, want, requiredStandbys(setting, "east"), setting)
	}
}
