package audit_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/csv"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

var firstDay = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// book is a trail with a record for each of five days.
type book struct {
	*audit.Trail
	t     *testing.T
	ctx   context.Context
	file  string
	store *store.Store
}

func newBook(t *testing.T) book {
	node := clustertest.Start(t)
	logger := slog.New(slog.DiscardHandler)
	b := book{
		audit.NewTrail(node.Store, reconcile.NewQueue(logger), logger),
		t,
		identity.With(t.Context(), identity.System),
		filepath.Join(node.Dir, "state.db"),
		node.Store,
	}
	require.NoError(t, node.Store.Update(b.ctx, func(tx *store.Tx) error {
		for day := range 5 {
			tx.Now = firstDay.AddDate(0, 0, day)
			audit.Write(b.ctx, tx, audit.Event{
				Action: "update",
				Object: fmt.Sprint("Day ", day+1),
				Detail: "=1+1, \"<é>\"\nmore",
			})
		}
		return nil
	}))
	return b
}

func (b book) verify(expect string) *wire.AuditVerdict {
	verdict, err := b.Verify(b.ctx, expect)
	require.NoError(b.t, err)
	return verdict
}

func (b book) export(filter audit.Filter, format audit.Format) string {
	write, err := b.Export(b.ctx, filter, format)
	require.NoError(b.t, err)
	var out bytes.Buffer
	require.NoError(b.t, write(&out))
	return out.String()
}

func (b book) tamper(statement string) {
	db, err := sql.Open("sqlite", b.file)
	require.NoError(b.t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	require.NoError(b.t, err)
}

func TestVerifyNamesWhatWasTamperedWith(t *testing.T) {
	for statement, problem := range map[string]string{
		"UPDATE audit SET body = replace(body, 'Day', 'Night') WHERE seq = 3": "record 3 does not match",
		"DELETE FROM audit WHERE seq = 3":                                     "record 4 follows record 2",
		"DELETE FROM audit WHERE seq = 1":                                     "record 2 follows record 0",
		"DELETE FROM audit WHERE seq = 5":                                     "ends at record 4",
		"DELETE FROM audit WHERE seq = 5; " +
			"UPDATE chains SET seq = 4, hash = (SELECT hash FROM audit WHERE seq = 4)": "record 5 is not the one expected",
	} {
		b := newBook(t)
		before := b.verify("")
		require.True(t, b.verify(before.Head).Intact)
		b.tamper(statement)
		assert.False(t, b.verify(before.Head).Intact)
		assert.Contains(t, b.verify(before.Head).Problem, problem)
	}
}

func TestRetentionLeavesACheckpointThatTheChainGoesOnFrom(t *testing.T) {
	b := newBook(t)
	head := b.verify("").Head
	for range 2 {
		require.NoError(t, b.store.Update(b.ctx, func(tx *store.Tx) error {
			_, err := audit.Trim(b.ctx, tx, firstDay.AddDate(0, 0, 2))
			return err
		}))
	}
	verdict := b.verify(head)
	assert.Equal(t, wire.AuditVerdict{Intact: true, Records: 4, First: 3, Head: verdict.Head}, *verdict)
	assert.Contains(t, b.export(audit.Filter{Action: "trim-audit"}, audit.JSONLines), "Records 1 to 2 are past retention")

	offline, err := audit.VerifyExport(strings.NewReader(b.export(audit.Filter{}, audit.JSONLines)), head)
	require.NoError(t, err)
	assert.Equal(t, verdict, offline)
	b.tamper("DELETE FROM audit WHERE seq = 3")
	assert.False(t, b.verify("").Intact)
}

func TestAnExportIsVerifiedWithoutANode(t *testing.T) {
	export := newBook(t).export(audit.Filter{}, audit.JSONLines)
	lines := strings.SplitAfter(export, "\n")
	for text, problem := range map[string]string{
		"\ufeff" + strings.ReplaceAll(export, "\n", "\r\n") + "\n": "",
		strings.Replace(export, "Day 2", "Day 9", 1):               "record 2 does not match",
		lines[0] + lines[2]: "record 3 follows record 1",
		"seq,time\n":        "line 1 is not as",
		"":                  "holds no records",
	} {
		verdict, err := audit.VerifyExport(strings.NewReader(text), "")
		require.NoError(t, err)
		assert.Equal(t, problem == "", verdict.Intact, verdict.Problem)
		assert.Contains(t, verdict.Problem, problem)
	}
}

func TestAFilteredExportIsVerifiedRecordByRecord(t *testing.T) {
	b := newBook(t)
	require.NoError(t, b.store.Update(b.ctx, func(tx *store.Tx) error {
		audit.Write(b.ctx, tx, audit.Event{Action: "update", Object: "Day 2"})
		return nil
	}))
	export := b.export(audit.Filter{Object: "Day 2"}, audit.JSONLines)
	verify := func(text, expect string) *wire.AuditVerdict {
		verdict, err := audit.VerifyExport(strings.NewReader(text), expect)
		require.NoError(t, err)
		return verdict
	}
	head := b.verify("").Head
	assert.Equal(t, &wire.AuditVerdict{Intact: true, Filtered: true, Records: 2, First: 2, Head: head}, verify(export, ""))
	assert.Contains(t, verify(export, head).Problem, "export the whole trail")
	lines := strings.SplitAfter(export, "\n")
	assert.Contains(t, verify(lines[0]+strings.Replace(lines[1], "Day 2", "Day 9", 1), "").Problem, "does not match")
	assert.Contains(t, verify(export+lines[1], "").Problem, "missing or out of order")
}

func TestCSVIsFilteredAndHoldsNoFormula(t *testing.T) {
	filter := audit.Filter{Since: firstDay.AddDate(0, 0, 1), Until: firstDay.AddDate(0, 0, 3), Text: "DAY"}
	rows, err := csv.NewReader(strings.NewReader(newBook(t).export(filter, audit.CSV))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 3)
	assert.Equal(t,
		[]string{"2", "2030-01-02T12:00:00Z", "holdfast", "", "update", "Day 2", "done", "'=1+1, \"<é>\"\nmore"}, rows[1][:8])
}
