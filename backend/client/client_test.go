package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
)

// busyNode refuses some requests, and then answers with the body that it got.
type busyNode struct {
	refusals   int
	retryAfter string
	requests   int
}

func (n *busyNode) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	n.requests++
	if n.requests <= n.refusals {
		answer.Header().Set("Retry-After", n.retryAfter)
		answer.WriteHeader(http.StatusTooManyRequests)
		body = []byte(`{"error": {"code": "RATE_LIMITED", "message": "wait"}}`)
	}
	fmt.Fprint(answer, string(body))
	return answer.Result(), nil
}

func (n *busyNode) client() *Client {
	return &Client{urls: []string{"http://node.invalid"}, http: &http.Client{Transport: n}}
}

func TestACallWaitsOutTheLimitAndSendsItsBodyAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &busyNode{refusals: 3, retryAfter: "2"}
		start := time.Now()
		answer, err := call[string](t.Context(), node.client(), http.MethodPost, "/", "all of it")
		require.NoError(t, err)
		assert.Equal(t, "all of it", answer)
		assert.WithinRange(t, time.Now(), start.Add(6*time.Second), start.Add(7*time.Second))
	})
}

func TestACallDoesNotWaitInVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for retryAfter, requests := range map[string]int{"": 1, "3600": 1, "25": 3} {
			node := &busyNode{refusals: 100, retryAfter: retryAfter}
			_, err := call[string](t.Context(), node.client(), http.MethodPost, "/", "")
			assert.True(t, fault.Is(err, fault.RateLimited))
			assert.Equal(t, requests, node.requests, retryAfter)
		}

		_, err := (&busyNode{refusals: 1, retryAfter: "1"}).client().LoadImages(t.Context(), strings.NewReader("{}"))
		assert.True(t, fault.Is(err, fault.RateLimited), "an archive cannot be read twice")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = call[string](ctx, (&busyNode{refusals: 1, retryAfter: "30"}).client(), http.MethodPost, "/", "")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestInputThatNeverEndsIsRefused(t *testing.T) {
	_, err := ReadFiles([]string{"-"}, endless{})
	assert.ErrorContains(t, err, "larger than 64 MiB")
}
