package postgresql

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

// A standby's word that the owner answers outweighs a fence, so it must be fresh, and of this system's primary.
func TestAStandbySaysThatTheOwnerAnswersOnlyWhileItDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &Server{}
		defer memories.Delete(server.own)
		look := func(delay time.Duration, news ownerNews) driver.OwnerSign {
			began := time.Now()
			memoryOf(server).owner.ask(t.Context(), "a", func(context.Context) ownerNews {
				time.Sleep(delay)
				return news
			})
			own := row{"timeline": "1", "position": "100"}
			return server.atStandby(t.Context(), driver.Call{Site: "b", Owner: "a"}, own, began).OwnerSign
		}
		primary := ownerNews{sign: driver.OwnerAnswers, facts: row{"position": "100"}, sameHistory: true}

		assert.Equal(t, driver.OwnerAnswers, look(time.Millisecond, primary))
		assert.Empty(t, look(sampleTimeout, ownerNews{}), "it has fallen silent")
		assert.Empty(t, look(0, primary), "that question is still open")
		time.Sleep(sampleTimeout)
		assert.Equal(t, driver.OwnerAnswers, look(time.Millisecond, primary), "it is back")
		assert.Equal(t, driver.OwnerRefuses, look(0, ownerNews{sign: driver.OwnerRefuses}))
		assert.Empty(t, look(0, ownerNews{sign: driver.OwnerAnswers}), "something else answers at its address")

		const farAway = 2 * samplePatience
		assert.Empty(t, look(farAway, primary), "its first answer is late")
		time.Sleep(farAway)
		assert.Equal(t, driver.OwnerAnswers, look(farAway, primary), "the next is waited for")
	})
}
