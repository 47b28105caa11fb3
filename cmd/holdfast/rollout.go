package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
)

func (c *cli) rollout() *cobra.Command {
	type action = func(*client.Client, context.Context, string) (wire.Rollout, error)
	steer := func(verb string, act action, summary string) *cobra.Command {
		return &cobra.Command{
			Use: verb + " ID", Short: summary, Args: takes("ID"),
			RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
				r, err := act(node, ctx, args[0])
				if err != nil {
					return err
				}
				return c.print(r, func() { c.showRollout(r) })
			}),
		}
	}
	return group("rollout", "Steer a change on its way to hosts' agents; `holdfast host approve` starts one",
		c.rolloutStatus(),
		steer("pause", (*client.Client).PauseRollout, "Let no further host start"),
		steer("resume", (*client.Client).ResumeRollout, "Go on after a pause, or past the host that stopped it"),
		steer("cancel", (*client.Client).CancelRollout,
			"End it, and leave each host that has not changed with the file that it runs"),
	)
}

func (c *cli) showRollout(r wire.Rollout) {
	c.say("Rollout %s is %s: %d of %d hosts have applied their file.", r.ID, r.State, r.Count(wire.HostStepApplied),
		r.Total())
	if r.State == wire.RolloutStopped {
		c.say("%s.\n`holdfast rollout resume %[2]s` goes on without that host, and `holdfast rollout cancel %[2]s` ends it.",
			r.Message, r.ID)
	}
}

func (c *cli) rolloutStatus() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{Use: "status ID", Short: "Show how far each host has come", Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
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
		err = c.print(status, func() {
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

func (c *cli) showRolloutSteps(steps []wire.RolloutStep) {
	rows := [][]string{{"HOST", "BATCH", "STATE", "MESSAGE"}}
	for _, step := range steps {
		batch := ""
		if step.Batch > 0 {
			batch = strconv.Itoa(step.Batch)
		}
		rows = append(rows, []string{step.Host, batch, string(step.State), step.Message})
	}
	c.table(rows...)
}
