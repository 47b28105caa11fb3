package main

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

// namedBy holds, for each group of commands, the kind that their first argument names.
var namedBy = map[string]string{
	"approval": "approvals", "cluster": "nodes", "controller": "controllers", "host": "ipamhosts", "lease": "plans", "plan": "plans",
	"registry": "registries", "rollout": "rollouts", "secret": "secrets", "subnet": "subnets", "user": "users", "webhook": "webhooks",
}

// complete has the shell offer the names that the node knows.
func complete(root *cobra.Command) {
	for _, top := range root.Commands() {
		if top.Name() == "get" || top.Name() == "delete" {
			top.ValidArgsFunction = asking(kindsThenNames)
		}
		for _, cmd := range top.Commands() {
			words := strings.Fields(cmd.Use)
			if plural := namedBy[top.Name()]; plural != "" && len(words) > 1 && words[1][0] != '-' && cmd.Name() != "add" {
				cmd.ValidArgsFunction = asking(func(ctx context.Context, node *client.Client, cmd *cobra.Command, args []string) []string {
					if len(args) > 0 {
						return nil
					}
					return namesOf(ctx, node, cmd, plural)
				})
			}
			if top.Name() == "plan" && cmd.Flag("site") != nil {
				_ = cmd.RegisterFlagCompletionFunc("site", asking(sitesOfPlan)) // the flag exists
			}
		}
	}
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// asking offers nothing when the node does not answer at once.
func asking(choices func(context.Context, *client.Client, *cobra.Command, []string) []string) cobra.CompletionFunc {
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

func kindsThenNames(ctx context.Context, node *client.Client, cmd *cobra.Command, args []string) (words []string) {
	if len(args) == 0 {
		kinds, _ := client.Call[struct{ Items []catalog.Names }](ctx, node, http.MethodGet, client.Path(nil, "kinds"), nil)
		for _, kind := range kinds.Items {
			if kind.Deletable || cmd.Name() == "get" {
				words = append(words, kind.Plural)
			}
		}
	} else if kind, err := resolveKind(ctx, node, args[0]); err == nil && len(args) == 1 {
		words = namesOf(ctx, node, cmd, kind.Plural)
	}
	return words
}

func namesOf(ctx context.Context, node *client.Client, cmd *cobra.Command, plural string) (names []string) {
	namespace, _ := cmd.Flags().GetString("namespace")
	table, _ := client.Call[wire.Table](ctx, node, http.MethodGet, client.Path(map[string]string{"view": "table", "namespace": namespace}, plural), nil)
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
