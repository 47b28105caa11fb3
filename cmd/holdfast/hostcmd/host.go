package hostcmd

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) host() *cobra.Command {
	return cli.Group("host", "Review and approve changes to hosts' networks; `holdfast get hosts` lists them",
		c.hostDiff(), c.hostReview(), c.hostApprove(), c.hostReject(), c.hostFile(), c.hostHistory(), c.hostRollback(),
		c.hostImport(), c.hostExport(), c.hostRename(),
	)
}

// oneHost is the host that a command is about.
type oneHost struct {
	node            *client.Client
	namespace, name string
}

func hostCommand(verb, summary string, run func(context.Context, oneHost) error) *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: summary, Args: cli.Takes("NAME"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			return run(ctx, oneHost{node, namespace, args[0]})
		}),
	}
	cli.NamespaceFlag(cmd, &namespace)
	return cmd
}

// hostChange is what `host diff -o json` prints. It has no hash when nothing differs.
type hostChange struct {
	Host    string         `json:"host"`
	Phase   wire.HostPhase `json:"phase"`
	Message string         `json:"message,omitempty"`
	*wire.HostCandidate
}

func (c commands) hostDiff() *cobra.Command {
	return hostCommand("diff", "Show how a host's candidate differs from its effective "+
		"file", func(ctx context.Context, h oneHost) error {
		host, err := h.node.Host(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		return c.Print(hostChange{host.ID, host.Phase, host.Message, host.Candidate}, func() { c.showCandidate(host) })
	})
}

func (c commands) showCandidate(host wire.Host) {
	for _, warning := range host.Warnings {
		c.Remark("warning: %s", warning)
	}
	if host.Candidate != nil {
		c.showDiff(host.Candidate.Diff, host.Candidate.Risks)
	}
	switch {
	case host.Phase == wire.HostAwaitingApproval:
		c.Say("Candidate %s awaits approval.", host.Candidate.Hash)
	case host.Message != "":
		c.Say("IpamHost %s: %s.", host.ID, host.Message)
	default:
		c.Say("IpamHost %s has no change waiting.", host.ID)
	}
}

func (c commands) showDiff(diff string, risks []string) {
	if diff == "" {
		c.Say("The file says the same as what the host has now.")
	}
	c.ShowDiff(diff, risks)
}

func (c commands) hostFile() *cobra.Command {
	var cloudInit bool
	cmd := hostCommand("file", "Print a host's effective netplan file", func(ctx context.Context, h oneHost) error {
		file, err := h.node.HostFile(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		if cloudInit {
			return c.Print(file, func() { fmt.Fprint(c.Stdout, file.CloudInit) })
		}
		return c.Print(file, func() { fmt.Fprint(c.Stdout, file.Content) })
	})
	cmd.Flags().BoolVar(&cloudInit, "cloud-init", false, "print it as cloud-init network-config")
	return cmd
}

func (c commands) hostHistory() *cobra.Command {
	var withDiffs bool
	cmd := hostCommand("history", "List a host's effective files, "+
		"and who approved them", func(ctx context.Context, h oneHost) error {
		history, err := h.node.HostHistory(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		return c.Print(history, func() {
			rows := [][]string{{"REVISION", "HASH", "EFFECTIVE", "APPROVED BY", "CAUSE"}}
			for _, r := range history.Items {
				rows = append(rows,
					[]string{
						strconv.Itoa(r.Number), wire.ShortHash(r.Hash), r.EffectiveAt.Format(time.RFC3339),
						strings.Join(r.ApprovedBy, ", "), r.Cause,
					})
			}
			c.Table(rows...)
			for _, r := range history.Items {
				if withDiffs && r.Diff != "" {
					c.Say("\nRevision %d:\n%s", r.Number, r.Diff)
				}
			}
		})
	})
	cmd.Flags().BoolVar(&withDiffs, "diff", false, "also show what each revision changed")
	return cmd
}

func (c commands) hostRollback() *cobra.Command {
	var body wire.HostRollback
	cmd := hostCommand("rollback", "Make a host's earlier file effective again",
		func(ctx context.Context, h oneHost) error {
			decision, err := h.node.RollBackHost(ctx, h.namespace, h.name, body)
			if err != nil {
				return err
			}
			if body.DryRun {
				return c.Print(decision, func() { c.showDiff(decision.Diff, decision.Risks) })
			}
			return c.Print(decision, func() { c.showDecision(decision) })
		})
	cmd.Flags().BoolVar(&body.DryRun, "dry-run", false, "show the diff and its risks, and store nothing")
	cmd.Flags().IntVar(&body.Revision, "to", 0,
		"the `revision` to go back to (default: the one before the effective file)")
	consentFlags(cmd, &body.Consent)
	cli.ReasonFlag(cmd, &body.Reason)
	return cmd
}

func (c commands) showDecision(decision wire.HostDecision) {
	if decision.Effective {
		c.Say("IpamHost %s: %s is effective", decision.Host, wire.ShortHash(decision.Hash))
	} else {
		c.Say("IpamHost %s: %s waits for another person, as approval %s", decision.Host, wire.ShortHash(decision.Hash),
			decision.Approval)
	}
}

func consentFlags(cmd *cobra.Command, consent *wire.Consent) {
	cmd.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	cmd.Flags().StringVar(&consent.Comment, "comment", "", "`text` to keep with the decision")
}
