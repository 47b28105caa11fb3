package controlplanecmd

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) controlPlaneLogs(target *planeTarget) *cobra.Command {
	cmd := &cobra.Command{Use: "logs", Short: "Print the container's log, with secrets masked", Args: cli.Takes()}
	return c.logCommand(cmd,
		func(ctx context.Context, node *client.Client, _ []string, query client.LogQuery) (any, []wire.LogLine, error) {
			lines, err := node.ControlPlaneLog(ctx, target.node, query)
			return lines, lines.Items, err
		})
}

// logReader returns the whole answer, and the lines in it.
type logReader func(ctx context.Context, node *client.Client, args []string,
	query client.LogQuery) (any, []wire.LogLine, error)

func (c commands) logCommand(cmd *cobra.Command, read logReader) *cobra.Command {
	var (
		tail               int
		since, until       string
		follow, timestamps bool
	)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if follow && (until != "" || c.Output == "yaml") {
			return cli.Usage(cmd, "--follow goes with neither --until nor -o yaml")
		}
		query := client.LogQuery{Tail: tail, Since: instantAt(since), Until: instantAt(until)}
		answer, lines, err := read(ctx, node, args, query)
		if err != nil {
			return err
		}
		if !follow && !c.ForPeople() {
			return c.Print(answer, nil)
		}
		if !follow {
			return c.showLog(lines, timestamps)
		}
		// Asking again and again, unlike one stream, goes on across a new container.
		query.Tail = wire.LongestLogTail
		for err == nil || fault.Is(err, fault.NotFound) {
			if err := c.showLog(lines, timestamps); err != nil {
				return err
			}
			if len(lines) > 0 {
				query.Since = lines[len(lines)-1].Time.Add(time.Nanosecond).Format(time.RFC3339Nano)
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return nil
			}
			_, lines, err = read(ctx, node, args, query)
		}
		return err
	})
	flags := cmd.Flags()
	flags.IntVar(&tail, "tail", wire.DefaultLogTail, "how many of the last `lines` to print")
	flags.StringVar(&since, "since", "",
		"leave out lines before a `time`, such as 2026-01-31T12:00:00Z, or 10m for that long ago")
	flags.StringVar(&until, "until", "", "leave out lines after a `time`")
	flags.BoolVarP(&follow, "follow", "f", false, "keep printing new lines; with -o json, as one object a line")
	flags.BoolVar(&timestamps, "timestamps", false, "put its time before each line")
	return cmd
}

// instantAt turns a duration into the time that long ago, and leaves anything else for the node to read.
func instantAt(text string) string {
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago).UTC().Format(time.RFC3339Nano)
	}
	return text
}

func (c commands) showLog(lines []wire.LogLine, timestamps bool) error {
	for _, line := range lines {
		switch {
		case !c.ForPeople():
			if err := json.NewEncoder(c.Stdout).Encode(line); err != nil {
				return err
			}
		case timestamps:
			c.Say("%s %s", line.Time.Format(time.RFC3339Nano), line.Text)
		default:
			c.Say("%s", line.Text)
		}
	}
	return nil
}
