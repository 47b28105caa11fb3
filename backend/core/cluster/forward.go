package cluster

import (
	"context"
	"errors"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// forwarded is a user's request, on its way to the one node that can serve it.
type forwarded[Question any] struct {
	As       identity.Identity `json:"As"`
	Question Question          `json:"Question"`
}

// HandleForwarded is Handle for a method that runs as the user who asked.
func HandleForwarded[Question, Answer any](c *Cluster, method string, serve func(context.Context, Question) (Answer, error)) {
	Handle(c, method, func(ctx context.Context, _ string, asked forwarded[Question]) (Answer, error) {
		return serve(identity.With(ctx, asked.As), asked.Question)
	})
}

// Forward has a node, which may be this one, serve the caller's request. Its errors are fit for users.
func Forward[Answer any](ctx context.Context, c *Cluster, node, method string, question any) (answer Answer, err error) {
	if known := c.member(ctx, node); known == nil {
		return answer, fault.New(fault.NotFound, "there is no node %q; holdfast get nodes lists them", node)
	}
	answer, err = Ask[Answer](ctx, c, node, method, forwarded[any]{identity.From(ctx), question})
	if errors.Is(err, ErrNoAnswer) {
		err = fault.New(fault.OutcomeUnknown, "node %s was asked, and did not answer", node)
	}
	return answer, err
}
