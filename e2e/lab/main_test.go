//go:build lab

// Package lab tests the built binary against real engines and networks. It needs root.
package lab

import (
	"testing"

	"holdfast/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
