package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"holdfast/backend/wire"
)

// edgeletPath is apiPath for the routes below /v1.
func edgeletPath(query map[string]string, segments ...string) string {
	return strings.TrimPrefix(apiPath(query, segments...), "/api")
}

// callEdgelet is call for a route below /v1. It takes the answer out of its envelope.
func callEdgelet[Answer any](ctx context.Context, c *Client, method, path string, body any) (Answer, error) {
	envelope, err := call[struct{ Data Answer }](ctx, c, method, path, body)
	return envelope.Data, err
}

// LoadImages sends an archive, as `docker save` writes it, to the node's engine.
func (c *Client) LoadImages(ctx context.Context, archive io.Reader) ([]wire.LoadedImage, error) {
	var loaded wire.List[wire.LoadedImage]
	// A node that refuses the connection must leave the archive open for the next.
	err := c.stream(ctx, http.MethodPost, apiPath(nil, "images", "load"), "application/x-tar",
		io.NopCloser(archive), &loaded)
	return loaded.Items, err
}

// Images returns the images in the node's Docker, newest first.
func (c *Client) Images(ctx context.Context) (wire.List[wire.Image], error) {
	return callEdgelet[wire.List[wire.Image]](ctx, c, http.MethodGet, edgeletPath(nil, "images"), nil)
}

// StartPull begins to pull an image.
func (c *Client) StartPull(ctx context.Context, pull wire.ImagePull) (wire.ImageJob, error) {
	return callEdgelet[wire.ImageJob](ctx, c, http.MethodPost, edgeletPath(nil, "images:pull"), pull)
}

// PullJob says how far a pull has come.
func (c *Client) PullJob(ctx context.Context, id string) (wire.ImageJob, error) {
	return callEdgelet[wire.ImageJob](ctx, c, http.MethodGet, edgeletPath(nil, "images:pull", id), nil)
}

// Registries returns the registries.
func (c *Client) Registries(ctx context.Context) (wire.List[wire.Registry], error) {
	return callEdgelet[wire.List[wire.Registry]](ctx, c, http.MethodGet, edgeletPath(nil, "deploy", "registries"), nil)
}

// Registry returns one registry, without its password.
func (c *Client) Registry(ctx context.Context, id string) (wire.Registry, error) {
	return callEdgelet[wire.Registry](ctx, c, http.MethodGet, edgeletPath(nil, "deploy", "registries", id), nil)
}

// DeleteRegistry deletes a registry, and returns Edgelet's answer.
func (c *Client) DeleteRegistry(ctx context.Context, id, reason string) (json.RawMessage, error) {
	path := edgeletPath(map[string]string{"reason": reason}, "deploy", "registries", id)
	return callEdgelet[json.RawMessage](ctx, c, http.MethodDelete, path, nil)
}

// Microservices returns the microservices of a source.
func (c *Client) Microservices(ctx context.Context, source string) (wire.List[wire.Microservice], error) {
	path := edgeletPath(map[string]string{"source": source}, "ms")
	return callEdgelet[wire.List[wire.Microservice]](ctx, c, http.MethodGet, path, nil)
}

// InspectMicroservice describes a microservice and, unless a summary is asked for, its container.
func (c *Client) InspectMicroservice(ctx context.Context, id string, summary bool) (json.RawMessage, error) {
	path := edgeletPath(map[string]string{"summary": strconv.FormatBool(summary)}, "ms", id)
	return callEdgelet[json.RawMessage](ctx, c, http.MethodGet, path, nil)
}

// MicroserviceLog returns lines of a microservice's log.
func (c *Client) MicroserviceLog(ctx context.Context, id string, query LogQuery) (wire.MicroserviceLog, error) {
	path := edgeletPath(query.values(), "ms", id, "logs")
	return callEdgelet[wire.MicroserviceLog](ctx, c, http.MethodGet, path, nil)
}

// Provision makes the node an agent of its configured Controller.
func (c *Client) Provision(ctx context.Context, key string) (wire.FogOutcome, error) {
	return callEdgelet[wire.FogOutcome](ctx, c, http.MethodPost, edgeletPath(nil, "system", "provision"),
		map[string]string{"provisioningKey": key})
}

// Deprovision ends the node's life as an agent.
func (c *Client) Deprovision(ctx context.Context, scope string, purgeVolumes bool) (wire.FogOutcome, error) {
	path := edgeletPath(map[string]string{"scope": scope, "purgeVolumes": strconv.FormatBool(purgeVolumes)}, "system",
		"provision")
	return callEdgelet[wire.FogOutcome](ctx, c, http.MethodDelete, path, nil)
}

// ConfigureFog changes the node's settings as an agent.
func (c *Client) ConfigureFog(ctx context.Context, patch wire.FogPatch) error {
	_, err := callEdgelet[any](ctx, c, http.MethodPatch, edgeletPath(nil, "system", "config"),
		map[string]any{"set": patch})
	return err
}

// ControlMicroservice asks for one of Edgelet's verbs: start, stop, restart, kill or rm.
func (c *Client) ControlMicroservice(ctx context.Context, id, verb string) error {
	method := http.MethodPost
	path := edgeletPath(nil, "ms", id, verb)
	if verb == "rm" {
		method = http.MethodDelete
		path = edgeletPath(nil, "ms", id)
	}
	_, err := callEdgelet[any](ctx, c, method, path, nil)
	return err
}

// RemoveImage removes an image by a name or its id, and returns Edgelet's answer.
func (c *Client) RemoveImage(ctx context.Context, image string) (json.RawMessage, error) {
	return callEdgelet[json.RawMessage](ctx, c, http.MethodPost, edgeletPath(nil, "images:remove"),
		map[string]string{"selector": image})
}

// PruneImages removes the images that have no tag and that nothing needs.
func (c *Client) PruneImages(ctx context.Context) (wire.PrunedImages, error) {
	return callEdgelet[wire.PrunedImages](ctx, c, http.MethodPost, edgeletPath(nil, "images:prune"), nil)
}

// SystemReport returns one of Edgelet's reports, which have no envelope: status, info or version.
func (c *Client) SystemReport(ctx context.Context, name string) (map[string]string, error) {
	return call[map[string]string](ctx, c, http.MethodGet, edgeletPath(nil, "system", name), nil)
}
