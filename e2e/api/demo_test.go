package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestTheDemoFailsOverBetweenRealProcessesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	demo := harness.Background(t, harness.Command(t, nil, "demo", "--listen", "127.0.0.1:0", "-o", "json"))
	demo.AwaitOutput("}\n")
	var started struct{ URL, Token, DataDir, ServiceURL string }
	require.NoError(t, json.Unmarshal([]byte(demo.Stdout()), &started))
	node := &harness.Node{T: t, URL: started.URL, Token: started.Token}
	processAt := func(site string) (pid int) {
		_, page := (&harness.Node{T: t, URL: started.ServiceURL, HTTP: &http.Client{}}).Request(http.MethodGet, "/", "")
		_, err := fmt.Sscanf(page, "served by site "+site+", process %d", &pid)
		require.NoError(t, err, page)
		return pid
	}
	runs := func(pid int) bool { return syscall.Kill(pid, 0) == nil }

	hosts := node.Run("get", "hosts")
	assert.Equal(t, []int{23, 1}, []int{strings.Count(hosts, " ready "), strings.Count(hosts, " awaiting-approval ")})
	east := processAt("east")
	assert.True(t, runs(east))
	node.Run("plan", "failover", "shop", "--site", "west")
	assert.False(t, runs(east))
	west := processAt("west")
	node.Fails(7, "return it to standby first", "plan", "switchover", "shop", "--site", "east")
	node.Run("plan", "standby", "shop", "--site", "east")
	node.Run("plan", "switchover", "shop", "--site", "east")
	assert.NotEqual(t, east, processAt("east"))

	assert.Zero(t, demo.Stop())
	assert.False(t, runs(west))
	assert.NoDirExists(t, started.DataDir)
}
