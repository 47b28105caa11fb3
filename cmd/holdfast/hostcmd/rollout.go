package hostcmd

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) rollout() *cobra.Command {
	type action = func(*client.Client, context.Context, string) (wire.Rollout, error)
	steer := func(verb string, act action, summary string) *cobra.Command {
		return &cobra.Command{
			Use: verb + " ID", Short: summary, Args: cli.Takes("ID"),
			RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
				r, err := act(node, ctx, args[0])
				if err != nil {
					return err
				}
				return c.Print(r, func() { c.showRollout(r) })
			}),
		}
	}
	return cli.Group("rollout", "Steer a change on its way to hosts' agents; `holdfast host approve` starts one",
		c.rolloutStatus(),
		steer("pause", (*client.Client).PauseRollout, "Let no further host start"),
		steer("resume", (*client.Client).ResumeRollout, "Go on after a pause, or past the host that stopped it"),
		steer("cancel", (*client.Client).CancelRollout,
			"End it, and leave each host that has not changed with the file that it runs"),
	)
}

func (c commands) showRollout(r wire.Rollout) {
	c.Say("Rollout %s is %s: %d of %d hosts have applied their file.", r.ID, r.State, r.Count(wire.HostStepApplied),
		r.Total())
	if r.State == wire.RolloutStopped {
		c.Say("%s.\n`holdfast rollout resume %[2]s` goes on without that host, and `holdfast rollout cancel %[2]s` ends it.",
			r.Message, r.ID)
	}
}

func (c commands) rolloutStatus() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{Use: "status ID", Short: "Show how far each host has come", Args: cli.Takes("ID")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		var status struct {
			wire.Rollout
			Steps []wire.RolloutStep `json:"steps"`
		}
		err := client.Poll(ctx, func() (done bool, err error) {
			status.Rollout, err = node.Rollout(ctx, args[0])
			return !wait || status.State != wire.RolloutRunning, err
		})
		if err != nil {
			return err
		}
		steps, err := node.RolloutSteps(ctx, args[0])
		if err != nil {
			return err
		}
		status.Steps = steps.Items
		err = c.Print(status, func() {
			c.showRolloutSteps(status.Steps)
			c.showRollout(status.Rollout)
		})
		if err == nil && wait && status.State != wire.RolloutDone {
			return fault.New(fault.Refused, "the rollout is %s", status.State)
		}
		return err
	})
	cmd.Flags().BoolVar(&wait, "wait", false, "wait while it runs, and exit with 7 unless it ends as done")
	return cmd
}

func (c commands) showRolloutSteps(steps []wire.RolloutStep) {
	rows := [][]string{{"HOST", "BATCH", "STATE", "MESSAGE"}}
	for _, step := range steps {
		batch := ""
		if step.Batch > 0 {
			batch = strconv.Itoa(step.Batch)
		}
		rows = append(rows, []string{step.Host, batch, string(step.State), step.Message})
	}
	c.Table(rows...)
}
