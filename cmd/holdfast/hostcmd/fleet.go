package hostcmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) hostImport() *cobra.Command {
	var (
		path    string
		request wire.Import
		editing cli.Editing
	)
	cmd := &cobra.Command{
		Use: "import -f FILE", Short: "Take in hosts, their present addresses or Subnets from a table, all or none",
		Args: cli.Takes(),
		Long: "Take in hosts, their present addresses or Subnets from a table, all or none. It shows what would happen,\n" +
			"and asks. It reads CSV and Excel files with the columns that `holdfast host export` writes, the exports of\n" +
			"NetBox and phpIPAM, and the JSON of MAAS's `machines read`. For other headings, use --map.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		files, err := client.ReadFiles([]string{path}, c.Stdin)
		if path == "" || err == nil && len(files) != 1 {
			return cli.Usage(cmd, "name one file with -f")
		}
		if err != nil {
			return err
		}
		if !editing.Yes && !editing.DryRun && (!c.ForPeople() || path == "-") {
			return cli.Usage(cmd, cli.NoWayToAsk)
		}
		result, err := c.PreviewAndSend(ctx, editing, "Import?", func(edit wire.Edit) (*wire.ApplyResult, error) {
			request.Edit = edit
			return node.Import(ctx, files[0], request)
		})
		return c.FinishApply(ctx, node, result, err, cli.DefaultWait)
	})
	cmd.Flags().StringVarP(&path, "file", "f", "", "the `path` of the file, or - for standard input")
	cmd.Flags().StringArrayVar(&request.Map, "map", nil,
		"what a heading stands for, as `HEADING=COLUMN`, such as 'Mgmt IP=bmc' or Notes=ignore; may be repeated")
	editing.AddFlags(cmd)
	cli.NamespaceFlag(cmd, &request.Namespace)
	return cmd
}

func (c commands) hostExport() *cobra.Command {
	var scope hostScope
	var how wire.HostExport
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print hosts with their addresses, as CSV, as documents, or for Ansible, DNS or DHCP",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if !c.ForPeople() {
			if cmd.Flags().Changed("format") && !slices.Contains([]string{"csv", "yaml", "json"}, how.Format) {
				return cli.Usage(cmd, "-o does not go with --format %s", how.Format)
			}
			how.Format = c.Output
		}
		return node.ExportHosts(ctx, scope.selection().Namespace, scope.selector, how, c.Stdout)
	})
	flags := cmd.Flags()
	flags.StringVar(&how.Format, "format", "csv", "the `format`: "+strings.Join(wire.ExportFormats, ", "))
	flags.StringVar(&how.Domain, "domain", "", "for the zones, the hosts' `domain`")
	flags.StringVar(&how.NameServer, "name-server", "", "for the zones, the `name` of their server (default localhost)")
	flags.StringVar(&how.Network, "network", "", "for other programs, only the addresses in this `CIDR`")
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
	return cli.Group("subnet", "Take addresses from Subnets, and split or merge them; `holdfast get subnets` lists them",
		allocate, c.subnetSplit(), c.subnetMerge())
}
