package rest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
)

// notConsole lists the first segments of the paths that are never one of the console's pages.
var notConsole = []string{"api", "v1", "graphql", "auth", "health", "metrics", "assets"}

// contentPolicy allows nothing inline but the style elements that carry the page's nonce,
// which the component libraries make.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; connect-src 'self'; " +
	"font-src 'self'; " +
	"img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// console serves the console's files. Any other page gets index.html, and the console routes it.
func (s *server) console(c *gin.Context) {
	name := strings.TrimPrefix(c.Request.URL.Path, "/")
	content, err := fs.ReadFile(s.Console, name)
	first, _, _ := strings.Cut(name, "/")
	if err != nil && !slices.Contains(notConsole, first) {
		name = "index.html"
		content, err = fs.ReadFile(s.Console, name)
	}
	method := c.Request.Method
	if err != nil || method != http.MethodGet && method != http.MethodHead {
		s.noSuchRoute(c)
		return
	}
	if name == "index.html" {
		nonce := rand.Text()
		c.Header("Content-Security-Policy", fmt.Sprintf(contentPolicy, nonce))
		c.Data(http.StatusOK, "text/html; charset=utf-8", bytes.ReplaceAll(content, []byte("STYLE_NONCE"), []byte(nonce)))
		return
	}
	// File names stay the same from one version to the next, so a browser must ask each time.
	c.Header("Cache-Control", "no-cache")
	c.Header("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(c.Writer, c.Request, name, time.Time{}, bytes.NewReader(content))
}

func (s *server) noSuchRoute(c *gin.Context) {
	s.authenticate(c)
	if !c.IsAborted() {
		s.fail(c, fault.New(fault.NotFound,
			"there is no route %s %s; %s/openapi.json lists them", c.Request.Method, c.Request.URL.Path, apiPrefix))
	}
}

func wantsPage(c *gin.Context) bool { return strings.Contains(c.GetHeader("Accept"), "text/html") }
