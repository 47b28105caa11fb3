package client

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slowNodes says how long each node takes over a health check and over a request, and notes who got requests.
type slowNodes struct {
	check, work map[string]time.Duration
	// freezes says that a node answers no check once it has got a request.
	freezes bool

	mu  sync.Mutex
	got []string
}

const never = 1000 * time.Hour

func (n *slowNodes) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Host
	n.mu.Lock()
	wait := n.check[host]
	if request.URL.Path != "/health/live" {
		n.got = append(n.got, host)
		wait += n.work[host]
	} else if n.freezes && len(n.got) > 0 {
		wait = never
	}
	n.mu.Unlock()
	select {
	case <-time.After(wait):
	case <-request.Context().Done():
		return nil, context.Cause(request.Context())
	}
	answer := httptest.NewRecorder()
	fmt.Fprintf(answer, "%q", host)
	return answer.Result(), nil
}

func TestACallLeavesASilentNodeAndWaitsForABusyOne(t *testing.T) {
	type times = map[string]time.Duration
	for name, c := range map[string]struct {
		nodes                      *slowNodes
		urls, method, got, problem string
		took                       time.Duration
	}{
		"a read moves on":  {&slowNodes{check: times{"a": never}}, "a b", "GET", "a b", "", 3 * time.Second},
		"a write moves on": {&slowNodes{check: times{"a": never}}, "a b", "POST", "b", "", 2 * time.Second},
		"long work":        {&slowNodes{work: times{"a": time.Hour}}, "a b", "POST", "a", "", time.Hour},
		"all are slow": {
			&slowNodes{check: times{"a": 5 * time.Second, "b": never}}, "a b", "POST", "a", "", 14 * time.Second,
		},
		"the only node": {&slowNodes{check: times{"a": never}}, "a", "GET", "a", "does not answer", 16 * time.Second},
		"a sent write": {
			&slowNodes{work: times{"a": never}, freezes: true}, "a b", "POST", "a", "outcome is unknown", 16 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := &Client{http: &http.Client{Transport: c.nodes}}
				for host := range strings.FieldsSeq(c.urls) {
					client.urls = append(client.urls, "http://"+host)
				}
				start := time.Now()
				_, err := call[string](t.Context(), client, c.method, "/", nil)
				assert.Equal(t, c.took, time.Since(start))
				assert.Equal(t, c.got, strings.Join(c.nodes.got, " "))
				if c.problem != "" {
					require.ErrorIs(t, err, ErrUnreachable)
					require.ErrorContains(t, err, c.problem)
					return
				}
				require.NoError(t, err)
				assert.Equal(t, "http://"+c.got[len(c.got)-1:], client.urls[client.preferred.Load()])
			})
		})
	}
}
