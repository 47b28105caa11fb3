package edgelet

import (
	"cmp"
	"io"
	"mime"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane"
	"holdfast/backend/core/catalog"
)

func (s *server) deployRoutes() map[string]route {
	return map[string]route{
		"POST /deploy/controlplane:apply": s.applyControlPlane,
		"GET /deploy/controlplane:apply/{id}": func(c *gin.Context) (any, error) {
			return s.ControlPlane.Operations.Get(c.Request.Context(), c.Param("id"))
		},
		"POST /deploy/controlplane:validate": func(c *gin.Context) (any, error) {
			file, _, err := manifestOf(c)
			if err != nil {
				return nil, err
			}
			return s.ControlPlane.Operations.Validate(c.Request.Context(), file)
		},
		"GET /system/controlplane": s.controlPlaneStatus,
		"GET /system/controller":   s.controlPlaneStatus,
		"GET /system/controlplane/manifest": func(c *gin.Context) (any, error) {
			plane, err := s.ControlPlane.Get(c.Request.Context(), s.Cluster.Name())
			return gin.H{"manifestYaml": orZero(plane).ManifestYAML, "masked": true}, err
		},
		"POST /system/controlplane/restart": func(c *gin.Context) (any, error) {
			pull, err := booleanOf("pull", c.Query("pull"))
			if err != nil {
				return nil, err
			}
			plane, err := s.ControlPlane.Restart(c.Request.Context(), s.Cluster.Name(), pull)
			if request := orZero(plane).Approval; request != "" {
				return nil, catalog.Held(request)
			}
			return orZero(plane).ControlPlaneStatus, err
		},
		"DELETE /system/controlplane": s.deleteControlPlane,
	}
}

func (s *server) controlPlaneStatus(c *gin.Context) (any, error) {
	plane, err := s.ControlPlane.Get(c.Request.Context(), s.Cluster.Name())
	return orZero(plane).ControlPlaneStatus, err
}

func (s *server) applyControlPlane(c *gin.Context) (any, error) {
	file, dryRun, err := manifestOf(c)
	if err != nil {
		return nil, err
	}
	if dryRun {
		summary, err := s.ControlPlane.Operations.Validate(c.Request.Context(), file)
		return struct {
			controlplane.Summary
			Accepted bool `json:"accepted"`
			DryRun   bool `json:"dryRun"`
		}{summary, true, true}, err
	}
	operation, err := s.ControlPlane.Operations.StartApply(c.Request.Context(), file)
	return accepted{operation}, err
}

func (s *server) deleteControlPlane(c *gin.Context) (any, error) {
	deletion, err := s.ControlPlane.Delete(c.Request.Context(), s.Cluster.Name(), c.Query("reason"))
	switch {
	case err != nil:
		return nil, err
	case deletion.Approval != "":
		return nil, catalog.Held(deletion.Approval)
	case deletion.Remaining != nil:
		return accepted{deletion.Remaining.ControlPlaneStatus}, nil
	}
	return gin.H{"status": "ok"}, nil
}

// manifestOf reads Edgelet's form, or a body that is the manifest itself.
func manifestOf(c *gin.Context) (file manifest.File, dryRun bool, err error) {
	file.Name = cmp.Or(c.Query("sourceName"), "manifest")
	dry := c.Query("dryRun")
	mediaType, _, _ := mime.ParseMediaType(c.GetHeader("Content-Type"))
	if mediaType != "multipart/form-data" {
		file.Content, err = io.ReadAll(c.Request.Body)
	} else if err = c.Request.ParseMultipartForm(manifest.LargestInput); err == nil { // in memory, since it holds secrets
		file.Name = cmp.Or(c.PostForm("sourceName"), file.Name)
		dry = cmp.Or(c.PostForm("dryRun"), dry)
		file.Content, err = partOf(c, "manifest")
	}
	if err != nil {
		return file, false, fault.New(fault.InvalidArgument,
			"send the manifest as the body, or as the part named manifest of a multipart form")
	}
	dryRun, err = booleanOf("dryRun", dry)
	return file, dryRun, err
}

func partOf(c *gin.Context, name string) ([]byte, error) {
	if text, ok := c.GetPostForm(name); ok {
		return []byte(text), nil
	}
	part, _, err := c.Request.FormFile(name)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	return io.ReadAll(part)
}
