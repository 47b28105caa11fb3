package client

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shared matches the packages that hold only types and pure functions, and the two that are under test.
const shared = `^holdfast/backend/(base/.*|wire|failover/(engine|driver)|ipam/(netplan.*|address)|client|agent)$`

// serverLibraries matches Raft, SQLite, Docker and the HTTP frameworks.
const serverLibraries = `hashicorp/raft|sqlite|gorm\.io|docker/docker|gin-gonic|gqlgen|/huma/`

func TestTheClientAndTheAgentImportNoServerCode(t *testing.T) {
	listed, err := exec.Command("go", "list", "-deps", "holdfast/backend/client", "holdfast/backend/agent").Output()
	require.NoError(t, err)
	imported := strings.Fields(string(listed))
	require.Contains(t, imported, "holdfast/backend/wire")
	for _, path := range imported {
		if strings.HasPrefix(path, "holdfast/") {
			assert.Regexp(t, shared, path)
		}
		assert.NotRegexp(t, serverLibraries, path)
	}
}
