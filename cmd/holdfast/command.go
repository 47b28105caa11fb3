package main

import (
	"context"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
)

// group is a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: summary, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		// So that `holdfast plan drill --site a` is told that the command is unknown, and not the flag.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fault.New(fault.InvalidArgument,
					"there is no command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
			}
			return fault.New(fault.InvalidArgument, "there is no command %q; `%s --help` lists them", args[0], cmd.CommandPath())
		},
	}
	parent.AddCommand(commands...)
	return parent
}

// takes checks a command's arguments against their names. A name in brackets is optional.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return usage(cmd, "unexpected argument %q", args[len(names)])
		}
		for i, name := range names {
			given := i < len(args)
			optional := strings.HasPrefix(name, "[")
			if given && args[i] == "" || !given && !optional {
				return usage(cmd, "%s is missing", strings.Trim(name, "[]"))
			}
		}
		return nil
	}
}

func usage(cmd *cobra.Command, format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format+"; see `%s --help`", append(args, cmd.CommandPath())...)
}

func usageError(cmd *cobra.Command, err error) error { return usage(cmd, "%v", err) }

// withNode makes the RunE of a command that talks to a node.
func withNode(
	run func(ctx context.Context, node *client.Client, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		node, err := client.FromEnvironment()
		if err != nil {
			return err
		}
		var warned sync.Once
		node.OnStale = func(why string) {
			warned.Do(func() { writeLine(cmd.ErrOrStderr(), "warning: this may be stale, as %s", why) })
		}
		return run(cmd.Context(), node, args)
	}
}

func namespaceFlag(cmd *cobra.Command, namespace *string) {
	cmd.Flags().StringVarP(namespace, "namespace", "n", "", "the object's `namespace` (default \"default\")")
}

// request makes one call, and prints its answer.
func request[Answer any](
	ctx context.Context, c *cli, node *client.Client, method, path string, body any, forPeople func(Answer),
) error {
	answer, err := client.Call[Answer](ctx, node, method, path, body)
	if err != nil {
		return err
	}
	return c.print(answer, func() { forPeople(answer) })
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "`text` for the audit trail, and for the other person if it takes two")
}
