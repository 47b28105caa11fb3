// Package api tests the built binary through its commands and its API. It needs no root.
package api

import (
	"testing"

	"holdfast/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
