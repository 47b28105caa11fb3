package rest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane"
)

// edgeletPrefix holds the routes that scripts for Edgelet call. They speak of the node that answers.
const edgeletPrefix = "/v1"

// edgeletRoute returns what goes in the envelope.
type edgeletRoute func(*gin.Context) (any, error)

// accepted marks an answer about work that goes on.
type accepted struct{ data any }

// addEdgelet takes each route as Edgelet spells it. In "images:pull" the colon is no parameter.
func (s *server) addEdgelet(v1 *gin.RouterGroup) {
	for _, routes := range []map[string]edgeletRoute{s.deployRoutes(), s.fogRoutes(), s.imageRoutes()} {
		for route, serve := range routes {
			method, path, _ := strings.Cut(route, " ")
			path = strings.NewReplacer(":", `\:`, "{", ":", "}", "").Replace(path)
			v1.Handle(method, path, s.inEnvelope(serve))
		}
	}
}

func (s *server) inEnvelope(serve edgeletRoute) gin.HandlerFunc {
	return func(c *gin.Context) {
		data, err := serve(c)
		if err != nil {
			s.fail(c, err)
			return
		}
		status := http.StatusOK
		if ongoing, ok := data.(accepted); ok {
			status = http.StatusAccepted
			data = ongoing.data
		}
		c.JSON(status, gin.H{"success": true, "data": data})
	}
}

func isEdgeletRoute(c *gin.Context) bool {
	return strings.HasPrefix(c.Request.URL.Path, edgeletPrefix+"/")
}

func failAsEdgelet(c *gin.Context, failure *Failure, cause error) {
	details := gin.H{}
	problems := failure.Cause.Problems
	if len(problems) > 0 {
		details["problems"] = problems
	}
	if busy, ok := errors.AsType[*controlplane.BusyError](cause); ok {
		details["activeOperationId"] = busy.OperationID
	}
	c.AbortWithStatusJSON(failure.GetStatus(), gin.H{"success": false, "error": struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
		Details gin.H      `json:"details"`
	}{failure.Cause.Code, failure.Error(), details}})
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
