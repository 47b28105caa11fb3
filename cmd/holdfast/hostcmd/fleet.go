package hostcmd

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) hostImport() *cobra.Command {
	var (
		path, namespace string
		options         wire.ApplyOptions
		yes             bool
	)
	cmd := &cobra.Command{
		Use: "import -f FILE.csv", Short: "Take in hosts, NICs and their present addresses from a spreadsheet, all or none",
		Args: cli.Takes(),
		Long: "Take in hosts, NICs and their present addresses from a spreadsheet, all or none.\n" +
			"It shows what would happen, and asks. The columns are those that `holdfast host export` writes.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		files, err := client.ReadFiles([]string{path}, c.Stdin)
		if path == "" || err == nil && len(files) != 1 {
			return cli.Usage(cmd, "name one file with -f")
		}
		if err != nil {
			return err
		}
		if !yes && !options.DryRun {
			if !c.ForPeople() || path == "-" {
				return cli.Usage(cmd, "there is no way to ask here; look with --dry-run, then import with --yes")
			}
			preview, err := node.Import(ctx, files[0], namespace, wire.ApplyOptions{DryRun: true})
			if err != nil {
				return err
			}
			c.ShowChanges(preview)
			if !c.Confirm(ctx, "Import?") {
				return fault.New(fault.Refused, "nothing was imported; answer y, or give --yes")
			}
		}
		result, err := node.Import(ctx, files[0], namespace, options)
		return c.FinishApply(ctx, node, result, err, cli.DefaultWait)
	})
	cmd.Flags().StringVarP(&path, "file", "f", "", "the `path` of the CSV file, or - for standard input")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show what would happen")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not show it first, or ask")
	cli.ReasonFlag(cmd, &options.Reason)
	cli.NamespaceFlag(cmd, &namespace)
	return cmd
}

func (c commands) hostExport() *cobra.Command {
	var scope hostScope
	var format string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print hosts with their addresses, as CSV or as documents",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if !c.ForPeople() {
			format = c.Output
		}
		return node.ExportHosts(ctx, scope.selection().Namespace, scope.selector, format, c.Stdout)
	})
	cmd.Flags().StringVar(&format, "format", "csv",
		"the `format`: csv, or yaml or json, which also hold the Subnets and templates")
	scope.addFlags(cmd)
	return cmd
}

func (c commands) find() *cobra.Command {
	return &cobra.Command{
		Use:   "find TEXT",
		Short: "Find an address, a MAC or a name, or part of one, in every namespace",
		Args:  cli.Takes("TEXT"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			found, err := node.Search(ctx, args[0])
			if err != nil {
				return err
			}
			return c.Print(found, func() {
				rows := [][]string{{"KIND", "NAMESPACE", "NAME", "DETAIL"}}
				for _, match := range found.Items {
					rows = append(rows, []string{match.Kind, match.Namespace, match.Name, match.Detail})
				}
				if len(rows) == 1 {
					c.Remark("Nothing found.")
				} else {
					c.Table(rows...)
				}
			})
		}),
	}
}

func (c commands) subnet() *cobra.Command {
	var namespace string
	var wanted wire.AllocationRequest
	allocate := &cobra.Command{
		Use: "allocate SUBNET", Short: "Reserve the next free address, and print it; deleting its IPaddr frees it",
		Args: cli.Takes("SUBNET"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			given, err := node.Allocate(ctx, namespace, args[0], wanted)
			if err != nil {
				return err
			}
			return c.Print(given, func() {
				c.Remark("IPaddr %s holds it.", given.IPaddr)
				c.Say("%s", given.Address)
			})
		}),
	}
	allocate.Flags().StringVar(&wanted.Name, "name", "",
		"the IPaddr's `name`; asking again with it gives the same address")
	allocate.Flags().StringVar(&wanted.Description, "description", "", "`text` that says what it is for")
	cli.NamespaceFlag(allocate, &namespace)
	return cli.Group("subnet", "Take addresses from a Subnet; `holdfast get subnets` lists them", allocate)
}
