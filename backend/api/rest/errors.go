package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"holdfast/backend/api/rest/edgelet"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
)

var statuses = map[fault.Code]int{
	fault.InvalidArgument: http.StatusBadRequest,
	fault.Unauthorized:    http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.ApplyInProgress: http.StatusConflict,
	fault.Failed:          http.StatusBadGateway,
	fault.Refused:         http.StatusUnprocessableEntity,
	fault.RateLimited:     http.StatusTooManyRequests,
	fault.Unavailable:     http.StatusServiceUnavailable,
	fault.OutcomeUnknown:  http.StatusGatewayTimeout,
	fault.Internal:        http.StatusInternalServerError,
}

// Failure is the body of every answer that is an error.
type Failure struct {
	Cause *fault.Error `json:"error"`
}

func (f *Failure) Error() string { return f.Cause.Error() }

// GetStatus implements huma.StatusError.
func (f *Failure) GetStatus() int { return statuses[f.Cause.Code] }

// failure is what the caller may see of err. What they may not see goes to the log, and a refusal to the audit trail.
func (s *server) failure(ctx context.Context, err error) *Failure {
	public := fault.Public(err)
	tried := attemptOf(ctx)
	if public.Code == fault.Internal && !errors.Is(err, context.Canceled) {
		s.Logger.Error("request failed", "action", tried.action, "object", tried.object, "error", err)
	}
	if audit.IsRefusal(err, tried.changes) && !tried.routine {
		s.Audit.Refuse(ctx, tried.action, tried.object, err)
	}
	return &Failure{public}
}

func (s *server) fail(c *gin.Context, err error) {
	failure := s.failure(c.Request.Context(), err)
	if edgelet.IsRoute(c) {
		edgelet.Fail(c, failure.GetStatus(), failure.Cause, err)
		return
	}
	c.AbortWithStatusJSON(failure.GetStatus(), failure)
}

// Huma has one hook for the errors that it finds itself, and it is global.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		if status >= http.StatusInternalServerError {
			return &Failure{fault.Public(nil)}
		}
		public := fault.New(fault.InvalidArgument, "%s", message)
		for _, cause := range causes[:min(len(causes), fault.MostProblems)] {
			// Not the detail's value: it repeats the request, which may hold a secret.
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				public.Problems = append(public.Problems,
					fault.Problem{Path: strings.TrimPrefix(detail.Location, "body."), Message: detail.Message}.Brief())
			}
		}
		return &Failure{public}
	}
}
