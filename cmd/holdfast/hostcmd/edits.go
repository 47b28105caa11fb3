package hostcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// edit is one run of a command that takes two names.
type edit struct {
	node                     *client.Client
	namespace, first, second string
	wire.Edit
}

// editCommand returns a command that shows what send would change, asks, and sends.
func (c commands) editCommand(
	use, summary, question string, send func(context.Context, edit) (*wire.ApplyResult, error),
) *cobra.Command {
	var namespace string
	var editing cli.Editing
	cmd := &cobra.Command{Use: use, Short: summary, Args: cli.Takes(strings.Fields(use)[1:]...)}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		result, err := c.PreviewAndSend(ctx, editing, question, func(how wire.Edit) (*wire.ApplyResult, error) {
			return send(ctx, edit{node, namespace, args[0], args[1], how})
		})
		return c.FinishApply(ctx, node, result, err, cli.DefaultWait)
	})
	editing.AddFlags(cmd)
	cli.NamespaceFlag(cmd, &namespace)
	return cmd
}

func (c commands) hostRename() *cobra.Command {
	var namespace string
	cmd := c.editCommand("rename NAME NEW-NAME", "Rename a host, which keeps its addresses, history and agent", "Rename?",
		func(ctx context.Context, e edit) (*wire.ApplyResult, error) {
			return e.node.RenameHost(ctx, e.namespace, e.first,
				wire.HostRename{Name: e.second, Namespace: namespace, Edit: e.Edit})
		})
	cmd.Flags().StringVar(&namespace, "to-namespace", "", "also move it, with its pins, to this `namespace`")
	return cmd
}

func (c commands) subnetSplit() *cobra.Command {
	var gateway string
	cmd := c.editCommand("split SUBNET NEW-NAME", "Cut a Subnet into its halves, and keep every address", "Split?",
		func(ctx context.Context, e edit) (*wire.ApplyResult, error) {
			return e.node.SplitSubnet(ctx, e.namespace, e.first,
				wire.SubnetSplit{Name: e.second, Gateway: gateway, Edit: e.Edit})
		})
	cmd.Long = "Cut a Subnet into its halves, and keep every address.\n" +
		"SUBNET keeps the half with its gateway, or else the lower. A new Subnet gets the other."
	cmd.Flags().StringVar(&gateway, "gateway", "", "the `address` of the new Subnet's gateway")
	return cmd
}

func (c commands) subnetMerge() *cobra.Command {
	return c.editCommand("merge SUBNET OTHER", "Make a Subnet take in another, and keep every address", "Merge?",
		func(ctx context.Context, e edit) (*wire.ApplyResult, error) {
			return e.node.MergeSubnets(ctx, e.namespace, e.first, wire.SubnetMerge{Other: e.second, Edit: e.Edit})
		})
}
