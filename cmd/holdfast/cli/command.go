// Package cli is what every command stands on: checking arguments, finding the node, asking for input,
// printing results and choosing the exit code.
package cli

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
)

// Group is a command that only holds others.
func Group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: summary, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		// So that `plan failovr --site a` is told that the command is unknown, and not the flag.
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

// Takes checks a command's arguments against their names. A name in brackets is optional.
func Takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return Usage(cmd, "unexpected argument %q", args[len(names)])
		}
		for i, name := range names {
			given := i < len(args)
			optional := strings.HasPrefix(name, "[")
			if given && args[i] == "" || !given && !optional {
				return Usage(cmd, "%s is missing", strings.Trim(name, "[]"))
			}
		}
		return nil
	}
}

// Usage returns an error about how a command was called, which points to its help.
func Usage(cmd *cobra.Command, format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format+"; see `%s --help`", append(args, cmd.CommandPath())...)
}

// UsageError turns a mistake in the flags into a usage error.
func UsageError(cmd *cobra.Command, err error) error { return Usage(cmd, "%v", err) }

// WithNode makes the RunE of a command that talks to a node.
func WithNode(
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
		if isVerbose(cmd) {
			node.OnAnswer = func(answer *http.Response) {
				writeLine(cmd.ErrOrStderr(), "%s %s: %s", answer.Request.Method, answer.Request.URL.Redacted(), answer.Status)
			}
		}
		return run(cmd.Context(), node, args)
	}
}

// NamespaceFlag adds -n to a command.
func NamespaceFlag(cmd *cobra.Command, namespace *string) {
	cmd.Flags().StringVarP(namespace, "namespace", "n", "", "the object's `namespace` (default \"default\")")
}

// ReasonFlag adds --reason to a command.
func ReasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "`text` for the audit trail, and for the other person if it takes two")
}

func variableOf(flag string) string {
	return "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FlagsFromEnvironment gives each flag that was not set the value of its HOLDFAST_ variable.
func FlagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variableOf(flag.Name))
		if value == "" || flag.Changed {
			return
		}
		if flag.Value.Set(value) != nil {
			err = fault.New(fault.InvalidArgument, "%s is not a valid value for --%s", variableOf(flag.Name), flag.Name)
		}
	})
	return err
}

// ClientWithTokenFile is the usual client, with the token in a file if one is named.
func ClientWithTokenFile(cmd *cobra.Command, path string) (*client.Client, error) {
	var target client.Target
	if path != "" {
		token, err := os.ReadFile(path)
		if err != nil {
			return nil, Usage(cmd, "%v", err)
		}
		target.Token = strings.TrimSpace(string(token))
	}
	return target.Complete().Client()
}
