package postgresql

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestWhichStandbysHoldAnAcknowledgedWrite(t *testing.T) {
	for setting, want := range map[string]string{
		"west": "[west] <nil>", `"west-1"`: "[west-1] <nil>", "east, west": "[west] <nil>",
		"FIRST 1 (EAST, west)": "[west] <nil>", "2 (west, north)": "[west north] <nil>",
		`"a, ""b"""`: `[a, "b"] <nil>`, "west, WEST": "[west] <nil>",
		"west, north": "[] &{1 [west north]}", "ANY 1 (west, north)": "[] &{1 [west north]}",
		"*": "[] &{1 [*]}", "any 2 (west, *)": "[] &{2 [*]}",
	} {
		all, some := ParseStandbys(setting).Without("east").promise(true)
		assert.Equal(t, want, fmt.Sprint(all, some), setting)
	}
	all, some := ParseStandbys("west").promise(false)
	assert.Equal(t, "[] &{1 [*]}", fmt.Sprint(all, some), "a write that is not flushed is safe nowhere")
}

func TestARecordMakesRoomForTheHeadersOfThePagesThatItCrosses(t *testing.T) {
	const page, segment = 0x2000, 0x1000000
	assert.Equal(t, position(0x128), endOf(0x100, 34, page, segment))
	assert.Equal(t, position(page), endOf(page-40, 40, page, segment))
	assert.Equal(t, position(page+24+8), endOf(page-40, 41, page, segment))
	assert.Equal(t, position(segment+40+8), endOf(segment-40, 46, page, segment))
	assert.Equal(t, position(2*page+24+24), endOf(page-40, 40+page, page, segment))
}

func TestTheVerifierIsThatOfRFC7677(t *testing.T) {
	salt, err := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	require.NoError(t, err)
	verifier, err := scramVerifier("pencil", salt)
	require.NoError(t, err)
	assert.Equal(t, "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$"+
		"WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=", verifier)
}

func TestHoldfastsRulesComeFirstAndOnlyOnce(t *testing.T) {
	const theirs = "local all all peer\n"
	once := withRules(theirs, []string{"a"})
	assert.Equal(t, rulesBegin+"a\n"+rulesEnd+theirs, once)
	assert.Equal(t, rulesBegin+"a\nb\n"+rulesEnd+theirs, withRules(once, []string{"a", "b"}))
}
