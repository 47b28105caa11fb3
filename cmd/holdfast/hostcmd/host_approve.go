package hostcmd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// hostScope is the hosts that a command is about.
type hostScope struct {
	namespace, selector string
	allNamespaces       bool
}

func (s *hostScope) addFlags(cmd *cobra.Command) {
	cli.NamespaceFlag(cmd, &s.namespace)
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "take the hosts of every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if s.allNamespaces && s.namespace != "" {
			return cli.Usage(cmd, "give -n or -A, not both")
		}
		return nil
	}
}

func (s *hostScope) selection() wire.HostSelection {
	if s.allNamespaces {
		return wire.HostSelection{Selector: s.selector}
	}
	return wire.HostSelection{Namespace: cmp.Or(s.namespace, manifest.DefaultNamespace), Selector: s.selector}
}

func (s *hostScope) review(ctx context.Context, node *client.Client) (wire.HostReview, error) {
	return node.ReviewHosts(ctx, s.selection().Namespace, s.selector)
}

func (c commands) hostReview() *cobra.Command {
	var scope hostScope
	cmd := &cobra.Command{
		Use: "review", Short: "Show all changes that wait, one diff for each group of like hosts", Args: cli.Takes(),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			review, err := scope.review(ctx, node)
			if err != nil {
				return err
			}
			return c.Print(review, func() { c.showReview(review) })
		}),
	}
	scope.addFlags(cmd)
	return cmd
}

func (c commands) showReview(review wire.HostReview) {
	for _, group := range review.Groups {
		const mostNamed = 12
		names := strings.Join(group.Hosts[:min(len(group.Hosts), mostNamed)], ", ")
		if len(group.Hosts) > mostNamed {
			names += ", … (-o json lists all)"
		}
		c.Say("Group %s, of %d: %s", wire.ShortHash(group.Hash), len(group.Hosts), names)
		c.showDiff(group.Diff, group.Risks)
		if len(group.ApprovedBy) > 0 {
			c.Say("Approved by %s; it waits for another person.", strings.Join(group.ApprovedBy, ", "))
		}
		if group.Pace != nil {
			c.Say("Its rollout is to go with %s.", paceFlags(*group.Pace))
		}
		c.Say("")
	}
	if len(review.Groups) == 0 {
		c.Say("No change is waiting.")
	} else {
		c.Say("All of this has the hash %s.", wire.ShortHash(review.Hash))
	}
}

// paceFlags spells a pace as the flags that set it.
func paceFlags(pace wire.RolloutPace) string {
	if pace.AllAtOnce {
		return "--all-at-once"
	}
	var flags []string
	if pace.Canary > 0 {
		flags = append(flags, fmt.Sprint("--canary ", pace.Canary))
	}
	if pace.BatchSize > 0 {
		flags = append(flags, fmt.Sprint("--batch-size ", pace.BatchSize))
	}
	if pace.TimeoutSeconds > 0 {
		flags = append(flags, fmt.Sprintf("--batch-timeout %ds", pace.TimeoutSeconds))
	}
	return strings.Join(flags, " ")
}

func (c commands) hostReject() *cobra.Command {
	var scope hostScope
	var hash, comment string
	cmd := &cobra.Command{
		Use: "reject --hash HASH", Short: "Reject a whole review or group", Args: cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if hash == "" {
			return cli.Usage(cmd, "give the hash of what you reviewed with --hash")
		}
		rejection := wire.FleetRejection{HostSelection: scope.selection(), Comment: comment}
		rejection.Hash = hash
		decided, err := node.RejectHosts(ctx, rejection)
		if err != nil {
			return err
		}
		return c.Print(decided, func() {
			for _, decision := range decided.Items {
				c.Say("IpamHost %s: %s is rejected", decision.Host, wire.ShortHash(decision.Hash))
			}
		})
	})
	scope.addFlags(cmd)
	cmd.Flags().StringVar(&hash, "hash", "", "the `hash` of what you reviewed, or its first 12 characters")
	cmd.Flags().StringVar(&comment, "comment", "", "`text` to keep with the decision")
	return cmd
}

func (c commands) hostApprove() *cobra.Command {
	var (
		scope   hostScope
		hash    string
		consent wire.Consent
	)
	var pace wire.RolloutPace
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "approve [NAME]", Short: "Approve a host's candidate, or a whole review or group", Args: cli.Takes("[NAME]"),
		Long: `Approve a host's candidate, or with no NAME what ` + "`holdfast host review`" + ` shows.

--hash says what you reviewed: the candidate, the review or one of its groups.
If that has changed since, nothing is approved. Without it, the diff is shown and you are asked.
When several of the hosts have agents, they apply their files in a rollout.`,
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		pace.TimeoutSeconds = int(math.Ceil(timeout.Seconds()))
		switch {
		case hash == "" && (cmd.Flags().Changed("hash") || !c.ForPeople()):
			return cli.Usage(cmd, "give the hash of what you reviewed with --hash")
		case len(args) == 0:
			return c.approveHosts(ctx, node, scope, hash, consent, pace)
		case scope.allNamespaces || scope.selector != "" || pace != wire.RolloutPace{}:
			return cli.Usage(cmd, "-A, -l and a rollout's flags are about many hosts, so they do not go with a NAME")
		}
		return c.approveHost(ctx, oneHost{node, scope.namespace, args[0]}, hash, consent)
	})
	scope.addFlags(cmd)
	cmd.Flags().StringVar(&hash, "hash", "", "the `hash` of what you reviewed, or its first 12 characters")
	consentFlags(cmd, &consent)
	cmd.Flags().IntVar(&pace.Canary, "canary", 0,
		"how many `hosts` of each group must confirm before the rest start (default 1)")
	cmd.Flags().IntVar(&pace.BatchSize, "batch-size", 0, "how many `hosts` go at a time after that (default 10)")
	cmd.Flags().DurationVar(&timeout, "batch-timeout", 0,
		"how long a batch may take before the rollout stops (default 10m)")
	cmd.Flags().BoolVar(&pace.AllAtOnce, "all-at-once", false, "start no rollout")
	return cmd
}

func (c commands) approveHost(ctx context.Context, h oneHost, hash string, consent wire.Consent) error {
	if hash == "" {
		host, err := h.node.Host(ctx, h.namespace, h.name)
		if err != nil {
			return err
		}
		if host.Phase != wire.HostAwaitingApproval {
			return fault.New(fault.Conflict, "IpamHost %s has nothing to approve: %s", host.ID,
				cmp.Or(host.Message, "no change is waiting"))
		}
		c.showCandidate(host)
		if err := c.askConsent(ctx, len(host.Candidate.Risks) > 0, &consent); err != nil {
			return err
		}
		hash = host.Candidate.Hash
	}
	decision, err := h.node.ApproveHost(ctx, h.namespace, h.name, wire.HostApproval{Hash: hash, Consent: consent})
	if err != nil {
		return err
	}
	return c.Print(decision, func() { c.showDecision(decision) })
}

// consentTo shows the review and asks, unless the hash says what was reviewed.
func (c commands) consentTo(
	ctx context.Context, node *client.Client, scope hostScope, hash string, consent wire.Consent,
) (wire.FleetApproval, error) {
	body := wire.FleetApproval{HostSelection: scope.selection(), Consent: consent}
	body.Hash = hash
	if hash != "" {
		return body, nil
	}
	review, err := scope.review(ctx, node)
	if err != nil {
		return body, err
	}
	if len(review.Groups) == 0 {
		return body, fault.New(fault.Conflict, "there is nothing to approve: no change is waiting")
	}
	c.showReview(review)
	body.Hash = review.Hash
	err = c.askConsent(ctx, len(review.Groups[0].Risks) > 0, &body.Consent)
	return body, err
}

func (c commands) approveHosts(
	ctx context.Context, node *client.Client, scope hostScope, hash string, consent wire.Consent, pace wire.RolloutPace,
) error {
	body, err := c.consentTo(ctx, node, scope, hash, consent)
	if err != nil {
		return err
	}
	body.RolloutPace = pace
	decided, err := node.ApproveHosts(ctx, body)
	if err != nil {
		return err
	}
	return c.Print(decided, func() {
		for _, decision := range decided.Items {
			c.showDecision(*decision)
		}
		waits := slices.ContainsFunc(decided.Items, func(d *wire.HostDecision) bool { return !d.Effective })
		if r := decided.Rollout; r != nil {
			c.Say("Rollout %s takes it to %d agents; follow it with `holdfast rollout status %[1]s --wait`.", r.ID, r.Total())
		} else if !waits && pace != (wire.RolloutPace{AllAtOnce: pace.AllAtOnce}) {
			c.Remark("warning: no rollout started: that takes two or more hosts with agents")
		}
	})
}

// askConsent asks about a risk separately. Off a terminal, only the flag can accept one.
func (c commands) askConsent(ctx context.Context, risky bool, consent *wire.Consent) error {
	if !c.Confirm(ctx, "Approve?") {
		return fault.New(fault.Refused, "nothing was approved; answer y, or give --hash")
	}
	if risky && !consent.AcceptRisk && c.OnTerminal() {
		consent.AcceptRisk = c.Confirm(ctx, "This is high risk, and can cut a host off. Accept that?")
	}
	return nil
}
