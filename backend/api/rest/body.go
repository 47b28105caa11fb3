package rest

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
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
	// A body asks for that budget only once it has arrived, so a slow sender keeps nobody waiting.
	// Until then it takes from arrivalBytes what it has sent. When those are gone, one body at a time goes on.
	arrivalBytes = 64 << 20
)

// bodyRule is what a route takes. The zero value is JSON, of up to ordinaryBody.
type bodyRule struct {
	// large allows an operator largestBody.
	large bool
	// files are bounded by the package that reads them.
	files bool
	// streamed goes to the Docker engine or the disk as it comes, and may be of any size.
	streamed bool
}

var bodyRules = map[string]bodyRule{
	"/graphql":                          {large: true},
	apiPrefix + "/progress":             {large: true},
	apiPrefix + "/apply":                {large: true, files: true},
	apiPrefix + "/fleet/impact":         {large: true, files: true},
	apiPrefix + "/fleet/import":         {large: true, files: true},
	apiPrefix + "/fleet/import/columns": {large: true, files: true},
	apiPrefix + "/controlplane/restore": {streamed: true},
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
	shared := &bodyBudgets{
		parsing:  semaphore.NewWeighted(budgetBytes),
		arriving: semaphore.NewWeighted(arrivalBytes),
		overflow: semaphore.NewWeighted(1),
	}
	return func(c *gin.Context) {
		rule := bodyRules[c.FullPath()]
		if c.Request.ContentLength == 0 {
			return
		}
		if rule.streamed {
			if identity.RequireOn(c.Request.Context(), "load images", identity.ControlPlane) == nil {
				setReadDeadline(c, time.Time{})
			}
			return
		}
		in := &intake{Context: c, rule: rule, bodyBudgets: shared}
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
			c.Request = c.Request.WithContext(catalog.BeforeWaiting(c.Request.Context(), in.release))
		}
		c.Next()
	}
}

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
