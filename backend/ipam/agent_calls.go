package ipam

import (
	"cmp"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"holdfast/backend/base/fault"
	"holdfast/backend/ipam/state"
)

// A report with news can leave a request and audit records, which outlive it. These keep a host that flaps, or that was
// broken into, from filling the store. An agent at its default interval never meets them.
const (
	newsBurst = 100
	newsEvery = 5 * time.Second

	agentsKept = 100_000
)

// agentCalls is what this node remembers of the agents that have called it, by their hosts' UIDs.
type agentCalls struct {
	byHost *lru.Cache[string, *agentCall]
}

type agentCall struct {
	last atomic.Pointer[time.Time]
	news *rate.Limiter
}

func newAgentCalls() agentCalls {
	byHost, err := lru.New[string, *agentCall](agentsKept)
	if err != nil {
		panic(err) // it fails only for a size below 1
	}
	return agentCalls{byHost}
}

func (c agentCalls) of(h *state.Host) *agentCall {
	call, known := c.byHost.Get(h.UID)
	if known {
		return call
	}
	call = &agentCall{news: rate.NewLimiter(rate.Every(newsEvery), newsBurst)}
	earlier, _, _ := c.byHost.PeekOrAdd(h.UID, call)
	return cmp.Or(earlier, call)
}

func (c agentCalls) lastSeen(h *state.Host) *time.Time {
	if call, known := c.byHost.Peek(h.UID); known {
		return call.last.Load()
	}
	return nil
}

func (c agentCalls) admitNews(h *state.Host, now time.Time) error {
	if !c.of(h).news.AllowN(now, 1) {
		return fault.New(fault.RateLimited,
			"IpamHost %s reports changes too often; find what keeps changing its network, and report again in %s", h.ID,
			newsEvery)
	}
	return nil
}
