package graph

import (
	"context"
	"sync/atomic"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/admission"
)

// A query's cost cannot tell how long its texts are, so those are counted as they come.
const (
	bulkAnswer    = 1 << 20
	largestAnswer = 32 << 20
)

var errAnswerTooLarge = fault.New(fault.InvalidArgument,
	"the answer would be larger than %d MiB; ask for smaller pages or fewer fields, or use the REST API",
	largestAnswer>>20)

type answerSizeKey struct{}

// boundAnswer leaves a mutation alone: its caller must hear what was done.
func (c Config) boundAnswer(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
	if !graphql.HasOperationContext(ctx) {
		return next(ctx)
	}
	if operation := graphql.GetOperationContext(ctx).Operation; operation == nil || operation.Operation != ast.Query {
		return next(ctx)
	}
	size := new(atomic.Int64)
	response := next(context.WithValue(ctx, answerSizeKey{}, size))
	if response != nil && size.Load() > largestAnswer {
		return &graphql.Response{Errors: gqlerror.List{c.presentError(ctx, errAnswerTooLarge)}}
	}
	return response
}

func countText(ctx context.Context, next graphql.Resolver) (any, error) {
	size, counted := ctx.Value(answerSizeKey{}).(*atomic.Int64)
	if !counted {
		return next(ctx)
	}
	if size.Load() > largestAnswer {
		return nil, errAnswerTooLarge
	}
	result, err := next(ctx)
	if err == nil && size.Add(lengthOf(result)) > bulkAnswer {
		err = admission.Bulk(ctx)
	}
	return result, err
}

func lengthOf(result any) (length int64) {
	switch result := result.(type) {
	case string:
		length = int64(len(result))
	case *string:
		length = int64(len(orZero(result)))
	case []string:
		for _, text := range result {
			length += int64(len(text))
		}
	}
	return length
}
