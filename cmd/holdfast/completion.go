package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
)

// namedBy holds, for each group of commands, the kind that their first argument names.
var namedBy = map[string]string{
	"approval":   "approvals",
	"cluster":    "nodes",
	"controller": "controllers",
	"host":       "ipamhosts",
	"lease":      "plans",
	"plan":       "plans",
	"registry":   "registries",
	"rollout":    "rollouts",
	"secret":     "secrets",
	"subnet":     "subnets",
	"user":       "users",
	"webhook":    "webhooks",
}

// complete has the shell offer the names that the node knows.
func complete(root *cobra.Command) {
	for _, top := range root.Commands() {
		if top.Name() == "get" || top.Name() == "delete" {
			top.ValidArgsFunction = asking(kindsThenNames)
		}
		for _, cmd := range top.Commands() {
			words := strings.Fields(cmd.Use)
			takesName := len(words) > 1 && words[1][0] != '-' && cmd.Name() != "add"
			plural := namedBy[top.Name()]
			if plural != "" && takesName {
				cmd.ValidArgsFunction = asking(firstArgumentFrom(plural))
			}
			if top.Name() == "plan" && cmd.Flag("site") != nil {
				_ = cmd.RegisterFlagCompletionFunc("site", asking(sitesOfPlan)) // the flag exists
			}
		}
	}
	formats := cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)
	_ = root.RegisterFlagCompletionFunc("output", formats) // the flag exists
}

// chooser asks a node what a command's next argument may be.
type chooser func(ctx context.Context, node *client.Client, cmd *cobra.Command, args []string) []string

func firstArgumentFrom(plural string) chooser {
	return func(ctx context.Context, node *client.Client, cmd *cobra.Command, args []string) []string {
		if len(args) > 0 {
			return nil
		}
		return namesOf(ctx, node, cmd, plural)
	}
}

// asking offers nothing when the node does not answer at once.
func asking(choices chooser) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		node, err := client.FromEnvironment()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		return choices(ctx, node, cmd, args), cobra.ShellCompDirectiveNoFileComp
	}
}

func kindsThenNames(ctx context.Context, node *client.Client, cmd *cobra.Command, args []string) []string {
	kinds, err := node.Kinds(ctx)
	if err != nil || len(args) > 1 {
		return nil
	}
	if len(args) == 1 {
		kind, err := wire.ResolveKind(kinds, args[0])
		if err != nil {
			return nil
		}
		return namesOf(ctx, node, cmd, kind.Plural)
	}
	var words []string
	for _, kind := range kinds {
		if kind.Deletable || cmd.Name() == "get" {
			words = append(words, kind.Plural)
		}
	}
	return words
}

func namesOf(ctx context.Context, node *client.Client, cmd *cobra.Command, plural string) (names []string) {
	query := client.ObjectQuery{Plural: plural}
	if flag := cmd.Flag("namespace"); flag != nil {
		query.Namespace = flag.Value.String()
	}
	table, err := node.ObjectTable(ctx, query)
	if err != nil {
		return nil
	}
	for _, row := range table.Rows {
		names = append(names, row[0])
	}
	return names
}

func sitesOfPlan(ctx context.Context, node *client.Client, _ *cobra.Command, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	plan, _ := node.Plan(ctx, args[0])
	return plan.Config.Sites
}
