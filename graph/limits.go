package graph

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"holdfast/backend/base/fault"
)

// The limits on a query's text, which hold before gqlgen validates it. docs/limits.md states them.
const (
	longestQuery = 256 << 10
	mostTokens   = 15_000
	// Validation compares each field with every other of its name.
	mostFields = 500
	// longestCached keeps the cache small. The console's queries are far shorter.
	longestCached = 16 << 10
)

// MutateOperationParameters implements graphql.OperationParameterMutator.
// A query that does not parse is left for gqlgen to explain.
func (limits) MutateOperationParameters(_ context.Context, request *graphql.RawParams) *gqlerror.Error {
	if len(request.Query) > longestQuery {
		return refusal("the query is longer than %d KiB; pass files and long texts as variables", longestQuery>>10)
	}
	fields := 0
	if document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: request.Query}, mostTokens); err == nil {
		for _, operation := range document.Operations {
			fields += countFields(operation.SelectionSet)
		}
		for _, fragment := range document.Fragments {
			fields += countFields(fragment.SelectionSet)
		}
	}
	if fields > mostFields {
		return refusal("the query names %d fields and fragments, and the limit is %d; ask for it in parts",
			fields, mostFields)
	}
	return nil
}

// countFields counts what is written, so a fragment is one wherever it is spread.
func countFields(selections ast.SelectionSet) int {
	count := len(selections)
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			count += countFields(s.SelectionSet)
		case *ast.InlineFragment:
			count += countFields(s.SelectionSet)
		}
	}
	return count
}

// InterceptResponse implements graphql.ResponseInterceptor.
func (limits) InterceptResponse(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
	response := next(ctx)
	if response != nil {
		response.Errors = response.Errors[:min(len(response.Errors), fault.MostProblems)]
	}
	return response
}

// shortQueries is a cache that passes over long queries.
type shortQueries struct {
	graphql.Cache[*ast.QueryDocument]
}

func (c shortQueries) Add(ctx context.Context, query string, document *ast.QueryDocument) {
	if len(query) <= longestCached {
		c.Cache.Add(ctx, query, document)
	}
}

// streams leaves a body that does not decode to the next transport, as gqlgen's own would log it whole,
// secrets and all.
type streams struct{ transport.SSE }

func (s streams) Supports(r *http.Request) bool {
	if !s.SSE.Supports(r) {
		return false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil && json.Unmarshal(body, new(graphql.RawParams)) == nil
}
