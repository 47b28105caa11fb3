package main

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/core/approval"
	"holdfast/backend/ipam"
)

// hostScope is the hosts that a command is about.
type hostScope struct {
	namespace, selector string
	allNamespaces       bool
}

func (s *hostScope) addFlags(cmd *cobra.Command) {
	namespaceFlag(cmd, &s.namespace)
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "take the hosts of every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if s.allNamespaces && s.namespace != "" {
			return usage(cmd, "give -n or -A, not both")
		}
		return nil
	}
}

func (s *hostScope) selection() ipam.Selection {
	if s.allNamespaces {
		return ipam.Selection{Selector: s.selector}
	}
	return ipam.Selection{Namespace: cmp.Or(s.namespace, manifest.DefaultNamespace), Selector: s.selector}
}

func (s *hostScope) query() map[string]string {
	return map[string]string{"namespace": s.selection().Namespace, "selector": s.selector}
}

func (s *hostScope) review(ctx context.Context, node *client.Client) (ipam.Review, error) {
	return client.Call[ipam.Review](ctx, node, http.MethodGet, client.Path(s.query(), "fleet", "review"), nil)
}

func (c *cli) hostReview() *cobra.Command {
	var scope hostScope
	cmd := &cobra.Command{
		Use: "review", Short: "Show all changes that wait, one diff for each group of like hosts", Args: takes(),
		RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
			review, err := scope.review(ctx, node)
			if err != nil {
				return err
			}
			return c.print(review, func() { c.showReview(review) })
		}),
	}
	scope.addFlags(cmd)
	return cmd
}

func (c *cli) showReview(review ipam.Review) {
	for _, group := range review.Groups {
		const mostNamed = 12
		names := strings.Join(group.Hosts[:min(len(group.Hosts), mostNamed)], ", ")
		if len(group.Hosts) > mostNamed {
			names += ", … (-o json lists all)"
		}
		c.say("Group %s, of %d: %s", ipam.Short(group.Hash), len(group.Hosts), names)
		c.showDiff(group.Diff, group.Risks)
		c.say("")
	}
	if len(review.Groups) == 0 {
		c.say("No change is waiting.")
	} else {
		c.say("All of this has the hash %s.", ipam.Short(review.Hash))
	}
}

func (c *cli) hostApprove() *cobra.Command {
	var (
		scope   hostScope
		hash    string
		consent approval.Consent
	)
	var pace ipam.Pace
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "approve [NAME]", Short: "Approve a host's candidate, or a whole review or group", Args: takes("[NAME]"),
		Long: `Approve a host's candidate, or with no NAME what ` + "`holdfast host review`" + ` shows.

--hash says what you reviewed: the candidate, the review or one of its groups.
If that has changed since, nothing is approved. Without it, the diff is shown and you are asked.
When several of the hosts have agents, they apply their files in a rollout.`,
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		switch pace.TimeoutSeconds = int(math.Ceil(timeout.Seconds())); {
		case hash == "" && (cmd.Flags().Changed("hash") || !c.forPeople()):
			return usage(cmd, "give the hash of what you reviewed with --hash")
		case len(args) == 0:
			return c.approveHosts(ctx, node, scope, hash, consent, pace)
		case scope.allNamespaces || scope.selector != "" || pace != ipam.Pace{}:
			return usage(cmd, "-A, -l and a rollout's flags are about many hosts, so they do not go with a NAME")
		}
		return c.approveHost(ctx, oneHost{node, scope.namespace, args[0]}, hash, consent)
	})
	scope.addFlags(cmd)
	cmd.Flags().StringVar(&hash, "hash", "", "the `hash` of what you reviewed, or its first 12 characters")
	consentFlags(cmd, &consent)
	cmd.Flags().IntVar(&pace.Canary, "canary", 0, "how many `hosts` of each group must confirm before the rest start (default 1)")
	cmd.Flags().IntVar(&pace.BatchSize, "batch-size", 0, "how many `hosts` go at a time after that (default 10)")
	cmd.Flags().DurationVar(&timeout, "batch-timeout", 0, "how long a batch may take before the rollout stops (default 10m)")
	cmd.Flags().BoolVar(&pace.AllAtOnce, "all-at-once", false, "start no rollout")
	return cmd
}

func (c *cli) approveHost(ctx context.Context, h oneHost, hash string, consent approval.Consent) error {
	if hash == "" {
		host, err := h.details(ctx)
		if err != nil {
			return err
		}
		if host.Phase != ipam.AwaitingApproval {
			return fault.New(fault.Conflict, "IpamHost %s has nothing to approve: %s", host.ID, cmp.Or(host.Message, "no change is waiting"))
		}
		c.showCandidate(host)
		if err := c.askConsent(ctx, len(host.Candidate.Risks) > 0, &consent); err != nil {
			return err
		}
		hash = host.Candidate.Hash
	}
	return c.decideOnHost(ctx, h, "approve", struct {
		Hash string `json:"hash"`
		approval.Consent
	}{hash, consent})
}

// consented is a selection of hosts with the caller's word on it.
type consented struct {
	ipam.Selection
	approval.Consent
	ipam.Pace
}

// consentTo shows the review and asks, unless the hash says what was reviewed.
func (c *cli) consentTo(ctx context.Context, node *client.Client, scope hostScope, hash string, consent approval.Consent) (consented, error) {
	body := consented{Selection: scope.selection(), Consent: consent}
	if body.Hash = hash; hash != "" {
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

func (c *cli) approveHosts(ctx context.Context, node *client.Client, scope hostScope, hash string, consent approval.Consent, pace ipam.Pace) error {
	body, err := c.consentTo(ctx, node, scope, hash, consent)
	if body.Pace = pace; err != nil {
		return err
	}
	return request(ctx, c, node, http.MethodPost, client.Path(nil, "fleet", "approve"), body, func(decided ipam.FleetDecision) {
		for _, decision := range decided.Items {
			c.showDecision(*decision)
		}
		if r := decided.Rollout; r != nil {
			c.say("Rollout %s takes it to %d agents; follow it with `holdfast rollout status %[1]s --wait`.", r.ID, r.Total())
		} else if pace != (ipam.Pace{AllAtOnce: pace.AllAtOnce}) {
			c.remark("warning: no rollout started: that takes the last approval, and two or more hosts with agents")
		}
	})
}

// askConsent asks about a risk separately. Off a terminal, only the flag can accept one.
func (c *cli) askConsent(ctx context.Context, risky bool, consent *approval.Consent) error {
	if !c.confirm(ctx, "Approve?") {
		return fault.New(fault.Refused, "nothing was approved; answer y, or give --hash")
	}
	if risky && !consent.AcceptRisk && c.onTerminal() {
		consent.AcceptRisk = c.confirm(ctx, "This is high risk, and can cut a host off. Accept that?")
	}
	return nil
}
