package rest

import (
	"context"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"holdfast/backend/core/approval"
	"holdfast/backend/wire"
)

const apiPrefix = "/api/v1"

// routes is /api/v1, whose OpenAPI description is made from the routes' own types.
type routes struct {
	huma   huma.API
	server *server
}

func (s *server) newAPI(router *gin.Engine, group *gin.RouterGroup) routes {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	// A stored request has the JSON of the wire type, so an answer may hold either.
	schemas.RegisterTypeAlias(reflect.TypeFor[approval.Request](), reflect.TypeFor[wire.Approval]())
	return routes{server: s, huma: humagin.NewWithGroup(router, group, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:  "3.1.0",
			Info:     &huma.Info{Title: "Holdfast", Version: s.Version},
			Servers:  []*huma.Server{{URL: apiPrefix}},
			Security: []map[string][]string{{"token": {}}},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats:                      s.formats(),
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	})}
}

// operation describes a route, such as "POST /approvals/{name}/approve". Gin wants one name
// for the parameters at one place in a path, so the one after a kind's plural is always {name}.
func operation(id, route, summary string) huma.Operation {
	method, routePath, _ := strings.Cut(route, " ")
	// Huma's own limits on the body are off, as limitBodies has read it already.
	return huma.Operation{
		OperationID:     id,
		Method:          method,
		Path:            routePath,
		Summary:         summary,
		DefaultStatus:   http.StatusOK,
		MaxBodyBytes:    -1,
		BodyReadTimeout: -1,
	}
}

// handle adds a route whose answer is what serve returns, as JSON.
func handle[In, Out any](a routes, op huma.Operation, serve func(context.Context, *In) (Out, error)) {
	type answer struct{ Body Out }
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*answer, error) {
		attemptOf(ctx).action = op.OperationID
		out, err := serve(ctx, in)
		if err != nil {
			return nil, a.server.failure(ctx, err)
		}
		return &answer{out}, nil
	})
}

// List is the shape of every list.
type List[T any] = wire.List[T]

func orZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}

// download describes a file that a browser saves.
type download struct{ contentType, name string }

// handleStream adds a route whose answer is written as it comes. It ends when the caller's credential does.
// A failure halfway breaks the connection, so that no client takes a part for the whole.
func handleStream[In any](
	a routes, op huma.Operation, serve func(context.Context, *In) (download, func(io.Writer) error, error),
) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		attemptOf(ctx).action = op.OperationID
		ctx, cancel := a.server.Auth.WhileValid(ctx)
		file, write, err := serve(ctx, in)
		if err != nil {
			defer cancel()
			return nil, a.server.failure(ctx, err)
		}
		return &huma.StreamResponse{Body: func(out huma.Context) {
			defer cancel()
			out.SetHeader("Content-Type", file.contentType)
			if file.name != "" {
				out.SetHeader("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.name}))
			}
			if err := write(out.BodyWriter()); err != nil {
				a.server.Logger.Debug("a stream broke off", "route", op.OperationID, "error", err)
				panic(http.ErrAbortHandler)
			}
		}}, nil
	})
}
