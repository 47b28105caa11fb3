package client

import (
	"bytes"
	"context"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"holdfast/backend/base/manifest"
	"holdfast/backend/wire"
)

// Apply stores the documents in the files, all or none.
func (c *Client) Apply(
	ctx context.Context, files []manifest.File, options wire.ApplyOptions,
) (*wire.ApplyResult, error) {
	return c.upload(ctx, files, apiPath(map[string]string{
		"dryRun": strconv.FormatBool(options.DryRun),
		"force":  strconv.FormatBool(options.Force),
		"node":   options.Node,
		"reason": options.Reason,
	}, "apply"))
}

// Import takes in a table of hosts, addresses or Subnets, all or none.
func (c *Client) Import(ctx context.Context, file manifest.File, request wire.Import) (*wire.ApplyResult, error) {
	query := map[string]string{
		"dryRun":    strconv.FormatBool(request.DryRun),
		"namespace": request.Namespace,
		"reason":    request.Reason,
	}
	route := apiPath(query, "fleet", "import")
	if len(request.Map) > 0 {
		route += "&" + url.Values{"map": request.Map}.Encode()
	}
	return c.upload(ctx, []manifest.File{file}, route)
}

func (c *Client) upload(ctx context.Context, files []manifest.File, path string) (*wire.ApplyResult, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, file := range files {
		part, err := form.CreateFormFile("file", file.Name)
		if err != nil {
			return nil, err
		}
		if _, err := part.Write(file.Content); err != nil {
			return nil, err
		}
	}
	if err := form.Close(); err != nil {
		return nil, err
	}
	// The node would refuse it too, but may hang up before that is heard.
	if body.Len() > manifest.LargestInput {
		return nil, errTooLarge
	}
	var result wire.ApplyResult
	return &result, c.exchange(ctx, http.MethodPost, path, form.FormDataContentType(), body.Bytes(), &result)
}

// AwaitReconciled waits until none of the changed objects is still reconciling,
// calling report with those that are. It returns the last progress that it saw.
func (c *Client) AwaitReconciled(
	ctx context.Context, changes []wire.Change, report func(waiting []wire.Progress),
) ([]wire.Progress, error) {
	refs := wire.List[wire.Ref]{Items: make([]wire.Ref, len(changes))}
	for i, change := range changes {
		refs.Items[i] = change.Ref
	}
	var last []wire.Progress
	err := Poll(ctx, func() (bool, error) {
		progress, err := call[wire.List[wire.Progress]](ctx, c, http.MethodPost, apiPath(nil, "progress"), refs)
		if err != nil {
			return false, err
		}
		last = progress.Items
		waiting := slices.DeleteFunc(slices.Clone(last), func(p wire.Progress) bool {
			return p.Phase != wire.ProgressReconciling
		})
		if len(waiting) > 0 {
			report(waiting)
		}
		return len(waiting) == 0, nil
	})
	return last, err
}

// Poll calls check until it is done or fails: often at first, then four times a second.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	for wait := 20 * time.Millisecond; ; wait = min(wait*3/2, 250*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
