package rest

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"holdfast/backend/auth"
	"holdfast/backend/fault"
)

// addSignIn adds the routes that a browser gets and gives up its cookie by.
func (s *server) addSignIn(routes *gin.RouterGroup) {
	routes.GET("/link", s.signInWithLink)
	routes.POST("/token", s.signInWithToken)
	routes.POST("/sign-out", s.authenticate, s.signOut)
}

func (s *server) signInWithLink(c *gin.Context) {
	cookie, err := s.Auth.SignInWithLink(c.Request.Context(), c.Query("code"))
	switch {
	case err == nil:
		s.setCookie(c, cookie)
		c.Redirect(http.StatusSeeOther, "/")
	case fault.Is(err, fault.Unauthorized) && wantsPage(c):
		c.Redirect(http.StatusSeeOther, "/sign-in?error=link")
	default:
		s.fail(c, err)
	}
}

func (s *server) signInWithToken(c *gin.Context) {
	var form struct {
		Token string `json:"token"`
	}
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, 16<<10)
	if c.ShouldBindJSON(&form) != nil {
		s.fail(c, fault.New(fault.InvalidArgument, `send {"token": "…"} as JSON`))
		return
	}
	cookie, err := s.Auth.SignInWithToken(c.Request.Context(), form.Token)
	if err != nil {
		s.fail(c, err)
		return
	}
	s.setCookie(c, cookie)
	c.Status(http.StatusNoContent)
}

func (s *server) signOut(c *gin.Context) {
	cookie, _ := c.Cookie(s.Auth.CookieName())
	if err := s.Auth.SignOut(c.Request.Context(), cookie); err != nil {
		s.fail(c, err)
		return
	}
	s.setCookie(c, "")
	c.Status(http.StatusNoContent)
}

// setCookie sets the session's cookie, or with "" removes it.
func (s *server) setCookie(c *gin.Context, value string) {
	cookie := &http.Cookie{
		Name: s.Auth.CookieName(), Value: value, Path: "/", MaxAge: int(auth.SessionLifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: s.PublicURL.Scheme == "https",
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(c.Writer, cookie)
}

// SignInLink is a link that signs a browser in, once.
type SignInLink struct {
	URL string `json:"url"`
}

// NewSignInLink returns a link for the caller, on the node at publicURL.
func NewSignInLink(ctx context.Context, service *auth.Service, publicURL string) (SignInLink, error) {
	code, err := service.NewLinkCode(ctx)
	return SignInLink{publicURL + "/auth/link?code=" + code}, err
}

func (s *server) addAccount(a api) {
	handle(a, operation("create-sign-in-link", "POST /sign-in-links", "Get a link that signs a browser in as you, once"),
		func(ctx context.Context, _ *struct{}) (SignInLink, error) {
			return NewSignInLink(ctx, s.Auth, s.PublicURL.String())
		})
}
