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

		"prune":          options.Prune,
		"pruneNamespace": options.PruneNamespace,
		"pruned":         options.Pruned,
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

// mostProbes is how many objects of a large apply are asked about while it is under way.
const mostProbes = 100

// AwaitReconciled waits until none of the changed objects is still reconciling,
// calling report with those that are. It returns the last progress that it saw.
func (c *Client) AwaitReconciled(
	ctx context.Context, changes []wire.Change, report func(waiting []wire.Progress),
) ([]wire.Progress, error) {
	refs := wire.Remaining(changes)
	var last []wire.Progress
	await := func(refs []wire.Ref, report func([]wire.Progress)) error {
		return Poll(ctx, func() (bool, error) {
			progress, err := call[wire.List[wire.Progress]](ctx, c, http.MethodPost, apiPath(nil, "progress"),
				wire.List[wire.Ref]{Items: refs})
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
	}
	// Asking about every object each time would take more of the node than reconciling them does.
	if len(refs) > 2*mostProbes {
		probes, estimate := probesOf(refs)
		if err := await(probes, func(waiting []wire.Progress) { report(estimate(waiting)) }); err != nil {
			return last, err
		}
	}
	err := await(refs, report)
	return last, err
}

// probesOf picks the last of each run of objects. Estimate takes a run to be waiting as long as its probe is.
func probesOf(refs []wire.Ref) (probes []wire.Ref, estimate func([]wire.Progress) []wire.Progress) {
	runs := map[wire.Ref][]wire.Ref{}
	for run := range slices.Chunk(refs, len(refs)/mostProbes) {
		probes = append(probes, run[len(run)-1])
		runs[run[len(run)-1]] = run
	}
	return probes, func(waiting []wire.Progress) []wire.Progress {
		all := slices.Clone(waiting)
		for _, probe := range waiting {
			for _, ref := range runs[probe.Ref] {
				if ref != probe.Ref {
					all = append(all, wire.Progress{Ref: ref, Phase: probe.Phase})
				}
			}
		}
		return all
	}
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
