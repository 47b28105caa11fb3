package rest

import (
	"hash/maphash"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"holdfast/backend/base/fault"
)

// allowance is what one caller may ask of one node. docs/limits.md states each.
type allowance struct {
	// whose completes the sentence "… makes more than 100 requests a second".
	whose                    string
	perSecond, burst, atOnce int
}

var (
	userAllowance = allowance{"this token or sign-in", 20_000, 40_000, 1_000}
	// A scoped token is that of a host's agent, or of a site that asks for leases.
	scopedAllowance   = allowance{"this token", 1_000, 2_000, 100}
	strangerAllowance = allowance{"this address, without a valid token,", 200, 2_000, 500}
)

// callersKept bounds the memory of a limiter. Whoever is forgotten starts afresh, so a crowd gets nobody refused.
const callersKept = 50_000

// limiter gives each caller of one sort an allowance of their own.
type limiter struct {
	allowance
	seed maphash.Seed

	mu sync.Mutex
	// callers is by hash, so that it holds no credential.
	callers *simplelru.LRU[uint64, *caller]
}

type caller struct {
	rate     *rate.Limiter
	underWay int
}

func newLimiter(each allowance) *limiter {
	callers, _ := simplelru.NewLRU[uint64, *caller](callersKept, nil) // fails only for a size below 1
	return &limiter{allowance: each, seed: maphash.MakeSeed(), callers: callers}
}

// begin counts a request, and returns what to call at its end. One that is refused costs the caller nothing.
func (l *limiter) begin(name string, now time.Time) (end func(), _ error) {
	key := maphash.String(l.seed, name)
	l.mu.Lock()
	defer l.mu.Unlock()
	who, known := l.callers.Get(key)
	if !known {
		who = &caller{rate: rate.NewLimiter(rate.Limit(l.perSecond), l.burst)}
		l.callers.Add(key, who)
	}
	switch {
	case who.underWay >= l.atOnce:
		return nil, fault.New(fault.RateLimited,
			"%s has %d requests under way; nothing was done, so try again in a second", l.whose, l.atOnce)
	case !who.rate.AllowN(now, 1):
		return nil, fault.New(fault.RateLimited,
			"%s makes more than %d requests a second; nothing was done, so try again in a second", l.whose, l.perSecond)
	}
	who.underWay++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		who.underWay--
	}, nil
}

// limitRate returns the middleware that holds each caller to their allowance. It looks at the credential
// on every route, so that those who have a valid one never share an allowance, whatever their address.
func (s *server) limitRate() gin.HandlerFunc {
	users := newLimiter(userAllowance)
	scoped := newLimiter(scopedAllowance)
	strangers := newLimiter(strangerAllowance)
	return func(c *gin.Context) {
		if strings.HasPrefix(c.FullPath(), "/health/") {
			return
		}
		who, unknown := s.identify(c)
		limit := users
		name := s.credential(c)
		if unknown != nil {
			limit = strangers
			name = networkOf(c.ClientIP())
		} else if who.Scope != "" {
			limit = scoped
		}
		end, err := limit.begin(name, time.Now())
		if err != nil {
			setIdentity(c, who) // for the record of the refusal
			c.Header("Retry-After", "1")
			s.fail(c, err)
			return
		}
		defer end()
		c.Next()
	}
}

// networkOf gives an IPv6 client's whole /64, since it may use any address there.
func networkOf(address string) string {
	addr, err := netip.ParseAddr(address)
	if err == nil && addr.Unmap().Is6() {
		return netip.PrefixFrom(addr.WithZone(""), 64).Masked().String()
	}
	return address
}
