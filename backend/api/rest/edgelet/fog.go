package edgelet

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
)

func (s *server) fogRoutes() map[string]route {
	routes := map[string]route{
		"POST /system/provision": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ ProvisioningKey secret.Value }](c)
			if err != nil {
				return nil, err
			}
			return s.Fog.Provision(c.Request.Context(), body.ProvisioningKey)
		},
		"DELETE /system/provision": s.deprovision,
		"GET /system/config": func(c *gin.Context) (any, error) {
			status, err := s.Fog.Status(c.Request.Context(), "")
			return orZero(status).Config, err
		},
		"PATCH /system/config": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ Set wire.FogPatch }](c)
			if err != nil {
				return nil, err
			}
			return s.configure(c, body.Set)
		},
		"POST /system/controller/cert": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ Certificate string }](c)
			if err == nil && strings.TrimSpace(body.Certificate) == "" {
				err = fault.New(fault.InvalidArgument, "certificate is required: a PEM file in base64")
			}
			if err != nil {
				return nil, err
			}
			return s.configure(c, wire.FogPatch{ControllerCert: &body.Certificate})
		},

		"GET /ms": func(c *gin.Context) (any, error) {
			items, err := s.Fog.Microservices(c.Request.Context(), strings.ToLower(c.Query("source")))
			return wire.List[*wire.Microservice]{Items: items}, err
		},
		"GET /ms/{id}":      s.inspectMicroservice,
		"GET /ms/{id}/logs": s.microserviceLog,
		"DELETE /ms/{id}":   s.refuseVerb("rm"),
	}
	for _, verb := range []string{"start", "stop", "restart", "kill"} {
		routes["POST /ms/{id}/"+verb] = s.refuseVerb(verb)
	}
	return routes
}

func (s *server) refuseVerb(verb string) route {
	return func(c *gin.Context) (any, error) {
		return nil, s.Fog.RefuseVerb(c.Request.Context(), c.Param("id"), verb)
	}
}

func (s *server) configure(c *gin.Context, patch wire.FogPatch) (any, error) {
	settings, err := s.Fog.Configure(c.Request.Context(), patch)
	return gin.H{"status": "ok", "errorMap": gin.H{}, "config": settings}, err
}

// deprovision takes Edgelet's scope and purgeVolumes. They say what becomes of the
// fog's other microservices and their volumes, and with any value those are gone: there were none.
func (s *server) deprovision(c *gin.Context) (any, error) {
	body, err := bodyOf[struct {
		Scope        string
		PurgeVolumes bool
	}](c)
	purge, errPurge := booleanOf("purgeVolumes", c.Query("purgeVolumes"))
	if err := cmp.Or(err, errPurge); err != nil {
		return nil, err
	}
	scope := cmp.Or(c.Query("scope"), body.Scope, "all")
	if scope != "all" && scope != "local" {
		return nil, fault.New(fault.InvalidArgument, "scope must be all or local")
	}
	outcome, err := s.Fog.Deprovision(c.Request.Context(), "")
	if err == nil && (purge || body.PurgeVolumes) {
		outcome.Warnings = append(outcome.Warnings,
			"There were no volumes to purge. Only holdfast controlplane delete removes the Controller's.")
	}
	return outcome, err
}

func (s *server) inspectMicroservice(c *gin.Context) (any, error) {
	summary, err := booleanOf("summary", c.Query("summary"))
	if err != nil {
		return nil, err
	}
	found, err := s.Fog.Inspect(c.Request.Context(), c.Param("id"))
	if err == nil && summary {
		found.Raw = nil
	}
	return found, err
}

func (s *server) microserviceLog(c *gin.Context) (any, error) {
	query, err := logQueryOf(c, strconv.Itoa(wire.DefaultLogTail))
	if err != nil {
		return nil, err
	}
	return s.Fog.Logs(c.Request.Context(), c.Param("id"), query)
}

func logQueryOf(c *gin.Context, defaultTail string) (docker.LogQuery, error) {
	tail, errTail := numberOf("tailLines", cmp.Or(c.Query("tailLines"), c.Query("tail"), defaultTail))
	since, errSince := instantOf("since", c.Query("since"))
	until, errUntil := instantOf("until", c.Query("until"))
	return docker.LogQuery{Tail: tail, Since: since, Until: until}, cmp.Or(errTail, errSince, errUntil)
}

func instantOf(name, text string) (time.Time, error) {
	instant, err := time.Parse(time.RFC3339Nano, text)
	if err != nil && text != "" {
		return instant, fault.New(fault.InvalidArgument, "%s must be a time such as 2026-01-31T12:00:00Z", name)
	}
	return instant, nil
}
