package edgelet

import (
	"cmp"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/identity"
	"holdfast/backend/wire"
)

const notProvisioned = "not provisioned"

// systemRoutes has what Holdfast knows of the fields of Edgelet's reports. Like Edgelet's, each value is a string.
func (s *server) systemRoutes() map[string]route {
	return map[string]route{
		"GET /system/status": s.systemStatus,
		"GET /system/info":   s.systemInfo,
		"GET /system/version": func(c *gin.Context) (any, error) {
			err := identity.Require(c.Request.Context(), identity.Viewer, "read the node's version")
			return bare{gin.H{"version": s.version, "allowedContainerEngine": "docker"}}, err
		},
	}
}

func (s *server) systemStatus(c *gin.Context) (any, error) {
	fog, err := s.Fog.Status(c.Request.Context(), "")
	if err != nil {
		return nil, err
	}
	microservices, err := s.Fog.Microservices(c.Request.Context(), "")
	running := 0
	for _, m := range microservices {
		if m.State == string(wire.RuntimeRunning) {
			running++
		}
	}
	connection := notProvisioned
	if fog.Provisioned {
		connection = cmp.Or(string(fog.Connection), "connecting")
	}
	return bare{gin.H{
		"edgeletDaemon":          "running",
		"connectionToController": connection,
		"runningMicroservices":   strconv.Itoa(running),
		"systemTime":             time.Now().UTC().Format(time.RFC3339),
	}}, err
}

func (s *server) systemInfo(c *gin.Context) (any, error) {
	fog, err := s.Fog.Status(c.Request.Context(), "")
	if err != nil {
		return nil, err
	}
	engine, err := s.ControlPlane.Container.Engine(c.Request.Context())
	return bare{gin.H{
		"iofogUuid":          cmp.Or(fog.AgentUUID, notProvisioned),
		"controllerUrl":      fog.Config.ControllerURL,
		"containerEngine":    "docker",
		"containerEngineUrl": orZero(engine).Host,
	}}, err
}
