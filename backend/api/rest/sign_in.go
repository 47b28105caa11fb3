package rest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/wire"
)

// addSignIn adds the routes by which a browser gets its cookie, and `holdfast login` its token.
func (s *server) addSignIn(routes *gin.RouterGroup) {
	routes.GET("/methods", s.signInMethods)
	routes.GET("/link", s.signInWithLink)
	routes.POST("/token", s.signInWith(func(ctx context.Context, form signInForm) (*wire.Session, error) {
		return s.Auth.SignInWithToken(ctx, form.Token)
	}))
	routes.POST("/password", s.signInWith(func(ctx context.Context, form signInForm) (*wire.Session, error) {
		return s.Auth.SignInWithPassword(ctx, form.Username, form.Password)
	}))
	routes.GET("/oidc/start", s.startFlow)
	routes.GET("/oidc/callback", s.finishFlow)
	routes.POST("/oidc/backchannel-logout", s.takeLogout)
	routes.POST("/oidc/code", s.signInWith(func(ctx context.Context, form signInForm) (*wire.Session, error) {
		return s.Auth.SignInWithCode(ctx, form.Code, form.Verifier)
	}))
	routes.POST("/sign-out", s.authenticate, s.viewersOnly, s.signOut)
}

// The cookies beside the session's. Each is sent to one path alone.
var (
	noticeCookie  = cookie{"_notice", "/auth/methods", time.Minute}
	idTokenCookie = cookie{"_id", "/auth/sign-out", auth.SessionLifetime}
	sessionCookie = cookie{"", "/", auth.SessionLifetime}
)

type cookie struct {
	suffix, path string
	lifetime     time.Duration
}

// setCookie sets a cookie, or with "" removes it.
func (s *server) setCookie(c *gin.Context, which cookie, value string) {
	seconds := int(which.lifetime.Seconds())
	if value == "" {
		seconds = -1
	}
	c.SetSameSite(http.SameSiteLaxMode)
	c.SetCookie(s.Auth.CookieName()+which.suffix, value, seconds, which.path, "", s.secure(c), true)
}

func (s *server) cookie(c *gin.Context, which cookie) string {
	value, _ := c.Cookie(s.Auth.CookieName() + which.suffix) // the only error is that there is none
	return value
}

// signInMethods also hands over why the last try failed. That is not in a URL, where anyone could write it.
func (s *server) signInMethods(c *gin.Context) {
	notice := s.cookie(c, noticeCookie)
	s.setCookie(c, noticeCookie, "")
	c.JSON(http.StatusOK, gin.H{"oidc": s.Auth.HasProvider(), "notice": notice})
}

// turnAway ends a sign-in that a browser came to by a link.
func (s *server) turnAway(c *gin.Context, err error) {
	if !wantsPage(c) {
		s.fail(c, err)
		return
	}
	s.setCookie(c, noticeCookie, s.failure(c.Request.Context(), err).Cause.Message)
	c.Redirect(http.StatusSeeOther, "/sign-in")
}

func (s *server) signInWithLink(c *gin.Context) {
	noteSignIn(c, "")
	session, err := s.Auth.SignInWithLink(c.Request.Context(), c.Query("code"))
	if err != nil {
		s.turnAway(c, err)
		return
	}
	s.setCookie(c, sessionCookie, session.Token)
	c.Redirect(http.StatusSeeOther, "/")
}

type signInForm struct {
	Token, Username, Code, Verifier string
	Password                        secret.Value
	// Bearer asks for the session in the answer, and not in a cookie.
	Bearer bool
}

func (s *server) signInWith(signIn func(context.Context, signInForm) (*wire.Session, error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		var form signInForm
		c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, 16<<10)
		if c.ShouldBindJSON(&form) != nil {
			s.fail(c, fault.New(fault.InvalidArgument, `send JSON, such as {"username": "…", "password": "…"}`))
			return
		}
		session, err := signIn(c.Request.Context(), form)
		noteSignIn(c, "")
		wrong, ok := errors.AsType[*auth.WrongPassword](err)
		if ok && wrong.Name != "" {
			noteSignIn(c, "User "+wrong.Name)
		}
		switch {
		case err != nil:
			s.fail(c, err)
		case form.Bearer:
			c.JSON(http.StatusOK, session)
		default:
			s.setCookie(c, sessionCookie, session.Token)
			c.Status(http.StatusNoContent)
		}
	}
}

// signOut answers with the page that signs the person out at the identity provider too, if there is one.
func (s *server) signOut(c *gin.Context) {
	if err := s.Auth.SignOut(c.Request.Context()); err != nil {
		s.fail(c, err)
		return
	}
	page := s.Auth.SignOutPage(c.Request.Context(), s.cookie(c, idTokenCookie), s.PublicURL.String()+"/sign-in")
	s.setCookie(c, sessionCookie, "")
	s.setCookie(c, idTokenCookie, "")
	if page == "" {
		c.Status(http.StatusNoContent)
		return
	}
	c.JSON(http.StatusOK, gin.H{"data": gin.H{"next": page}})
}

// NewSignInLink returns a link for the caller, on the node at publicURL.
func NewSignInLink(ctx context.Context, service *auth.Service, publicURL string) (wire.SignInLink, error) {
	code, err := service.NewLinkCode(ctx)
	return wire.SignInLink{URL: publicURL + "/auth/link?code=" + code}, err
}
