package client

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// longestRetryWait is how long one call waits, in all, for a node that says that it is asked too often.
const longestRetryWait = time.Minute

// send waits out the node's limit on requests. The node refuses before it does anything, so repeating a write is safe.
// A refusal that names no time, such as that of a password, goes to the caller,
// as does one of a body that cannot be read twice.
func (c *Client) send(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, error) {
	for left := longestRetryWait; ; {
		response, err := c.sendOnce(ctx, method, path, contentType, body)
		if err != nil || response.StatusCode != http.StatusTooManyRequests {
			return response, err
		}
		seconds, timed := retryAfter(response)
		// So that those who were refused together come back apart.
		wait := time.Duration(max(seconds, 1))*time.Second + rand.N(time.Second/4)
		_, repeatable := body.(*bytes.Reader)
		left -= wait
		if !timed || left < 0 || body != nil && !repeatable {
			return response, nil
		}
		discard(response)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func retryAfter(response *http.Response) (seconds uint64, given bool) {
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return seconds, err == nil
}
