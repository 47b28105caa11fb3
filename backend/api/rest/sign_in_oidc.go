package rest

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/wire"
)

const callbackPath = "/auth/oidc/callback"

// flowCookie is named for its flow, so that two tabs can sign in at once.
func flowCookie(state string) cookie {
	return cookie{fmt.Sprintf("_flow_%.8s", state), callbackPath, wire.FlowLifetime}
}

func (s *server) startFlow(c *gin.Context) {
	// The provider sends the browser back to the public URL, so that is where the cookie must be set.
	query := c.Request.URL.Query()
	if c.Request.Host != s.PublicURL.Host && !query.Has("moved") {
		query.Set("moved", "1")
		c.Redirect(http.StatusSeeOther, s.PublicURL.String()+c.Request.URL.Path+"?"+query.Encode())
		return
	}
	port, _ := strconv.ParseUint(c.Query("port"), 10, 16) // a browser's own sign-in has none
	to := auth.Destination{
		Page:      ownPage(c.Query("next")),
		Port:      uint16(port),
		Challenge: fmt.Sprintf("%.43s", c.Query("challenge")),
	}
	departure, err := s.Auth.BeginFlow(c.Request.Context(), s.PublicURL.String()+callbackPath, to)
	if err != nil {
		s.abandonFlow(c, to, err)
		return
	}
	s.depart(c, departure)
}

func (s *server) depart(c *gin.Context, departure *auth.Departure) {
	s.setCookie(c, flowCookie(departure.State), departure.Note)
	c.Redirect(http.StatusSeeOther, departure.Page)
}

// takeLogout is where the provider posts its back-channel logouts.
func (s *server) takeLogout(c *gin.Context) {
	c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, 16<<10)
	if err := s.Auth.TakeLogout(c.Request.Context(), c.PostForm("logout_token")); err != nil {
		s.fail(c, err)
		return
	}
	c.Status(http.StatusOK)
}

// ownPage keeps a path that anyone can write into a link from leading to another site.
func ownPage(path string) string {
	parsed, err := url.Parse(path)
	if err != nil || len(path) > 1000 || !strings.HasPrefix(path, "/") || parsed.Host != "" {
		return "/"
	}
	return path
}

// longestCookie is what every browser keeps.
const longestCookie = 3800

func (s *server) finishFlow(c *gin.Context) {
	noteSignIn(c, "")
	state := c.Query("state")
	note := s.cookie(c, flowCookie(state))
	if note != "" {
		s.setCookie(c, flowCookie(state), "")
	}
	answer := oidc.Answer{Code: c.Query("code"), Error: c.Query("error")}
	arrival, err := s.Auth.FinishFlow(c.Request.Context(), note, state, answer)
	switch {
	case err != nil:
		s.abandonFlow(c, arrival.Destination, err)
	case arrival.Again != nil:
		s.depart(c, arrival.Again)
	case arrival.Session == nil:
		toCommand(c, arrival.Destination, "code", arrival.Code)
	default:
		s.setCookie(c, sessionCookie, arrival.Session.Token)
		if len(arrival.IDToken) < longestCookie {
			s.setCookie(c, idTokenCookie, arrival.IDToken)
		}
		c.Redirect(http.StatusSeeOther, s.PublicURL.String()+arrival.Page)
	}
}

func (s *server) abandonFlow(c *gin.Context, to auth.Destination, err error) {
	if to.Port == 0 {
		s.turnAway(c, err)
		return
	}
	public := s.failure(c.Request.Context(), err).Cause
	toCommand(c, to, "error", string(public.Code)+" "+public.Message)
}

// toCommand sends the browser to the `holdfast login` on its own machine.
func toCommand(c *gin.Context, to auth.Destination, name, value string) {
	c.Redirect(http.StatusSeeOther,
		fmt.Sprintf("http://127.0.0.1:%d/?%s", to.Port, url.Values{name: {value}, "challenge": {to.Challenge}}.Encode()))
}
