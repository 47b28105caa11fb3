// Package graph is the GraphQL API. Each schema file has a Go file of the same name
// with its resolvers. They only translate; the rules are in the services.
package graph

//go:generate go tool gqlgen generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"holdfast/backend/api"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/graph/generated"
)

// Config is what the resolvers stand on.
type Config struct {
	api.Services
	Logger *slog.Logger
	// Closing ends every subscription when it is closed.
	Closing <-chan struct{}
}

// The resolvers reach the services through a named field, so that a query may share a service's name.
type (
	resolver     struct{ services *Config }
	query        resolver
	mutation     resolver
	subscription resolver
)

func (resolver) Offer() generated.OfferResolver                 { return offerFields{} }
func (r resolver) Query() generated.QueryResolver               { return query(r) }
func (r resolver) Mutation() generated.MutationResolver         { return mutation(r) }
func (r resolver) Subscription() generated.SubscriptionResolver { return subscription(r) }

// NewHandler returns the handler of /graphql. The request's context must carry an identity.
func NewHandler(config Config) http.Handler {
	server := handler.New(generated.NewExecutableSchema(generated.Config{Resolvers: resolver{&config}}))
	// A stream is a POST too, so its transport must be asked first.
	server.AddTransport(streams{transport.SSE{KeepAlivePingInterval: 15 * time.Second}})
	server.AddTransport(transport.POST{})
	server.Use(extension.Introspection{})
	server.Use(limits{})
	server.SetParserTokenLimit(mostTokens)
	server.AroundResponses(config.withLoaders)
	server.SetQueryCache(shortQueries{lru.New[*ast.QueryDocument](256)})
	server.SetRecoverFunc(func(_ context.Context, cause any) error {
		return internalError{fmt.Errorf("panic: %v\n%s", cause, debug.Stack())}
	})
	server.AroundFields(config.classifyErrors)
	server.AroundResponses(config.markStale)
	server.AroundResponses(config.boundAnswer)
	server.AroundFields(countText)
	server.SetErrorPresenter(config.presentError)
	return server
}

// internalError is a resolver's error that is not for users. Errors
// that no resolver returned are gqlgen's remarks on the request.
type internalError struct{ error }

func (e internalError) Unwrap() error { return e.error }

// classifyErrors marks the errors that are not for users, and audits the refusals.
func (c Config) classifyErrors(ctx context.Context, next graphql.Resolver) (any, error) {
	result, err := next(ctx)
	if err == nil {
		return result, nil
	}
	if field := graphql.GetFieldContext(ctx); audit.IsRefusal(err, field.Object == "Mutation") {
		object, _ := cmp.Or(field.Args["id"], field.Args["name"]).(string)
		c.Audit.Refuse(ctx, field.Field.Name, object, err)
	}
	if fault.Is(err, fault.Internal) {
		err = internalError{err}
	}
	return result, err
}

func (c Config) presentError(ctx context.Context, err error) *gqlerror.Error {
	presented := graphql.DefaultErrorPresenter(ctx, err)
	public := fault.Public(err)
	if _, internal := errors.AsType[internalError](err); internal {
		if !errors.Is(err, context.Canceled) {
			c.Logger.Error("request failed", "field", presented.Path.String(), "error", err)
		}
	} else if public.Code == fault.Internal {
		public = fault.New(fault.InvalidArgument, "%s", fault.Shorten(withoutRequestBody(presented.Message)))
	}
	presented.Message = public.Message
	presented.Extensions = map[string]any{"code": public.Code}
	if len(public.Problems) > 0 {
		presented.Extensions["problems"] = public.Problems
	}
	return presented
}

// withoutRequestBody trims gqlgen's message about malformed JSON, which repeats the body, secrets and all.
func withoutRequestBody(message string) string {
	if strings.HasPrefix(message, "json request body could not be decoded") {
		return `the body is not JSON of the form {"query": "…", "variables": {…}}`
	}
	return message
}
