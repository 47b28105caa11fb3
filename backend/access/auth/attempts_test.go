package auth

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

func TestFailuresAreLimitedAndComeBackSlowly(t *testing.T) {
	limits := newAttempts()
	now := time.Now()
	try := attempt{"on-call", "192.0.2.1"}
	for range 5 {
		assert.Zero(t, limits.begin(try, now))
	}
	assert.Equal(t, 30*time.Second, limits.begin(try, now))
	assert.Zero(t, limits.begin(try, now.Add(30*time.Second)))
	assert.Positive(t, limits.begin(try, now.Add(30*time.Second)))
}

func TestSuccessesCostNothing(t *testing.T) {
	limits := newAttempts()
	now := time.Now()
	try := attempt{"on-call", "192.0.2.1"}
	for range 100 {
		assert.Zero(t, limits.begin(try, now))
		limits.succeed(try)
	}
}

func TestGuessingFromManyAddressesIsLimitedAndLocksNobodyOutAtHome(t *testing.T) {
	limits := newAttempts()
	now := time.Now()
	home := attempt{"on-call", "192.0.2.1"}
	limits.begin(home, now)
	limits.succeed(home)
	admitted := map[string]int{}
	for i := range 200 {
		for how, try := range map[string]attempt{
			"one account": {"on-call", fmt.Sprintf("198.51.100.%d", i)},
			"one address": {fmt.Sprint(i), "203.0.113.1"},
			"one /64":     {"other", fmt.Sprintf("2001:db8::%x", i)},
		} {
			if limits.begin(try, now) == 0 {
				admitted[how]++
			}
		}
	}
	assert.Equal(t, map[string]int{"one account": 30, "one address": 30, "one /64": 5}, admitted)
	assert.Zero(t, limits.begin(home, now))
}

func TestAHashIsSaltedArgon2idAndHoldsItsOwnCost(t *testing.T) {
	password := secret.New("un café très long")
	first, err := hashPassword(password)
	require.NoError(t, err)
	second, err := hashPassword(password)
	require.NoError(t, err)
	assert.Regexp(t, `^\$argon2id\$v=19\$m=19456,t=2,p=1\$.{22}\$.{43}$`, first)
	assert.NotEqual(t, first, second)
	assert.True(t, matches(first, secret.New("un cafe\u0301 tre\u0300s long")))
	assert.False(t, matches(first, secret.New("un cafe tres long")))
	assert.True(t, matches(cost{64, 1, 2}.hash(password, []byte("12345678")), password))
	assert.False(t, matches("", secret.Value{}))
}
