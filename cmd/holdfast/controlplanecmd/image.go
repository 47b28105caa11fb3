package controlplanecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

const imageTimeout = 30 * time.Minute

func (c commands) image() *cobra.Command {
	return cli.Group("image", "Get images onto the node's Docker engine, and remove them",
		c.imageList(), c.imagePull(), c.imageLoad(), c.imageRemove(), c.imagePrune())
}

func (c commands) imageRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "rm IMAGE", Short: "Remove an image that nothing needs", Args: cli.Takes("IMAGE")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		answer, err := node.RemoveImage(ctx, args[0])
		if err != nil {
			return err
		}
		return c.Print(answer, func() { c.Say("Removed %s", args[0]) })
	})
	return cmd
}

func (c commands) imagePrune() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune", Short: "Remove the images that have no tag and that nothing needs", Args: cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		pruned, err := node.PruneImages(ctx)
		if err != nil {
			return err
		}
		return c.Print(pruned, func() {
			for _, id := range pruned.Deleted {
				c.Say("Removed %s", id)
			}
		})
	})
	return cmd
}

func (c commands) imageList() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List the engine's images, newest first", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		all, err := node.Images(ctx)
		if err != nil {
			return err
		}
		return c.Print(all, func() {
			rows := [][]string{{"REPOSITORY", "TAG", "ID", "CREATED", "SIZE"}}
			for _, i := range all.Items {
				rows = append(rows,
					[]string{
						i.Repository, i.Tag, i.ShortID, i.CreatedAt.Format(time.RFC3339),
						fmt.Sprintf("%.1f MB", float64(i.Size)/1e6),
					})
			}
			c.Table(rows...)
		})
	})
	return cmd
}

func (c commands) imagePull() *cobra.Command {
	var (
		registry int
		platform string
		timeout  time.Duration
	)
	cmd := &cobra.Command{Use: "pull IMAGE", Short: "Pull an image", Args: cli.Takes("IMAGE")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		job, err := node.StartPull(ctx, wire.ImagePull{Image: args[0], RegistryID: registry, Platform: platform})
		if err == nil {
			job, err = c.awaitPull(ctx, node, job, timeout)
		}
		if err != nil {
			return err
		}
		return c.Print(job, func() { c.Say("Pulled %s", job.ResolvedImage) })
	})
	cmd.Flags().IntVarP(&registry, "registry-id", "r", images.DockerHub,
		"the `id` of the registry, whose credentials and CA are used")
	cmd.Flags().StringVarP(&platform, "platform", "p", "", "the `platform`, such as linux/arm64 (default: the node's)")
	cmd.Flags().DurationVar(&timeout, "timeout", imageTimeout, "how long to wait")
	return cmd
}

func (c commands) awaitPull(
	ctx context.Context, node *client.Client, job wire.ImageJob, timeout time.Duration,
) (wire.ImageJob, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	meter := c.NewMeter()
	id := job.ID
	defer meter.Clear()
	err := client.Poll(ctx, func() (done bool, err error) {
		meter.Show("pulling "+job.ResolvedImage, &job.Progress)
		job, err = node.PullJob(ctx, id)
		return job.Status != wire.JobRunning, err
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fault.New(cli.NotReconciled,
			"the pull is not done after %s; the node goes on with it, and GET /v1/images:pull/%s follows it", timeout, id)
	case job.Status == wire.JobFailed:
		err = fault.New(fault.Failed, "%s", job.Error)
	}
	return job, err
}

func (c commands) imageLoad() *cobra.Command {
	var (
		path    string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "load FILE|-",
		Short: "Send the node a .tar or .tar.gz file, as `docker save` writes it",
		Args:  cli.Takes("[FILE]"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if (path == "") == (len(args) == 0) {
			return cli.Usage(cmd, "name one archive, or standard input with -")
		}
		archive, err := c.openArchive(cmp.Or(append(args, path)...))
		if err != nil {
			return err
		}
		defer archive.Close()
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		loaded, err := c.upload(ctx, node, archive)
		if errors.Is(err, context.DeadlineExceeded) {
			return fault.New(fault.Failed, "the archive was not loaded within %s; allow more with --timeout", timeout)
		} else if err != nil {
			return err
		}
		return c.Print(map[string]any{"status": wire.JobSucceeded, "loaded": loaded, "count": len(loaded)}, func() {
			for _, image := range loaded {
				c.Say("Loaded %s", image.Name)
			}
		})
	})
	cmd.Flags().StringVarP(&path, "file", "f", "", "the archive's `path`, in place of FILE")
	cmd.Flags().DurationVar(&timeout, "timeout", imageTimeout, "how long to wait")
	return cmd
}

func (c commands) openArchive(path string) (*os.File, error) {
	if path == "-" {
		return c.Stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fault.New(fault.InvalidArgument, "%s is a folder; name a .tar or .tar.gz file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "cannot read %s: %v", path, errors.Unwrap(err))
	}
	return file, nil
}

// upload shows how much is sent, if the archive has a size.
func (c commands) upload(
	ctx context.Context, node *client.Client, archive *os.File,
) (loaded []wire.LoadedImage, err error) {
	var sent byteCount
	sending, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		loaded, err = node.LoadImages(ctx, io.TeeReader(archive, &sent))
	}()
	meter := c.NewMeter()
	defer meter.Clear()
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		info, errStat := archive.Stat()
		if errStat == nil && info.Size() > 0 {
			meter.Show("sending "+info.Name(), new(int(100*sent.Load()/info.Size())))
		}
		select {
		case <-sending.Done():
			return loaded, err
		case <-ticker.C:
		}
	}
}

type byteCount struct{ atomic.Int64 }

func (b *byteCount) Write(p []byte) (int, error) {
	b.Add(int64(len(p)))
	return len(p), nil
}
