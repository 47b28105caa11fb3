package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACrashOfNetplanKeepsItsCause(t *testing.T) {
	assert.Equal(t, "a warning\nOSError: no udev\n",
		withoutFrames(
			"a warning\nTraceback (most recent call last):\n  File \"netplan\", line 23\n    main()\nOSError: no udev\n"))
}
