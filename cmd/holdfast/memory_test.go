package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASmallAndBusyHeapGetsMoreRoom(t *testing.T) {
	assert.Equal(t, 400, percentAfter(time.Millisecond, 12<<20))
	assert.Equal(t, 1200, percentAfter(time.Millisecond, 0))
	assert.Equal(t, gcPercent, percentAfter(time.Millisecond, 200<<20))
	assert.Equal(t, gcPercent, percentAfter(time.Minute, 12<<20))
}
