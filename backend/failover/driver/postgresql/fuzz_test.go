package postgresql

import (
	"slices"
	"testing"

	"holdfast/backend/failover/driver"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func FuzzHistories(f *testing.F) {
	f.Add("", uint64(1), "1\t0/30\tno recovery target specified\n", uint64(2), uint64(0x31))
	f.Add("1\t0/40\tx\n", uint64(2), "1\t0/30\tx\n\n2\t1/50\tx\n", uint64(3), uint64(0x35))
	f.Add("# a comment\n1\t0/30\n", uint64(2), "1\t0/30\n", uint64(2), uint64(1)<<40)
	f.Fuzz(func(t *testing.T, ownFile string, ownTimeline uint64, theirFile string, theirTimeline, place uint64) {
		at := position(place)
		require.Equal(t, at, positionOf(at.String()))
		own, theirs := historyOf(ownFile, ownTimeline), historyOf(theirFile, theirTimeline)
		require.Equal(t, stretch{ownTimeline, own[len(own)-1].begin, endless}, own[len(own)-1])
		require.Empty(t, apart(own, own))
		// writer gives the timelines that lead to a place.
		writer := func(history []stretch) (line []uint64) {
			for _, s := range history {
				if s.begin <= at {
					line = append(line, s.timeline)
				}
			}
			return line
		}
		backwards := func(s stretch) bool { return s.begin >= s.end }
		if at == endless || slices.ContainsFunc(slices.Concat(own, theirs), backwards) {
			return // PostgreSQL writes no such history
		}
		saved := slices.ContainsFunc(apart(own, theirs), func(s stretch) bool { return s.begin <= at && at < s.end })
		require.True(t, saved || slices.Equal(writer(own), writer(theirs)),
			"what was written at %s would be lost unsaved", at)
	})
}

func FuzzStandbys(f *testing.F) {
	for _, setting := range []string{
		"west", `"west-1"`, "FIRST 1 (east, west)",
		"ANY 1 (west, north)", "2 (west, north)", "*", "any 2 (west, *)",
	} {
		f.Add(setting)
	}
	f.Fuzz(func(t *testing.T, setting string) {
		parsed := ParseStandbys(setting)
		if len(parsed.Names) == 0 {
			return
		}
		require.Equal(t, parsed, ParseStandbys(parsed.String()))
		// With one more to choose from, none of them is sure to hold a write.
		if parsed.Count <= len(parsed.Names) && !parsed.Lists("spare") {
			all, _ := parsed.With("spare").promise(true)
			require.Empty(t, all)
		}
	})
}

func FuzzConninfoValue(f *testing.F) {
	for _, text := range []string{"holdfast", `o'clock`, `back\slash\`, "x' host='elsewhere"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, user string) {
		if driver.Username.Problem(user) != nil {
			return
		}
		config, err := pgconn.ParseConfig("host=own sslmode=disable password=none user=" + conninfoValue(user))
		require.NoError(t, err)
		require.Equal(t, []string{"own", user}, []string{config.Host, config.User})
	})
}
