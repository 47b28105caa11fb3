package main

import (
	"context"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/ipam"
)

func (c *cli) rollout() *cobra.Command {
	steer := func(verb, summary string) *cobra.Command {
		return &cobra.Command{
			Use: verb + " ID", Short: summary, Args: takes("ID"),
			RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
				return request(ctx, c, node, http.MethodPost, client.Path(nil, "rollouts", args[0], verb), nil, c.showRollout)
			}),
		}
	}
	return group("rollout", "Steer a change on its way to hosts' agents; `holdfast host approve` starts one",
		c.rolloutStatus(),
		steer("pause", "Let no further host start"),
		steer("resume", "Go on after a pause, or past the host that stopped it"),
		steer("cancel", "End it, and leave each host that has not changed with the file that it runs"),
	)
}

func (c *cli) showRollout(r ipam.Rollout) {
	c.say("Rollout %s is %s: %d of %d hosts have applied their file.", r.ID, r.State, r.Count(ipam.StepApplied), r.Total())
	if r.State == ipam.RolloutStopped {
		c.say("%s.\n`holdfast rollout resume %[2]s` goes on without that host, and `holdfast rollout cancel %[2]s` ends it.", r.Message, r.ID)
	}
}

func (c *cli) rolloutStatus() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{Use: "status ID", Short: "Show how far each host has come", Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		var status struct {
			ipam.Rollout
			Steps []ipam.Step `json:"steps"`
		}
		err := client.Poll(ctx, func() (done bool, err error) {
			status.Rollout, err = client.Call[ipam.Rollout](ctx, node, http.MethodGet, client.Path(nil, "rollouts", args[0]), nil)
			return !wait || status.State != ipam.RolloutRunning, err
		})
		if err != nil {
			return err
		}
		steps, err := client.Call[client.List[ipam.Step]](ctx, node, http.MethodGet, client.Path(nil, "rollouts", args[0], "steps"), nil)
		if status.Steps = steps.Items; err == nil {
			err = c.print(status, func() {
				rows := [][]string{{"HOST", "BATCH", "STATE", "MESSAGE"}}
				for _, step := range status.Steps {
					rows = append(rows, []string{step.Host, map[bool]string{true: strconv.Itoa(step.Batch)}[step.Batch > 0], string(step.State), step.Message})
				}
				c.table(rows...)
				c.showRollout(status.Rollout)
			})
		}
		if err == nil && wait && status.State != ipam.RolloutDone {
			return fault.New(fault.Refused, "the rollout is %s", status.State)
		}
		return err
	})
	cmd.Flags().BoolVar(&wait, "wait", false, "wait while it runs, and exit with 7 unless it ends as done")
	return cmd
}
