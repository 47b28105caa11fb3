package controlplanecmd

import (
	"context"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) microserviceExec() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec UUID|NAMESPACE.NAME [-- COMMAND...]",
		Short: "Run a shell or a command in the Controller's container, if `holdfast config --exec-enabled` allows that",
		Args: func(cmd *cobra.Command, args []string) error {
			return cli.Takes("UUID")(cmd, args[:min(len(args), 1)])
		},
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if !c.ForPeople() {
			return cli.Usage(cmd, "the output is the program's own, so -o does not apply")
		}
		terminal := client.Terminal{Input: c.Stdin, Output: c.Stdout}
		if c.OnTerminal() {
			descriptor := int(c.Stdin.Fd())
			before, err := term.MakeRaw(descriptor)
			if err != nil {
				return err
			}
			defer func() { _ = term.Restore(descriptor, before) }()
			if columns, rows, err := term.GetSize(descriptor); err == nil {
				terminal.Columns, terminal.Rows = uint(columns), uint(rows)
			}
		}
		code, err := node.Exec(ctx, args[0], args[1:], terminal)
		if err == nil && code != 0 {
			return cli.ExitCode(code)
		}
		return err
	})
	return cmd
}
