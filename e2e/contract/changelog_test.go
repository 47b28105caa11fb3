package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABreakThatTheChangelogNamesIsAccepted(t *testing.T) {
	changelog := strings.ReplaceAll(`# Changelog

## Unreleased

### Breaking changes

- 'Plan.owner' is gone. Read 'Plan.sites' instead.
- 'holdfast get --file' is gone.

### Changed

- 'Plan.epoch' is documented.

## 1.0.0

### Breaking changes

- 'Plan.state' has other values.
`, "'", "`")
	named := []string{"gone: Plan.owner", "gone: Plan.owner is String", "gone: holdfast get --file is the string --file"}
	assert.Empty(t, Unannounced(named, changelog))

	others := []string{
		"gone: Plan.ownerSince", "gone: Plan.sites", "gone: Plan.epoch", "gone: Plan.state", "gone: holdfast get",
	}
	assert.Equal(t, others, Unannounced(others, changelog))
}
