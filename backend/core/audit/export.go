package audit

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/spreadsheet"
)

// Format is the form of an export.
type Format string

// The formats. Only JSON Lines can be verified afterwards.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
)

// linePrefix opens a line of JSON Lines. The rest is the stored body, byte for byte, so its hash can be checked.
const linePrefix = `{"seq":%d,"previous":%q,"hash":%q,`

// gapMark follows the prefix of a line if a filter has left out the records before it.
const gapMark = `"afterGap":true,`

// Export checks the request, and returns the function that writes the records, oldest first.
func (t *Trail) Export(ctx context.Context, filter Filter, format Format) (func(io.Writer) error, error) {
	if err := identity.Require(ctx, identity.Viewer, "export the audit trail"); err != nil {
		return nil, err
	}
	switch format {
	case JSONLines:
		return func(w io.Writer) error {
			var last uint64
			return t.eachLink(ctx, filter, func(l link) error {
				mark := ""
				if filter != (Filter{}) && last != 0 && l.Seq != last+1 {
					mark = gapMark
				}
				last = l.Seq
				_, err := fmt.Fprintf(w, linePrefix+"%s%s\n", l.Seq, l.Previous, l.Hash, mark, l.Body[1:])
				return err
			})
		}, nil
	case CSV:
		return func(w io.Writer) error { return t.writeCSV(ctx, filter, spreadsheet.NewWriter(w)) }, nil
	}
	return nil, fault.New(fault.InvalidArgument, "the format must be jsonl or csv")
}

func (t *Trail) writeCSV(ctx context.Context, filter Filter, out spreadsheet.Writer) error {
	// Flush returns its error.
	_ = out.Row("seq", "time", "actor", "address", "action", "object", "outcome", "detail", "diff", "hash")
	err := t.eachLink(ctx, filter, func(l link) error {
		r, err := l.decode()
		if err != nil {
			return err
		}
		return out.Row(strconv.FormatUint(r.Seq, 10), r.Time.Format(time.RFC3339Nano), r.Actor, r.Address,
			r.Action, r.Object, string(r.Outcome), r.Detail, r.Diff, r.Hash)
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// eachLink reads a page at a time, so that a slow client holds no transaction open.
func (t *Trail) eachLink(ctx context.Context, filter Filter, visit func(link) error) error {
	const previous = "coalesce((SELECT p.hash FROM audit p WHERE p.seq = audit.seq - 1), " +
		"(SELECT c.hash FROM audit_checkpoints c WHERE c.seq = audit.seq - 1), '') AS previous"
	for after := uint64(0); ; {
		var page []link
		err := filter.narrow(t.store.Reader(ctx).DB()).Table(Table).Select("seq, hash, body, "+previous).
			Where("seq > ?", after).Order("seq").Limit(1000).Find(&page).Error
		if err != nil || len(page) == 0 {
			return err
		}
		for _, l := range page {
			if err := visit(l); err != nil {
				return err
			}
			after = l.Seq
		}
	}
}
