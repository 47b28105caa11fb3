//go:build lab

package outages

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/lab/pair"
)

// run is the example under load: one writer on each database host, and one that goes through HAProxy.
type run struct {
	*pair.Sites
	t           *testing.T
	synchronous bool
	owner       *pair.Host
	client      *pair.Writer
	writers     []*pair.Writer
	// owners lists who has owned the plan, in order.
	owners []*pair.Host
}

func start(t *testing.T, synchronous bool) *run {
	options := pair.Options{Edit: pair.Impatient}
	if synchronous {
		options.Synchronous = pair.AnyOther(false)
	}
	r := &run{Sites: pair.Start(t, options), t: t, synchronous: synchronous}
	r.client = pair.StartWriter(t, r.Witness, "127.0.0.1", time.Second)
	r.writers = []*pair.Writer{
		r.client,
		pair.StartWriter(t, r.East, "127.0.0.1", time.Second),
		pair.StartWriter(t, r.West, "127.0.0.1", time.Second),
	}
	r.movedTo(r.East)
	return r
}

func (r *run) movedTo(owner *pair.Host) {
	r.t.Helper()
	r.AwaitOwner(owner)
	r.owner, r.owners = owner, append(r.owners, owner)
	r.client.AwaitWrites(owner)
}

func (r *run) blocked(reason string) {
	r.t.Helper()
	r.Await("it is blocked by "+reason, func(status wire.PlanStatus) bool {
		return strings.Contains(status.Blocked, reason)
	})
}

// rejoin returns the old owner to standby, if the plan has moved.
func (r *run) rejoin() {
	r.t.Helper()
	r.Await("no fence is owed", func(status wire.PlanStatus) bool { return len(status.Debts) == 0 })
	r.Plan("standby", "--site", r.Other(r.owner).Site)
}

// judge holds the writers' logs against the rules.
func (r *run) judge() {
	r.AwaitReady(r.owner, r.synchronous)
	r.client.AwaitWrites(r.owner)
	var writes []pair.Write
	for _, writer := range r.writers {
		writer.Stop()
		writes = append(writes, writer.Writes()...)
	}
	r.checkOneWriter(writes)
	r.checkLoss(writes)
	for _, h := range []*pair.Host{r.East, r.West, r.Witness} {
		assert.NotContains(r.t, h.Node.Stderr(), "MARKER")
	}
}

// checkOneWriter follows the owners through the acknowledgements.
// No server may acknowledge a write that was sent after its successor's first.
func (r *run) checkOneWriter(writes []pair.Write) {
	slices.SortFunc(writes, func(a, b pair.Write) int { return a.Acknowledged.Compare(b.Acknowledged) })
	reign, began := 0, time.Time{}
	for _, write := range writes {
		switch {
		case write.Server == r.owners[reign].Address, write.Sent.Before(began):
		case reign+1 < len(r.owners):
			reign, began = reign+1, write.Acknowledged
		default:
			r.t.Fatalf("%s acknowledged %+v, which was sent after its successor's first, at %s", write.Server, write, began)
		}
	}
	require.Equal(r.t, len(r.owners)-1, reign)
}

var committed = regexp.MustCompile(`had committed (\d+) transactions`)

// checkLoss compares what the owner lacks with the bound in the failover's report, and with the count in the rejoin's.
func (r *run) checkLoss(writes []pair.Write) {
	held := map[int64]bool{}
	for _, text := range strings.Fields(r.owner.SQL("select id from writes")) {
		id, _ := strconv.ParseInt(text, 10, 64)
		held[id] = true
	}
	lost := slices.DeleteFunc(slices.Clone(writes), func(write pair.Write) bool { return held[write.ID] })
	var operations struct{ Items []wire.PlanOperation }
	_, answer := r.Witness.Node.Request(http.MethodGet, "/api/v1/plans/orders/operations", "")
	require.NoError(r.t, json.Unmarshal([]byte(answer), &operations))
	bound, counted := 0.0, 0
	for _, operation := range operations.Items {
		if lag := operation.Report.DataLag; lag != nil {
			require.False(r.t, lag.Unknown)
			bound += lag.Seconds
		}
	}
	if count := committed.FindStringSubmatch(answer); count != nil {
		counted, _ = strconv.Atoi(count[1])
	}
	r.t.Logf("%d writes were acknowledged and %d lost; the reports give %.2f s and %d transactions; "+
		"the client's longest gap was %s", len(writes), len(lost), bound, counted, r.client.LongestGap())
	if r.synchronous {
		assert.Empty(r.t, lost)
		assert.Zero(r.t, bound)
	}
	if len(lost) > 0 {
		assert.LessOrEqual(r.t, lost[len(lost)-1].Sent.Sub(lost[0].Acknowledged).Seconds(), bound)
	}
	// The rejoin also counts commits whose acknowledgement never came.
	assert.GreaterOrEqual(r.t, counted, len(lost))
	unacknowledged := 0
	for _, writer := range r.writers {
		unacknowledged += writer.Doubts()
	}
	assert.LessOrEqual(r.t, counted, len(lost)+unacknowledged)
}
