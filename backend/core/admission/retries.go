package admission

import "context"

// RetryQueue lets the writes that lost a race try again one at a time, so that a crowd of them makes progress.
type RetryQueue chan struct{}

// NewRetryQueue returns an empty queue.
func NewRetryQueue() RetryQueue { return make(RetryQueue, 1) }

// Do runs retry once the writes ahead of it are done.
func (q RetryQueue) Do(ctx context.Context, retry func() error) error {
	select {
	case q <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-q }()
	return retry()
}
