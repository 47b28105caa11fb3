package controlplanecmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) microservices() *cobra.Command {
	cmd := cli.Group("ms", "Look at the Controller, and what it gives this node, as Edgelet's microservices",
		c.microserviceList(), c.microserviceInspect(), c.microserviceLogs(), c.microserviceExec(),
		microserviceVerb("rm"),
	)
	for _, verb := range []string{"start", "stop", "restart", "kill"} {
		cmd.AddCommand(microserviceVerb(verb))
	}
	return cmd
}

func (c commands) microserviceList() *cobra.Command {
	var source string
	cmd := &cobra.Command{Use: "ls", Short: "List the microservices", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		all, err := node.Microservices(ctx, source)
		if err != nil {
			return err
		}
		return c.Print(all, func() {
			rows := [][]string{{"UUID", "APPLICATION", "NAME", "SOURCE", "STATE", "CONTAINER", "IMAGE"}}
			for _, m := range all.Items {
				rows = append(rows,
					[]string{m.UUID, m.Application, m.Name, m.Source, m.State, fmt.Sprintf("%.12s", m.ContainerID), m.Image})
			}
			c.Table(rows...)
		})
	})
	cmd.Flags().StringVar(&source, "source", "all", "list one `source`: controlplane, managed, local or all")
	return cmd
}

func (c commands) microserviceInspect() *cobra.Command {
	var summary bool
	cmd := &cobra.Command{
		Use:   "inspect UUID|NAMESPACE.NAME",
		Short: "Show a microservice and its container, with secrets masked",
		Args:  cli.Takes("UUID"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		found, err := node.InspectMicroservice(ctx, args[0], summary)
		if err != nil {
			return err
		}
		if c.ForPeople() {
			return cli.WriteJSON(c.Stdout, found)
		}
		return c.Print(found, nil)
	})
	cmd.Flags().BoolVar(&summary, "summary", false, "leave out what the engine knows of the container")
	return cmd
}

func (c commands) microserviceLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs UUID|NAMESPACE.NAME",
		Short: "Print a microservice's log, with secrets masked",
		Args:  cli.Takes("UUID"),
	}
	return c.logCommand(cmd,
		func(ctx context.Context, node *client.Client, args []string, query client.LogQuery) (any, []wire.LogLine, error) {
			log, err := node.MicroserviceLog(ctx, args[0], query)
			return log, log.Entries, err
		})
}

// microserviceVerb leaves the refusal to the node, which knows what to do instead.
func microserviceVerb(verb string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " UUID|NAMESPACE.NAME", Short: "Refused for the Controller; see `holdfast controlplane`",
		Args: cli.Takes("UUID"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			return node.ControlMicroservice(ctx, args[0], verb)
		}),
	}
}
