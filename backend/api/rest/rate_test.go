package rest

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
)

// admitted makes some requests at one instant, one after another, and counts those that are let in.
func admitted(l *limiter, name string, requests int, now time.Time) (count int) {
	for range requests {
		if end, err := l.begin(name, now); err == nil {
			end()
			count++
		}
	}
	return count
}

func TestEachCallerHasABurstAndThenARate(t *testing.T) {
	for _, each := range []allowance{userAllowance, scopedAllowance, strangerAllowance} {
		l := newLimiter(each)
		now := time.Now()
		assert.Equal(t, each.burst, admitted(l, "flood", 2*each.burst, now))
		assert.Equal(t, 1, admitted(l, "another", 1, now))
		assert.Equal(t, each.perSecond, admitted(l, "flood", each.burst, now.Add(time.Second)), "refusals cost nothing")
	}
}

func TestOnlySoManyRequestsAreUnderWayAtOnce(t *testing.T) {
	l := newLimiter(scopedAllowance)
	now := time.Now()
	var end func()
	var err error
	for range scopedAllowance.atOnce {
		end, err = l.begin("slow", now)
		require.NoError(t, err)
	}
	_, err = l.begin("slow", now.Add(time.Hour))
	assert.True(t, fault.Is(err, fault.RateLimited))
	end()
	assert.Equal(t, 1, admitted(l, "slow", 1, now.Add(time.Hour)))
}

func TestACrowdTakesBoundedMemoryAndIsNotRefused(t *testing.T) {
	l := newLimiter(strangerAllowance)
	now := time.Now()
	count := 0
	for i := range 2 * callersKept {
		count += admitted(l, strconv.Itoa(i), 1, now)
	}
	assert.Equal(t, 2*callersKept, count)
	assert.Equal(t, callersKept, l.callers.Len())
}

func TestAnIPv6NetworkIsOneStranger(t *testing.T) {
	assert.Equal(t, "2001:db8::/64", networkOf("2001:db8::1:2"))
	assert.Equal(t, "192.0.2.1", networkOf("192.0.2.1"))
	assert.NotEqual(t, networkOf("::ffff:192.0.2.1"), networkOf("::ffff:192.0.2.2"))
}
