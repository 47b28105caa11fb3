package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
)

// The limits on a request's body. docs/limits.md states them.
const (
	largestBody  = manifest.LargestInput
	ordinaryBody = 1 << 20
	// bodyTimeout is how long a body may take to arrive, and how long it may wait for memory.
	bodyTimeout    = time.Minute
	mostJSONValues = 500_000

	// A body can take 200 times its size once it is parsed, so those above smallBody share a budget: the node takes
	// as many at once as add up to budgetBytes, or a larger one alone. A failover's requests are small, and never wait.
	smallBody   = 64 << 10
	budgetBytes = 4 << 20
)

// bodyRule is what a route takes. The zero value is JSON, of up to ordinaryBody.
type bodyRule struct {
	// large allows an operator largestBody.
	large bool
	// files are bounded by the package that reads them.
	files bool
	// streamed goes to the Docker engine as it comes, and may be of any size.
	streamed bool
}

var bodyRules = map[string]bodyRule{
	"/graphql":                          {large: true},
	apiPrefix + "/progress":             {large: true},
	apiPrefix + "/apply":                {large: true, files: true},
	apiPrefix + "/fleet/impact":         {large: true, files: true},
	apiPrefix + "/fleet/import":         {large: true, files: true},
	apiPrefix + "/fleet/import/columns": {large: true, files: true},
	apiPrefix + "/images/load":          {streamed: true},
}

// expectBody keeps anyone from holding a connection with a body that never ends. The server
// reads on after the answer, so this is for every route, and for requests that are refused too.
func expectBody(c *gin.Context) {
	if c.Request.ContentLength != 0 {
		setReadDeadline(c, time.Now().Add(bodyTimeout))
	}
}

func setReadDeadline(c *gin.Context, deadline time.Time) {
	_ = http.NewResponseController(c.Writer).SetReadDeadline(deadline) // fails only on a connection that is gone
}

// limitBodies returns the middleware that reads each body whole,
// so that a handler sees only one that is within the limits.
func (s *server) limitBodies() gin.HandlerFunc {
	budget := semaphore.NewWeighted(budgetBytes)
	return func(c *gin.Context) {
		rule := bodyRules[c.FullPath()]
		if c.Request.ContentLength == 0 {
			return
		}
		if rule.streamed {
			if identity.Require(c.Request.Context(), identity.Operator, "load images") == nil {
				setReadDeadline(c, time.Time{})
			}
			return
		}
		in := &intake{Context: c, rule: rule, budget: budget}
		defer in.release()
		body, err := in.read()
		if err == nil && !rule.files {
			err = checkJSON(body)
		}
		if err != nil {
			s.fail(c, err)
			return
		}
		setReadDeadline(c, time.Time{})
		c.Request.Body = io.NopCloser(bytes.NewReader(body))
		if in.held > 0 {
			c.Writer = answerWriter{c.Writer, in.release}
		}
		c.Next()
	}
}

// intake is one body on its way in.
type intake struct {
	*gin.Context
	rule   bodyRule
	budget *semaphore.Weighted
	held   int64
	ended  sync.Once
}

// read lets only an operator hold part of the budget while a body arrives, since a slow sender keeps others waiting.
func (in *intake) read() (body []byte, err error) {
	if in.Request.ContentLength <= ordinaryBody {
		body, err = in.readMore(nil, ordinaryBody)
		if err != nil {
			return nil, err
		}
		if len(body) <= ordinaryBody {
			return body, in.reserve(int64(len(body)))
		}
	}
	switch {
	case !in.rule.large:
		return nil, tooLarge(ordinaryBody)
	case in.Request.ContentLength > largestBody:
		return nil, tooLarge(largestBody)
	}
	action := fmt.Sprintf("send more than %d MiB", ordinaryBody>>20)
	if err := identity.Require(in.Request.Context(), identity.Operator, action); err != nil {
		return nil, err
	}
	size := in.Request.ContentLength
	if size < 0 {
		size = largestBody
	}
	if err := in.reserve(size); err != nil {
		return nil, err
	}
	expectBody(in.Context)
	body, err = in.readMore(body, largestBody)
	if len(body) > largestBody {
		return nil, tooLarge(largestBody)
	}
	return body, err
}

// readMore stops at one byte past the limit.
func (in *intake) readMore(start []byte, limit int) ([]byte, error) {
	body := bytes.NewBuffer(start)
	if in.held > 0 {
		body.Grow(int(max(in.Request.ContentLength, 0)) + bytes.MinRead)
	}
	_, err := body.ReadFrom(io.LimitReader(in.Request.Body, int64(limit+1-len(start))))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fault.New(fault.InvalidArgument,
			"the body did not arrive within %.0f seconds; send it in parts", bodyTimeout.Seconds())
	case err != nil:
		return nil, fault.New(fault.InvalidArgument, "the body broke off; send it again")
	}
	return body.Bytes(), nil
}

func tooLarge(limit int) error {
	return fault.New(fault.InvalidArgument,
		"the body is larger than %d MiB, which is the most that this route takes; send it in parts", limit>>20)
}

func (in *intake) reserve(size int64) error {
	if size <= smallBody {
		return nil
	}
	ctx, cancel := context.WithTimeout(in.Request.Context(), bodyTimeout)
	defer cancel()
	if in.budget.Acquire(ctx, min(size, budgetBytes)) != nil {
		return fault.New(fault.Unavailable, "the node is busy with other large requests, and nothing was done; try again")
	}
	in.held = min(size, budgetBytes)
	return nil
}

func (in *intake) release() { in.ended.Do(func() { in.budget.Release(in.held) }) }

// answerWriter frees the budget as the answer starts, since a stream, or a slow reader, may go on for long.
type answerWriter struct {
	gin.ResponseWriter
	started func()
}

func (w answerWriter) Write(content []byte) (int, error) {
	w.started()
	return w.ResponseWriter.Write(content)
}

func (w answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// checkJSON refuses JSON that would be too much to decode. Whether it is well formed is for the decoder to say.
func checkJSON(body []byte) error {
	start := bytes.TrimSpace(body)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil // one value at most, or a manifest in YAML
	}
	values, depth := measureJSON(body)
	switch {
	case depth > manifest.MostNesting:
		return fault.New(fault.InvalidArgument,
			"the body is nested more than %d deep; check its brackets", manifest.MostNesting)
	case values > mostJSONValues:
		return fault.New(fault.InvalidArgument, "the body holds more than %d values; send it in parts", mostJSONValues)
	}
	return nil
}

// measureJSON counts the members of all objects and arrays, with an empty one as one, and finds how deep they go.
func measureJSON(body []byte) (values, deepest int) {
	depth, inString := 0, false
	for i := 0; i < len(body); i++ {
		b := body[i]
		switch {
		case b == '"':
			inString = !inString
		case inString:
			if b == '\\' {
				i++
			}
		case b == '{' || b == '[':
			values = values + 1
			depth = depth + 1
			deepest = max(deepest, depth)
		case b == '}' || b == ']':
			depth--
		case b == ',':
			values++
		}
	}
	return values, deepest
}
