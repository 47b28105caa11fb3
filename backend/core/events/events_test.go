package events

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSubscribersHearInOrderUntilTheyStop(t *testing.T) {
	var topic Topic[string]
	var heard []string
	stopFirst := topic.Subscribe(func(event string) { heard = append(heard, "first "+event) })
	topic.Subscribe(func(event string) { heard = append(heard, "second "+event) })
	topic.Publish("a")
	stopFirst()
	topic.Publish("b")
	assert.Equal(t, []string{"first a", "second a", "second b"}, heard)
}
