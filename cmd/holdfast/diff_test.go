package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/wire"
)

func TestAReviewCommentFitsAndNamesDeletionsFirst(t *testing.T) {
	result := &wire.ApplyResult{}
	for i := range 3000 {
		ref := wire.Ref{Kind: "IpamHost", Namespace: "default", Name: fmt.Sprint("host-", i)}
		result.Changes = append(result.Changes,
			wire.Change{Ref: ref, Action: wire.ChangeCreated, Diff: strings.Repeat("+é\n", 100)})
	}
	result.Changes[2999].Action = wire.ChangeDeleted
	comment := reviewComment(result)
	assert.Less(t, len(comment), 65_536)
	assert.Contains(t, comment, "```text\nIpamHost default/host-2999 deleted\n")
	assert.Regexp(t, `\d+ more diffs do not fit here`, comment)
	assert.Zero(t, strings.Count(comment, "```")%2, "a block is left open")
}
