package haproxy

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzStatistics(f *testing.F) {
	const header = "# pxname,svname,scur,status,uweight,\n"
	for _, rows := range []string{
		"db,east,3,UP,1,\ndb,west,0,MAINT,0,", "db,east,0,UP,1,\ndb,west,2,MAINT,1,",
		"db,east,,MAINT,1,", "web,east,0,UP,1,", "db,east;help,0,UP,1,", "db,ea",
	} {
		f.Add(header + rows)
	}
	f.Add("No such proxy.")
	f.Fuzz(func(t *testing.T, said string) {
		all, ok := serversIn(said, "db")
		if !ok {
			require.Empty(t, all)
			return
		}
		rows, _ := csv.NewReader(strings.NewReader(strings.TrimPrefix(said, "# "))).ReadAll()
		for i := range all {
			all[i].inMaintenance = all[i].status == "MAINT"
		}
		site := pointing(all, nil).Site
		for i, s := range all {
			require.Equal(t, "db", s.backend)
			require.NotContains(t, s.String(), ";", "it would begin another command")
			require.Len(t, strings.Fields(s.String()), 1)
			require.Regexp(t, `^\d+$`, rows[i+1][slices.Index(rows[0], "scur")], "a count that cannot be read is not none")
			inUse := !s.inMaintenance && (s.weight > 0 || s.sessions > 0)
			require.False(t, site != "" && s.name != site && inUse, "%s is in use beside %s", s, site)
		}
	})
}
