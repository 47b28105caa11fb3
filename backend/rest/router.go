// Package rest is the node's HTTP side: health, sign-in, /api/v1, Edgelet's /v1, and the
// places of GraphQL and the console. Handlers only translate; the rules are in the services.
package rest

import (
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"holdfast/backend/approval"
	"holdfast/backend/auth"
	"holdfast/backend/catalog"
	"holdfast/backend/cluster"
	"holdfast/backend/controlplane"
	"holdfast/backend/failover"
	"holdfast/backend/fault"
	"holdfast/backend/ipam"
)

// Config is what the routes stand on.
type Config struct {
	Version string
	// PublicURL is where browsers reach this node.
	PublicURL *url.URL
	Logger    *slog.Logger
	GraphQL   http.Handler
	Console   fs.FS

	Approvals *approval.Service
	Auth      *auth.Service
	Catalog   *catalog.Catalog
	Cluster   *cluster.Cluster
	Failover  *failover.Service

	ControlPlane *controlplane.Service
	IPAM         *ipam.Service
}

type server struct{ Config }

// NewHandler returns all of the node's routes.
func NewHandler(config Config) (http.Handler, error) {
	gin.SetMode(gin.ReleaseMode)
	s, router := &server{config}, gin.New()
	router.ForwardedByClientIP = false
	router.UseEscapedPath = true // a name may hold a slash
	guardOrigin, err := s.sameOriginOnly()
	if err != nil {
		return nil, err
	}
	router.Use(s.recoverPanic, securityHeaders, guardOrigin, noteAddress)

	router.GET("/health/live", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "live"}) })
	router.GET("/health/ready", s.ready)
	s.addSignIn(router.Group("/auth"))
	router.NoRoute(s.console)

	signedIn := router.Group("", s.authenticate)
	signedIn.GET("/metrics", gin.WrapH(promhttp.Handler()))
	signedIn.POST("/graphql", limitBody, gin.WrapH(s.GraphQL))

	api := s.newAPI(router, signedIn.Group(apiPrefix))
	s.addCatalog(api)
	s.addApprovals(api)
	s.addPlans(api)
	s.addAccount(api)
	s.addControlPlane(api)
	s.addHosts(api)
	s.addEdgelet(signedIn.Group(edgeletPrefix))
	return router, nil
}

func (s *server) ready(c *gin.Context) {
	if !s.Cluster.Ready() {
		s.fail(c, fault.New(fault.Unavailable, "the node has no leader"))
		return
	}
	c.JSON(http.StatusOK, gin.H{"status": "ready"})
}
