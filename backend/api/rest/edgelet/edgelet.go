// Package edgelet serves the routes that scripts for Edgelet call, in Edgelet's own envelope.
// They are about the node that answers.
package edgelet

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/api"
	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane"
)

// Prefix is the path that the routes are below.
const Prefix = "/v1"

type server struct {
	api.Services
	version string
	// fail logs and audits an error, and answers with Fail.
	fail func(*gin.Context, error)
}

// route returns what goes in the envelope.
type route func(*gin.Context) (any, error)

// accepted marks an answer about work that goes on.
type accepted struct{ data any }

// bare marks an answer that Edgelet gives without its envelope.
type bare struct{ data any }

// answered marks a request that its route has answered itself.
type answered struct{}

// Add adds the routes, as Edgelet spells them. In "images:pull" the colon is no parameter.
func Add(v1 *gin.RouterGroup, services api.Services, version string, fail func(*gin.Context, error)) {
	s := &server{Services: services, version: version, fail: fail}
	for _, routes := range []map[string]route{
		s.deployRoutes(), s.fogRoutes(), s.imageRoutes(), s.systemRoutes(), s.streamRoutes(),
	} {
		for pattern, serve := range routes {
			method, path, _ := strings.Cut(pattern, " ")
			path = strings.NewReplacer(":", `\:`, "{", ":", "}", "").Replace(path)
			v1.Handle(method, path, s.inEnvelope(serve))
		}
	}
}

func (s *server) inEnvelope(serve route) gin.HandlerFunc {
	return func(c *gin.Context) {
		data, err := serve(c)
		if err != nil {
			s.fail(c, err)
			return
		}
		switch marked := data.(type) {
		case answered:
		case bare:
			c.JSON(http.StatusOK, marked.data)
		case accepted:
			c.JSON(http.StatusAccepted, gin.H{"success": true, "data": marked.data})
		default:
			c.JSON(http.StatusOK, gin.H{"success": true, "data": data})
		}
	}
}

// IsRoute reports whether a request is for one of these routes.
func IsRoute(c *gin.Context) bool {
	return strings.HasPrefix(c.Request.URL.Path, Prefix+"/")
}

// Fail answers with what the caller may see of an error, and with details from its cause.
func Fail(c *gin.Context, status int, public *fault.Error, cause error) {
	details := gin.H{}
	problems := public.Problems
	if len(problems) > 0 {
		details["problems"] = problems
	}
	if busy, ok := errors.AsType[*controlplane.BusyError](cause); ok {
		details["activeOperationId"] = busy.OperationID
	}
	c.AbortWithStatusJSON(status, gin.H{"success": false, "error": struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
		Details gin.H      `json:"details"`
	}{public.Code, public.Error(), details}})
}

// bodyOf reads a JSON body, which may be empty. An error names keys, and never repeats a value.
func bodyOf[T any](c *gin.Context) (body T, _ error) {
	decoder := json.NewDecoder(c.Request.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	if err == nil || errors.Is(err, io.EOF) {
		return body, nil
	}
	if key, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return body, fault.New(fault.InvalidArgument, "Holdfast does not take the key %s here; remove it", key)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return body, fault.New(fault.InvalidArgument, "%s has the wrong type of value", mismatch.Field)
	}
	return body, fault.New(fault.InvalidArgument, "the body must be a JSON object")
}

// booleanOf reads a query's or a form's value. None is false.
func booleanOf(name, text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "false", "0", "no":
		return false, nil
	case "true", "1", "yes":
		return true, nil
	}
	return false, fault.New(fault.InvalidArgument, "%s must be true or false", name)
}

func numberOf(name, text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "%s must be a whole number", name)
	}
	return number, nil
}

func orZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
