//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// startCapped starts a node that the kernel gives no more than some megabytes. It is told so as a cgroup would.
func startCapped(t *testing.T, limit int) *harness.Node {
	node := harness.NewNode(t)
	node.Prefix = []string{"prlimit", fmt.Sprint("--data=", limit*1e6), "env", fmt.Sprint("GOMEMLIMIT=", limit*8e5)}
	node.Start()
	node.Prefix = nil
	node.Apply(layout(t))
	return node
}

func TestBenchMemoryOfReads(t *testing.T) {
	node := startCapped(t, 500)
	node.Apply(hosts(10_000))
	node.Stop()
	node.Prefix = []string{"prlimit", "--data=500000000"} // with no hint, and without what the apply took
	node.Start()
	node.Prefix = nil
	viewer := node.AddUser("watcher", "viewer")
	twelveAtOnce := func(method, path, body string) {
		var readers sync.WaitGroup
		for range 12 {
			readers.Go(func() {
				request, err := http.NewRequest(method, node.URL+path, strings.NewReader(body))
				require.NoError(t, err)
				request.Header = http.Header{"Authorization": {"Bearer " + viewer.Token}, "Content-Type": {"application/json"}}
				response, err := node.HTTP.Do(request)
				require.NoError(t, err)
				defer response.Body.Close()
				size, err := io.Copy(io.Discard, response.Body)
				require.NoError(t, err)
				assert.Greater(t, size, int64(500_000), path)
			})
		}
		readers.Wait()
		report("12 of %s %s at once: at most %.0f MB so far", method, path, megabytes(t, node.Process, "VmHWM"))
	}
	for _, path := range []string{"ipamhosts", "ipaddrs", "subnets", "fleet/export"} {
		twelveAtOnce(http.MethodGet, "/api/v1/"+path, "")
	}
	const page = "hosts(first: 500) {nodes {effective {content cloudInit}}} "
	twelveAtOnce(http.MethodPost, "/graphql", `{"query": "{a: `+page+"b: "+page+"c: "+page+`}"}`)

	get := harness.Command(t, nil, "get", "ipamhost", "-o", "yaml")
	get.Env = append(get.Env, "HOLDFAST_URL="+node.URL, "HOLDFAST_TOKEN="+viewer.Token)
	assert.Equal(t, 10_000, strings.Count(harness.Run(t, get).Stdout, "kind: IpamHost"))
	memory := float64(get.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	report("`get ipamhost -o yaml` of 10,000: the command takes %.0f MB", memory)
	assert.Less(t, memory, 150.0)
}

func TestBenchMemoryOfAnApply(t *testing.T) {
	documents := hosts(70_000)
	startCapped(t, 500).Try(documents, "apply", "-f", "-").Expect(t, 2, "apply it in parts")
	node := startCapped(t, 1500)
	node.Apply(documents)
	report("one apply of 70,000 hosts: at most %.0f MB", megabytes(t, node.Process, "VmHWM"))
}
