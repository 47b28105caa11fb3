package client

import (
	"context"
	"net/http"
	"strconv"

	"holdfast/backend/failover"
	"holdfast/backend/failover/engine"
)

// StartOperation asks for an operation on a plan.
func (c *Client) StartOperation(ctx context.Context, plan string, command engine.Command, requestID string) (*failover.Operation, error) {
	var body any
	if command.Kind != engine.Abort {
		body = map[string]string{"site": command.Site}
	}
	return Call[*failover.Operation](ctx, c, http.MethodPost, Path(map[string]string{"requestId": requestID}, "plans", plan, string(command.Kind)), body)
}

// AwaitOperation waits until an operation has ended or is blocked, and passes each line of its timeline to report.
func (c *Client) AwaitOperation(ctx context.Context, operation *failover.Operation, report func(failover.Entry)) (*failover.Operation, error) {
	path := Path(nil, "plans", operation.Plan, "operations", strconv.FormatUint(operation.Number, 10))
	reported := 0
	err := Poll(ctx, func() (bool, error) {
		latest, err := Call[*failover.Operation](ctx, c, http.MethodGet, path, nil)
		if err != nil {
			return false, err
		}
		for operation = latest; reported < len(operation.Timeline); reported++ {
			report(operation.Timeline[reported])
		}
		return operation.State != failover.Running, nil
	})
	return operation, err
}
