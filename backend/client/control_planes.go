package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"strconv"

	"holdfast/backend/base/secret"
	"holdfast/backend/wire"
)

// controlPlanePath returns a route about the ControlPlane of a node. With no node, the one that answers decides which.
func controlPlanePath(node string, query map[string]string, route ...string) string {
	all := map[string]string{"node": node}
	maps.Copy(all, query)
	return apiPath(all, append([]string{"controlplane"}, route...)...)
}

// LogQuery selects the last lines of a log. Since and Until are times in RFC 3339, or "".
type LogQuery struct {
	Tail         int
	Since, Until string
}

func (q LogQuery) values() map[string]string {
	return map[string]string{"tail": strconv.Itoa(q.Tail), "since": q.Since, "until": q.Until}
}

// ControlPlane returns a node's ControlPlane.
func (c *Client) ControlPlane(ctx context.Context, node string) (wire.ControlPlane, error) {
	return call[wire.ControlPlane](ctx, c, http.MethodGet, controlPlanePath(node, nil), nil)
}

// RestartControlPlane replaces the container, and waits until the new one answers.
func (c *Client) RestartControlPlane(ctx context.Context, node string, pull bool) (wire.ControlPlane, error) {
	path := controlPlanePath(node, map[string]string{"pull": strconv.FormatBool(pull)}, "restart")
	return call[wire.ControlPlane](ctx, c, http.MethodPost, path, nil)
}

// DeleteControlPlane deletes a node's ControlPlane, with its volumes.
func (c *Client) DeleteControlPlane(ctx context.Context, node, reason string) (wire.ControlPlaneDeletion, error) {
	path := controlPlanePath(node, map[string]string{"reason": reason})
	return call[wire.ControlPlaneDeletion](ctx, c, http.MethodDelete, path, nil)
}

// ControlPlaneRevisions returns the manifest's revisions, newest first.
func (c *Client) ControlPlaneRevisions(ctx context.Context, node string) (wire.List[wire.ControlPlaneRevision], error) {
	return call[wire.List[wire.ControlPlaneRevision]](ctx, c, http.MethodGet, controlPlanePath(node, nil, "revisions"),
		nil)
}

// RollBackControlPlane makes an earlier manifest the next generation. Generation 0 leaves the choice to the node.
func (c *Client) RollBackControlPlane(
	ctx context.Context, node string, generation uint32, reason string, dryRun bool,
) (*wire.ApplyResult, error) {
	path := controlPlanePath(node,
		map[string]string{"to": fmt.Sprint(generation), "reason": reason, "dryRun": strconv.FormatBool(dryRun)}, "rollback")
	return call[*wire.ApplyResult](ctx, c, http.MethodPost, path, nil)
}

// BackUpControlPlane writes an encrypted backup of the Controller's database to w.
func (c *Client) BackUpControlPlane(ctx context.Context, node string, passphrase secret.Value, w io.Writer) error {
	terms := map[string]any{"passphrase": passphrase.Reveal()}
	return c.downloadAnswer(ctx, controlPlanePath(node, nil, "backup"), terms, w)
}

// RestoreControlPlane makes a backup's database the Controller's, as the next generation.
func (c *Client) RestoreControlPlane(
	ctx context.Context, node, reason string, passphrase secret.Value, backup io.Reader,
) (result *wire.ApplyResult, err error) {
	// The form's text is written first, so that the backup can stream between its two halves.
	var text bytes.Buffer
	form := multipart.NewWriter(&text)
	errField := form.WriteField("passphrase", passphrase.Reveal())
	_, errFile := form.CreateFormFile("backup", "backup")
	opening := int64(text.Len())
	if err := errors.Join(errField, errFile, form.Close()); err != nil {
		return nil, err
	}
	body := io.MultiReader(io.LimitReader(&text, opening), backup, &text)
	path := controlPlanePath(node, map[string]string{"reason": reason}, "restore")
	err = c.stream(ctx, http.MethodPost, path, form.FormDataContentType(), body, &result)
	return result, err
}

// ControlPlaneLog returns lines of the container's log.
func (c *Client) ControlPlaneLog(ctx context.Context, node string, query LogQuery) (wire.List[wire.LogLine], error) {
	path := controlPlanePath(node, query.values(), "logs")
	return call[wire.List[wire.LogLine]](ctx, c, http.MethodGet, path, nil)
}

// ProvisionSystemFog makes a fog in a node's own Controller, and provisions the node as that.
func (c *Client) ProvisionSystemFog(ctx context.Context, node string, fog wire.SystemFog) (wire.FogOutcome, error) {
	return call[wire.FogOutcome](ctx, c, http.MethodPost, controlPlanePath(node, nil, "provision"), fog)
}

// FogStatus returns the node's state as an agent of a Controller.
func (c *Client) FogStatus(ctx context.Context) (wire.FogStatus, error) {
	return call[wire.FogStatus](ctx, c, http.MethodGet, apiPath(nil, "fog"), nil)
}
