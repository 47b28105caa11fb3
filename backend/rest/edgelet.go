package rest

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"holdfast/backend/fault"
)

// edgeletPrefix holds the routes that scripts for Edgelet call. They speak of the node that answers.
const edgeletPrefix = "/v1"

func (s *server) addEdgelet(v1 *gin.RouterGroup) {
	v1.GET("/system/controlplane", s.edgelet(http.StatusOK, func(c *gin.Context) (any, error) {
		plane, err := s.ControlPlane.Get(c.Request.Context(), "")
		return orZero(plane).Status, err
	}))
	v1.GET("/system/controlplane/manifest", s.edgelet(http.StatusOK, func(c *gin.Context) (any, error) {
		plane, err := s.ControlPlane.Get(c.Request.Context(), "")
		return gin.H{"manifestYaml": orZero(plane).ManifestYAML, "masked": true}, err
	}))
}

// edgelet makes a handler that puts what serve returns in Edgelet's envelope.
func (s *server) edgelet(status int, serve func(*gin.Context) (any, error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		data, err := serve(c)
		if err != nil {
			s.fail(c, err)
			return
		}
		c.JSON(status, gin.H{"success": true, "data": data})
	}
}

func isEdgeletRoute(c *gin.Context) bool {
	return strings.HasPrefix(c.Request.URL.Path, edgeletPrefix+"/")
}

func failAsEdgelet(c *gin.Context, failure *Failure) {
	details := gin.H{}
	if problems := failure.Cause.Problems; len(problems) > 0 {
		details["problems"] = problems
	}
	c.AbortWithStatusJSON(failure.GetStatus(), gin.H{"success": false, "error": struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
		Details gin.H      `json:"details"`
	}{failure.Cause.Code, failure.Error(), details}})
}
