package auth

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// attempt is one try at a password.
type attempt struct{ account, address string }

// allowance is a number of failures, which come back one at a time.
type allowance struct {
	key   attempt
	burst int
	every time.Duration
}

// attempts limits failed sign-ins on this node. An attempt counts as failed from
// the moment that it begins, so guessing in parallel gains nothing.
type attempts struct {
	mu sync.Mutex
	// spent holds the time at which each allowance will be whole again.
	spent *simplelru.LRU[attempt, time.Time]
	// familiar holds the addresses that each account has signed in from.
	familiar *simplelru.LRU[attempt, bool]
}

func newAttempts() *attempts {
	spent, _ := simplelru.NewLRU[attempt, time.Time](50_000, nil) // only a size below 1 is an error
	familiar, _ := simplelru.NewLRU[attempt, bool](1000, nil)     // likewise
	return &attempts{spent: spent, familiar: familiar}
}

// allowances leaves the wide ones out at a familiar address, so that a stranger cannot lock someone out.
func (a *attempts) allowances(try attempt) []allowance {
	all := []allowance{{try, 5, 30 * time.Second}}
	if a.familiar.Contains(try) {
		return all
	}
	byAddress := allowance{attempt{address: try.address}, 30, 5 * time.Second}
	byAccount := allowance{attempt{account: try.account}, 30, 10 * time.Second}
	return append(all, byAddress, byAccount)
}

// network gives an IPv6 client's whole /64, since it may use any address there.
func (try attempt) network() attempt {
	addr, err := netip.ParseAddr(try.address)
	if err == nil && addr.Is6() {
		try.address = netip.PrefixFrom(addr.WithZone(""), 64).Masked().String()
	}
	return try
}

// begin counts an attempt, or returns how long it must wait.
func (a *attempts) begin(try attempt, now time.Time) (wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	owed := func(limit allowance) time.Duration {
		whole, _ := a.spent.Get(limit.key)
		return max(whole.Sub(now), 0)
	}
	all := a.allowances(try.network())
	for _, limit := range all {
		wait = max(wait, owed(limit)-time.Duration(limit.burst-1)*limit.every)
	}
	if wait > 0 {
		return wait
	}
	for _, limit := range all {
		a.spent.Add(limit.key, now.Add(owed(limit)+limit.every))
	}
	return 0
}

// succeed takes back what begin counted.
func (a *attempts) succeed(try attempt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, limit := range a.allowances(try.network()) {
		whole, _ := a.spent.Get(limit.key)
		a.spent.Add(limit.key, whole.Add(-limit.every))
	}
	a.familiar.Add(try.network(), true)
}
