package rest

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"holdfast/backend/wire"
)

func (s *server) addDatabases(a routes) {
	databases := s.Failover.Databases
	handle(a, operation("list-postgresql", "GET /postgresql", "Ask the PostgreSQL servers of all plans how they are"),
		func(ctx context.Context, _ *struct{}) (List[*wire.DatabaseStatus], error) {
			all, err := databases.Servers.All(ctx)
			return List[*wire.DatabaseStatus]{Items: all}, err
		})
	handle(a, operation("get-postgresql", "GET /postgresql/{name}", "Ask a plan's PostgreSQL servers how they are"),
		func(ctx context.Context, in *byName) (*wire.DatabaseStatus, error) {
			return databases.Servers.Status(ctx, in.Name)
		})
	handle(a, operation("protect-postgresql", "POST /postgresql/{name}/protect",
		"Inspect the servers at some sites, and put them under a plan or add them to it"),
		func(ctx context.Context, in *about[wire.ProtectRequest]) (*wire.Protection, error) {
			return databases.Protector.Protect(ctx, in.Name, in.Body)
		})
	handle(a, operation("restart-postgresql", "POST /postgresql/{name}/restart",
		"Start restarting a plan's servers, in the order that their changed settings call for"),
		func(ctx context.Context, in *Repeatable) (*wire.PlanOperation, error) {
			return databases.Servers.Restart(ctx, in.Name, in.RequestID)
		})
}

// addBalancerChecks takes each method that load balancers check with. A plan that does not exist gets 503 too,
// so that a stranger learns no more than whether to send clients.
func (s *server) addBalancerChecks(router *gin.Engine) {
	for role, writes := range map[string]bool{"primary": true, "replica": false} {
		methods := []string{http.MethodGet, http.MethodHead, http.MethodOptions}
		router.Match(methods, "/health/plans/:name/"+role, s.refuseIfFailed, func(c *gin.Context) {
			if s.Failover.Hosts.Serves(c.Request.Context(), c.Param("name"), c.Query("site"), writes) {
				c.JSON(http.StatusOK, gin.H{"status": role})
				return
			}
			c.JSON(http.StatusServiceUnavailable, gin.H{"status": "no " + role})
		})
	}
}
