package rest

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/fault"
	"holdfast/backend/identity"
)

// largestBody bounds a request. Ten thousand hosts take about 4 MB.
const largestBody = 64 << 20

func limitBody(c *gin.Context) {
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, largestBody)
}

// recoverPanic stands in for Gin's, which would log the request's cookies.
func (s *server) recoverPanic(c *gin.Context) {
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(c, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	c.Next()
}

// The console's component library sets its theme through style elements; scripts get no such leave.
const contentPolicy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; " +
	"object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

func securityHeaders(c *gin.Context) {
	c.Header("Content-Security-Policy", contentPolicy)
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Referrer-Policy", "same-origin")
	c.Header("Cache-Control", "no-store")
}

// sameOriginOnly keeps other sites from making a signed-in browser change things.
func (s *server) sameOriginOnly() (gin.HandlerFunc, error) {
	protection := http.NewCrossOriginProtection()
	err := protection.AddTrustedOrigin(s.PublicURL.String())
	return func(c *gin.Context) {
		if protection.Check(c.Request) != nil {
			s.fail(c, fault.New(fault.Forbidden, "this request came from another site's page; behind a proxy, start the node with --public-url"))
		}
	}, err
}

func noteAddress(c *gin.Context) {
	setIdentity(c, identity.Identity{})
}

func setIdentity(c *gin.Context, who identity.Identity) {
	who.Address = c.ClientIP()
	c.Request = c.Request.WithContext(identity.With(c.Request.Context(), who))
}

// authenticate lets a request through only with an identity.
func (s *server) authenticate(c *gin.Context) {
	who, err := s.identify(c)
	if err != nil {
		c.Header("WWW-Authenticate", `Bearer realm="holdfast"`)
		s.fail(c, err)
		return
	}
	setIdentity(c, who)
}

func (s *server) identify(c *gin.Context) (identity.Identity, error) {
	if scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.Auth.ByToken(c.Request.Context(), strings.TrimSpace(token))
	}
	if cookie, err := c.Cookie(s.Auth.CookieName()); err == nil {
		return s.Auth.ByCookie(c.Request.Context(), cookie)
	}
	return identity.Identity{}, fault.New(fault.Unauthorized,
		"sign in, or send a token as `Authorization: Bearer`; the first one is admin.token in the node's data folder")
}
