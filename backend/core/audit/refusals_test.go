package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/base/identity"
)

func TestADayOfFloodingLeavesABoundedNumberOfRecordsAndHidesNoUser(t *testing.T) {
	budget := newRefusalBudget()
	recorded := 0
	summaries := 0
	counted := 0
	const attempts = 24 * 60 * 60
	for i := range attempts {
		now := time.Unix(1e9, 0).Add(time.Duration(i) * time.Second)
		if budget.admit(identity.Identity{Address: fmt.Sprint("stranger ", i)}, now) {
			recorded++
		}
		var more int
		if detail, _ := budget.summary(now); detail != "" {
			_, err := fmt.Sscan(detail, &more)
			assert.NoError(t, err)
			summaries = summaries + 1
			counted = counted + more
		}
		if i%3600 == 0 {
			assert.True(t, budget.admit(identity.Identity{Name: "on-call"}, now))
		}
	}
	assert.LessOrEqual(t, recorded, 2*classBurst)
	assert.Less(t, summaries, 40)
	assert.Equal(t, attempts, recorded+counted+budget.counted)
}
