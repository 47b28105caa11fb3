package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"

	"github.com/stretchr/testify/require"
)

// FuzzVerifyExport splices text into an export. Whatever then passes with the true head holds only true records,
// up to that head.
func FuzzVerifyExport(f *testing.F) {
	var export, previous string
	for seq := uint64(1); seq <= 3; seq++ {
		body := fmt.Sprintf(`{"id":"%d","actor":"on-call","action":"fence"}`, seq)
		hash := store.ChainHash(previous, seq, body)
		export = export + fmt.Sprintf(`{"seq":%d,"previous":%q,"hash":%q,%s`+"\n", seq, previous, hash, body[1:])
		previous = hash
	}
	records := strings.Fields(export)
	second := len(records[0]) + 1
	f.Add(uint16(0), uint16(0), "\ufeff")
	f.Add(uint16(0), uint16(second), "")
	f.Add(uint16(second), uint16(len(records[1])+1), "")
	f.Add(uint16(second-4), uint16(1), "x")
	f.Add(uint16(second+len(`{"seq":2,"previous":"`)), uint16(1), "g")
	f.Fuzz(func(t *testing.T, at, cut uint16, spliced string) {
		text := export[:min(int(at), len(export))] + spliced + export[min(int(at)+int(cut), len(export)):]
		verdict, err := audit.VerifyExport(strings.NewReader(text), "3:"+previous)
		if err != nil {
			require.Regexp(t, `(?m)^[^{\n]*\{?\x00`, text, "only what begins as UTF-16 does is refused")
			return
		}
		require.Equal(t, verdict.Intact, verdict.Problem == "")
		require.True(t, verdict.Intact || text != export)
		if verdict.Intact {
			found := strings.Fields(strings.ReplaceAll(text, "\ufeff", " "))
			require.Len(t, found, verdict.Records)
			require.Equal(t, records[max(0, len(records)-len(found)):], found)
		}
	})
}
