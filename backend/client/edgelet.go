package client

import (
	"context"
	"io"
	"net/http"
	"strings"

	"holdfast/backend/controlplane/images"
)

// EdgeletPath is Path for the routes below /v1.
func EdgeletPath(query map[string]string, segments ...string) string {
	return strings.TrimPrefix(Path(query, segments...), "/api")
}

// CallEdgelet is Call for a route below /v1. It takes the answer out of its envelope.
func CallEdgelet[Answer any](ctx context.Context, c *Client, method, path string, body any) (Answer, error) {
	envelope, err := Call[struct{ Data Answer }](ctx, c, method, path, body)
	return envelope.Data, err
}

// LoadImages sends an archive, as `docker save` writes it, to the node's engine.
func (c *Client) LoadImages(ctx context.Context, archive io.Reader) ([]images.Loaded, error) {
	var loaded List[images.Loaded]
	// A node that refuses the connection must leave the archive open for the next.
	err := c.stream(ctx, http.MethodPost, Path(nil, "images", "load"), "application/x-tar", io.NopCloser(archive), &loaded)
	return loaded.Items, err
}
