// Package rest is the node's HTTP side: health, sign-in, /api/v1, Edgelet's /v1, and the
// places of GraphQL and the console. Handlers only translate; the rules are in the services.
package rest

import (
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/gin-gonic/gin"

	"holdfast/backend/api"
	"holdfast/backend/api/rest/edgelet"
	"holdfast/backend/base/fault"
)

// Config is what the routes stand on.
type Config struct {
	api.Services
	Version string
	// PublicURL is where browsers reach this node.
	PublicURL *url.URL
	Logger    *slog.Logger
	GraphQL   http.Handler
	Console   fs.FS

	// TrustedProxies are believed about a client's address and scheme.
	TrustedProxies []netip.Prefix
}

type server struct{ Config }

// NewHandler returns all of the node's routes.
func NewHandler(config Config) (http.Handler, error) {
	gin.SetMode(gin.ReleaseMode)
	s := &server{config}
	router := gin.New()
	router.RemoteIPHeaders = []string{"X-Forwarded-For"}
	router.UseEscapedPath = true // a name may hold a slash
	var proxies []string
	for _, proxy := range s.TrustedProxies {
		proxies = append(proxies, proxy.String())
	}
	if err := router.SetTrustedProxies(proxies); err != nil {
		return nil, err
	}
	guardOrigin, err := s.sameOriginOnly()
	if err != nil {
		return nil, err
	}
	router.Use(s.measure, s.noteRequest, s.recoverPanic, s.securityHeaders, expectBody, s.limitRate(), guardOrigin)

	router.GET("/health/live", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "live"}) })
	router.GET("/health/ready", s.ready)
	s.addBalancerChecks(router)
	s.addSignIn(router.Group("/auth", s.refuseIfFailed))
	router.NoRoute(s.console)

	signedIn := router.Group("", s.refuseIfFailed, s.authenticate, s.limitBodies(), s.markStale)
	signedIn.GET("/metrics", s.viewersOnly, s.metrics())
	signedIn.POST("/graphql", s.viewersOnly, gin.WrapH(s.GraphQL))

	v1 := s.newAPI(router, signedIn.Group(apiPrefix))
	s.addCatalog(v1)
	s.addCluster(v1)
	s.addNode(v1)
	s.addApprovals(v1)
	s.addPlans(v1)
	s.addPlanRequests(v1)
	s.addDatabases(v1)
	s.addEntries(v1)
	s.addAccounts(v1)
	s.addSecrets(v1)
	s.addAudit(v1)
	s.addControlPlane(v1)
	s.addHosts(v1)
	s.addFleet(v1)
	s.addRollouts(v1)
	s.addAgents(v1)
	signedIn.GET(apiPrefix+"/openapi.json", s.viewersOnly, func(c *gin.Context) {
		c.JSON(http.StatusOK, v1.huma.OpenAPI())
	})
	edgelet.Add(signedIn.Group(edgelet.Prefix), s.Services, s.Version, s.fail)
	return router, nil
}

func (s *server) ready(c *gin.Context) {
	if !s.Cluster.Ready() {
		s.fail(c, fault.New(fault.Unavailable, "the node has no quorum"))
		return
	}
	c.JSON(http.StatusOK, gin.H{"status": "ready"})
}
