package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/text"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// checker follows a chain.
type checker struct {
	wire.AuditVerdict
	last     Mark
	expected Mark
	met      bool
}

func newChecker(expect string) (*checker, error) {
	seq, hash, _ := strings.Cut(expect, ":")
	number, err := strconv.ParseUint(seq, 10, 63)
	if expect != "" && (err != nil || len(hash) != 64) {
		return nil, fault.New(fault.InvalidArgument,
			"what to expect must be the head that an earlier check printed, as SEQ:HASH")
	}
	return &checker{expected: Mark{number, hash}, met: expect == ""}, nil
}

func (c *checker) fail(format string, args ...any) {
	c.Problem = cmp.Or(c.Problem, fmt.Sprintf(format, args...))
}

func (c *checker) reach(mark Mark) {
	c.last = mark
	c.met = c.met || mark == c.expected
}

func (c *checker) add(l link) {
	switch {
	case l.Seq != c.last.Seq+1:
		c.fail("record %d follows record %d: some are missing or out of order", l.Seq, c.last.Seq)
	case store.ChainHash(c.last.Hash, l.Seq, l.Body) != l.Hash:
		c.fail("record %d does not match its hash: it has been altered", l.Seq)
	default:
		c.Records = c.Records + 1
		c.First = cmp.Or(c.First, l.Seq)
		c.reach(Mark{l.Seq, l.Hash})
	}
}

func (c *checker) verdict() *wire.AuditVerdict {
	switch {
	case c.met:
	case c.expected.Seq+1 < c.First:
		c.fail("record %d is older than those here, which start at %d; check it against an export", c.expected.Seq, c.First)
	default:
		c.fail("record %d is not the one expected: the trail has been rewritten or cut short", c.expected.Seq)
	}
	c.Intact = c.Problem == ""
	c.Head = c.last.String()
	return &c.AuditVerdict
}

// Verify checks this node's copy of the chain. Unless expect is empty, the chain must also pass through that mark.
func (t *Trail) Verify(ctx context.Context, expect string) (*wire.AuditVerdict, error) {
	if err := identity.Require(ctx, identity.Viewer, "verify the audit trail"); err != nil {
		return nil, err
	}
	c, err := newChecker(expect)
	if err != nil {
		return nil, err
	}
	err = t.store.View(ctx, c.follow)
	return c.verdict(), err
}

func (c *checker) follow(r store.Reader) error {
	start, err := readCheckpoint(r)
	if err != nil {
		return err
	}
	head, err := Head(r)
	if err != nil {
		return err
	}
	c.reach(start.Mark)
	rows, err := r.DB().Table(Table).Select("seq, hash, body").Order("seq").Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	for c.Problem == "" && rows.Next() {
		var l link
		if err := rows.Scan(&l.Seq, &l.Hash, &l.Body); err != nil {
			return err
		}
		c.add(l)
	}
	if c.last != head {
		c.fail("the trail ends at record %d, and not with record %d as it was written", c.last.Seq, head.Seq)
	}
	return rows.Err()
}

// VerifyExport checks an export in JSON Lines, with no need of a node.
func VerifyExport(export io.Reader, expect string) (*wire.AuditVerdict, error) {
	c, err := newChecker(expect)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(text.NewReader(export))
	lines.Buffer(nil, 1<<30)
	for number := 1; c.Problem == "" && lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		// UTF-16 shows in a line's first character. A zero byte further on is damage to that record.
		if err := text.Check(line[:min(len(line), 2)]); err != nil {
			return nil, fault.New(fault.InvalidArgument, "the export %v", err)
		}
		var l link
		malformed := json.Unmarshal(line, &l) != nil
		body, asWritten := bytes.CutPrefix(line, fmt.Appendf(nil, linePrefix, l.Seq, l.Previous, l.Hash))
		if malformed || !asWritten {
			c.fail("line %d is not as `holdfast audit export` writes JSON Lines", number)
			break
		}
		body, afterGap := bytes.CutPrefix(body, []byte(gapMark))
		if afterGap && expect != "" {
			c.fail("a filter has left out the records before record %d, so they cannot be held to a head; "+
				"export the whole trail", l.Seq)
			break
		}
		if c.Records == 0 || afterGap && l.Seq > c.last.Seq {
			c.Filtered = c.Records > 0
			c.reach(Mark{l.Seq - 1, l.Previous})
		}
		if l.Seq == c.last.Seq+1 && l.Previous != c.last.Hash {
			c.fail("record %d does not name the hash of the one before: it has been altered", l.Seq)
			break
		}
		l.Body = "{" + string(body)
		c.add(l)
	}
	if c.Records == 0 {
		c.fail("the file holds no records")
	}
	return c.verdict(), lines.Err()
}
