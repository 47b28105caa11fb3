package edgelet

import (
	"strconv"

	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

func (s *server) imageRoutes() map[string]route {
	job := func(c *gin.Context) (any, error) { return s.Images.Job(c.Request.Context(), c.Param("id")) }
	return map[string]route{
		"POST /deploy/registries:apply":    func(c *gin.Context) (any, error) { return s.applyRegistry(c, false) },
		"POST /deploy/registries:validate": func(c *gin.Context) (any, error) { return s.applyRegistry(c, true) },
		"GET /deploy/registries": func(c *gin.Context) (any, error) {
			items, err := s.Images.Registries(c.Request.Context())
			return wire.List[images.Registry]{Items: items}, err
		},
		"GET /deploy/registries/{id}": func(c *gin.Context) (any, error) {
			id, err := numberOf("a registry's id", c.Param("id"))
			if err != nil {
				return nil, err
			}
			return s.Images.Registry(c.Request.Context(), id)
		},
		"DELETE /deploy/registries/{id}": func(c *gin.Context) (any, error) {
			id, err := numberOf("a registry's id", c.Param("id"))
			if err == nil {
				ref := catalog.Ref{Kind: images.RegistryKind, Name: c.Param("id")}
				_, err = s.Catalog.Delete(c.Request.Context(), ref, c.Query("reason"))
			}
			return gin.H{"status": "ok", "id": id}, err
		},

		"GET /images": func(c *gin.Context) (any, error) {
			items, err := s.Images.List(c.Request.Context())
			return gin.H{"items": items, "count": len(items)}, err
		},
		"POST /images:pull":     s.pullImage,
		"GET /images:pull/{id}": job,
		"POST /images:load": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ Path string }](c)
			if err != nil {
				return nil, err
			}
			started, err := s.Images.StartLoad(c.Request.Context(), body.Path)
			return accepted{started}, err
		},
		"GET /images:load/{id}": job,
		"POST /images:remove": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ Selector string }](c)
			if err != nil {
				return nil, err
			}
			id, err := s.Images.Remove(c.Request.Context(), body.Selector)
			return gin.H{"status": "ok", "selector": body.Selector, "removed": id}, err
		},
		"POST /images:prune": func(c *gin.Context) (any, error) {
			if mode := c.Query("mode"); mode != "" && mode != "dangling" {
				return nil, fault.New(fault.InvalidArgument, "mode must be dangling")
			}
			return s.Images.Prune(c.Request.Context())
		},
	}
}

func (s *server) applyRegistry(c *gin.Context, onlyValidate bool) (any, error) {
	file, dryRun, err := manifestOf(c)
	if err != nil {
		return nil, err
	}
	options := catalog.Options{Only: images.RegistryKind, DryRun: dryRun || onlyValidate}
	result, err := s.Catalog.Apply(c.Request.Context(), []manifest.File{file}, options)
	if err != nil {
		return nil, err
	}
	if result.Approval != "" {
		return nil, catalog.Held(result.Approval)
	}
	answer := gin.H{
		"accepted":   true,
		"valid":      true,
		"dryRun":     options.DryRun,
		"apiVersion": images.APIVersion,
		"kind":       images.RegistryKind,
	}
	if !options.DryRun {
		var id int
		id, err = strconv.Atoi(result.Changes[0].Name) // a registry is named by its id
		if err != nil {
			return nil, err
		}
		answer["registry"], err = s.Images.Registry(c.Request.Context(), id)
	}
	return answer, err
}

// pullImage answers at once, unless the caller says that it is not to.
func (s *server) pullImage(c *gin.Context) (any, error) {
	body, err := bodyOf[struct {
		Image, Platform string
		RegistryID      int
		Async           *bool
	}](c)
	if err != nil {
		return nil, err
	}
	job, err := s.Images.StartPull(c.Request.Context(), body.Image, body.RegistryID, body.Platform)
	if err != nil || body.Async == nil || *body.Async {
		return accepted{job}, err
	}
	return s.Images.AwaitJob(c.Request.Context(), job.ID)
}
