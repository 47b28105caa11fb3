package catalog

import (
	"context"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/admission"
	"holdfast/backend/wire"
)

// Progress reports on the objects of an apply.
func (c *Catalog) Progress(ctx context.Context, refs []Ref) ([]Progress, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow an apply"); err != nil {
		return nil, err
	}
	all := []Progress{}
	for _, applier := range c.appliers {
		kinds := applier.Kinds()
		own := slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return !slices.Contains(kinds, ref.Kind) })
		if len(own) == 0 {
			continue
		}
		progress, err := applier.Progress(ctx, own)
		if err != nil {
			return nil, err
		}
		all = append(all, progress...)
	}
	return all, nil
}

// AllReady is the progress of objects that need no reconciling.
func AllReady(refs []Ref) []Progress {
	all := make([]Progress, len(refs))
	for i, ref := range refs {
		all[i] = Progress{Ref: ref, Phase: Ready}
	}
	return all
}

// longestWait bounds ApplyAndWait.
const longestWait = time.Hour

type beforeWaitingKey struct{}

// BeforeWaiting returns a context in which ApplyAndWait calls release once it needs the files no more.
func BeforeWaiting(ctx context.Context, release func()) context.Context {
	return context.WithValue(ctx, beforeWaitingKey{}, release)
}

// ApplyAndWait is Apply, and then waits until no object is reconciling any more, or for as long as it is told to.
// The result has their progress. There is nothing to wait for after a dry run, or an apply that awaits approval.
func (c *Catalog) ApplyAndWait(
	ctx context.Context, files []manifest.File, options Options, seconds int,
) (*Result, error) {
	if seconds < 0 || seconds > int(longestWait.Seconds()) {
		return nil, fault.New(fault.InvalidArgument, "an apply waits for 0 to %.0f seconds", longestWait.Seconds())
	}
	result, err := c.Apply(ctx, files, options)
	if err != nil || seconds == 0 || result.DryRun || result.Approval != "" {
		return result, err
	}
	admission.End(ctx) // so that the wait keeps no other large request out
	if release, ok := ctx.Value(beforeWaitingKey{}).(func()); ok {
		release()
	}
	refs, timeUp := wire.Remaining(result.Changes), time.After(time.Duration(seconds)*time.Second)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		result.Progress, err = c.Progress(ctx, refs)
		if err != nil || !slices.ContainsFunc(result.Progress, func(p Progress) bool { return p.Phase == Reconciling }) {
			return result, err
		}
		select {
		case <-time.After(pause):
		case <-timeUp:
			return result, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
