package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
)

func (c *cli) host() *cobra.Command {
	return group("host", "Review and approve changes to hosts' networks; `holdfast get hosts` lists them",
		c.hostDiff(), c.hostReview(), c.hostApprove(), c.hostFile(), c.hostHistory(), c.hostRollback(), c.hostImport(),
		c.hostExport(),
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
		Use: verb + " NAME", Short: summary, Args: takes("NAME"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return run(ctx, oneHost{node, namespace, args[0]})
		}),
	}
	namespaceFlag(cmd, &namespace)
	return cmd
}

// hostChange is what `host diff -o json` prints. It has no hash when nothing differs.
type hostChange struct {
	Host    string         `json:"host"`
	Phase   wire.HostPhase `json:"phase"`
	Message string         `json:"message,omitempty"`
	*wire.HostCandidate
}

func (c *cli) hostDiff() *cobra.Command {
	return hostCommand("diff", "Show how a host's candidate differs from its effective "+
		"file", func(ctx context.Context, h oneHost) error {
		host, err := h.node.Host(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		return c.print(hostChange{host.ID, host.Phase, host.Message, host.Candidate}, func() { c.showCandidate(host) })
	})
}

func (c *cli) showCandidate(host wire.Host) {
	for _, warning := range host.Warnings {
		c.remark("warning: %s", warning)
	}
	if host.Candidate != nil {
		c.showDiff(host.Candidate.Diff, host.Candidate.Risks)
	}
	switch {
	case host.Phase == wire.HostAwaitingApproval:
		c.say("Candidate %s awaits approval.", host.Candidate.Hash)
	case host.Message != "":
		c.say("IpamHost %s: %s.", host.ID, host.Message)
	default:
		c.say("IpamHost %s has no change waiting.", host.ID)
	}
}

func (c *cli) showDiff(diff string, risks []string) {
	c.say("%s", diff)
	for _, risk := range risks {
		c.say("High risk: %s.", risk)
	}
}

func (c *cli) hostFile() *cobra.Command {
	var cloudInit bool
	cmd := hostCommand("file", "Print a host's effective netplan file", func(ctx context.Context, h oneHost) error {
		file, err := h.node.HostFile(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		if cloudInit {
			return c.print(file, func() { fmt.Fprint(c.stdout, file.CloudInit) })
		}
		return c.print(file, func() { fmt.Fprint(c.stdout, file.Content) })
	})
	cmd.Flags().BoolVar(&cloudInit, "cloud-init", false, "print it as cloud-init network-config")
	return cmd
}

func (c *cli) hostHistory() *cobra.Command {
	var withDiffs bool
	cmd := hostCommand("history", "List a host's effective files, "+
		"and who approved them", func(ctx context.Context, h oneHost) error {
		history, err := h.node.HostHistory(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		return c.print(history, func() {
			rows := [][]string{{"REVISION", "HASH", "EFFECTIVE", "APPROVED BY", "CAUSE"}}
			for _, r := range history.Items {
				rows = append(rows,
					[]string{
						strconv.Itoa(r.Number), wire.ShortHash(r.Hash), r.EffectiveAt.Format(time.RFC3339),
						strings.Join(r.ApprovedBy, ", "), r.Cause,
					})
			}
			c.table(rows...)
			for _, r := range history.Items {
				if withDiffs && r.Diff != "" {
					c.say("\nRevision %d:\n%s", r.Number, r.Diff)
				}
			}
		})
	})
	cmd.Flags().BoolVar(&withDiffs, "diff", false, "also show what each revision changed")
	return cmd
}

func (c *cli) hostRollback() *cobra.Command {
	var body wire.HostRollback
	cmd := hostCommand("rollback", "Make a host's earlier file effective again",
		func(ctx context.Context, h oneHost) error {
			decision, err := h.node.RollBackHost(ctx, h.namespace, h.name, body)
			if err != nil {
				return err
			}
			return c.print(decision, func() { c.showDecision(decision) })
		})
	cmd.Flags().IntVar(&body.Revision, "to", 0,
		"the `revision` to go back to (default: the one before the effective file)")
	consentFlags(cmd, &body.Consent)
	return cmd
}

func (c *cli) showDecision(decision wire.HostDecision) {
	if decision.Effective {
		c.say("IpamHost %s: %s is effective", decision.Host, wire.ShortHash(decision.Hash))
	} else {
		c.say("IpamHost %s: %s waits for another person, as approval %s", decision.Host, wire.ShortHash(decision.Hash),
			decision.Approval)
	}
}

func consentFlags(cmd *cobra.Command, consent *wire.Consent) {
	cmd.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	cmd.Flags().StringVar(&consent.Comment, "comment", "", "`text` to keep with the decision")
}
