package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
)

// recoverPanic stands in for Gin's, which would log the request's cookies.
func (s *server) recoverPanic(c *gin.Context) {
	defer func() {
		cause := recover()
		switch cause {
		case nil:
		case http.ErrAbortHandler:
			panic(cause)
		default:
			s.fail(c, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	c.Next()
}

func (s *server) securityHeaders(c *gin.Context) {
	c.Header("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Referrer-Policy", "same-origin")
	c.Header("Cross-Origin-Opener-Policy", "same-origin")
	c.Header("Cache-Control", "no-store")
	if s.secure(c) {
		c.Header("Strict-Transport-Security", "max-age=31536000")
	}
}

// secure reports whether the client speaks HTTPS, to this node or to a proxy before it.
func (s *server) secure(c *gin.Context) bool {
	if c.Request.TLS != nil || s.PublicURL.Scheme == "https" {
		return true
	}
	peer, err := netip.ParseAddr(c.RemoteIP())
	if err != nil {
		return false
	}
	isPeer := func(proxy netip.Prefix) bool { return proxy.Contains(peer.Unmap()) }
	return slices.ContainsFunc(s.TrustedProxies, isPeer) && c.GetHeader("X-Forwarded-Proto") == "https"
}

// sameOriginOnly keeps other sites from making a signed-in browser change things.
func (s *server) sameOriginOnly() (gin.HandlerFunc, error) {
	protection := http.NewCrossOriginProtection()
	err := protection.AddTrustedOrigin(s.PublicURL.String())
	return func(c *gin.Context) {
		if protection.Check(c.Request) != nil {
			s.fail(c, fault.New(fault.Forbidden,
				"this request came from another site's page; behind a proxy, start the node with --public-url"))
		}
	}, err
}

// attempt is what a request tries to do, as the record of its refusal would say.
type attempt struct {
	action, object string
	changes        bool
	// routine is set when a refusal is expected, and needs no audit record.
	routine bool

	// Once the credential is checked, who holds it, or else why that is unknown.
	identified bool
	who        identity.Identity
	unknown    error
}

type attemptKey struct{}

func attemptOf(ctx context.Context) *attempt { return ctx.Value(attemptKey{}).(*attempt) }

func noteSignIn(c *gin.Context, object string) {
	current := attemptOf(c.Request.Context())
	current.action = "sign-in"
	current.object = object
}

func (s *server) noteRequest(c *gin.Context) {
	current := &attempt{action: c.Request.Method, object: c.Request.URL.Path, changes: c.Request.Method != http.MethodGet}
	c.Request = c.Request.WithContext(context.WithValue(s.Admission.Limit(c.Request.Context()), attemptKey{}, current))
	setIdentity(c, identity.Identity{})
	ctx := c.Request.Context()
	defer admission.End(ctx)
	c.Writer = bulkWriter{c.Writer, ctx}
	c.Next()
}

func setIdentity(c *gin.Context, who identity.Identity) {
	who.Address = c.ClientIP()
	c.Request = c.Request.WithContext(identity.With(c.Request.Context(), who))
}

// authenticate lets a request through only with an identity.
func (s *server) authenticate(c *gin.Context) {
	who, err := s.identify(c)
	if err != nil {
		// This is how the console learns that it must show the sign-in page.
		attemptOf(c.Request.Context()).routine = c.FullPath() == "/graphql" && c.GetHeader("Authorization") == ""
		c.Header("WWW-Authenticate", `Bearer realm="holdfast"`)
		s.fail(c, err)
		return
	}
	setIdentity(c, who)
}

// credential returns the request's token or sign-in, or "".
func (s *server) credential(c *gin.Context) string {
	if scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return s.cookie(c, sessionCookie)
}

var errNoCredential = fault.New(fault.Unauthorized,
	"sign in with `holdfast login`, or send a token as `Authorization: Bearer`; "+
		"the first one is admin.token in the node's data folder")

// identify checks the request's credential once, however often it is asked.
func (s *server) identify(c *gin.Context) (identity.Identity, error) {
	current := attemptOf(c.Request.Context())
	if !current.identified {
		current.identified = true
		current.unknown = errNoCredential
		if credential := s.credential(c); credential != "" {
			current.who, current.unknown = s.Auth.Identify(c.Request.Context(), credential)
		}
	}
	return current.who, current.unknown
}

// viewersOnly is the role rule of the routes that no service stands behind.
func (s *server) viewersOnly(c *gin.Context) {
	if err := identity.Require(c.Request.Context(), identity.Viewer, "use this route"); err != nil {
		s.fail(c, err)
	}
}
