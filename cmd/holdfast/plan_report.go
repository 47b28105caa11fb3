package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover"
)

func (c *cli) planDrill() *cobra.Command {
	return &cobra.Command{
		Use: "drill ID", Short: "Say what a failover to each site would do now, and where it would block; it changes nothing", Args: takes("ID"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "plans", args[0], "drill"), nil, c.showDrill)
		}),
	}
}

func (c *cli) showDrill(drill failover.Drill) {
	rows := [][]string{{"BINDING", "FROM NODE", "STATE", "DETAIL"}}
	for _, o := range drill.Observations {
		rows = append(rows, []string{o.Binding, o.Node, o.State, o.Detail})
	}
	c.table(rows...)
	for _, site := range drill.Sites {
		c.say("\nA failover to site %s would:", site.Site)
		for i, step := range site.Steps {
			c.say("  %d. %s", i+1, step)
		}
		if site.Blocked == "" {
			c.say("  Finish.")
		} else {
			c.say("  Block: %s", site.Blocked)
		}
	}
}

func (c *cli) planReport() *cobra.Command {
	var number uint64
	cmd := &cobra.Command{Use: "report ID", Short: "Show what an operation did, what it rested on and what it cost", Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		if number == 0 {
			plan, err := client.Call[failover.PlanView](ctx, node, http.MethodGet, client.Path(nil, "plans", args[0]), nil)
			if plan.Operation == nil {
				return cmp.Or[error](err, fault.New(fault.NotFound, "plan %s has had no operation yet", args[0]))
			}
			number = plan.Operation.Number
		}
		return request(ctx, c, node, http.MethodGet, client.Path(nil, "plans", args[0], "operations", strconv.FormatUint(number, 10)), nil, c.showReport)
	})
	cmd.Flags().Uint64Var(&number, "operation", 0, "its `number` (default: the latest)")
	return cmd
}

func (c *cli) showReport(o failover.Operation) {
	report := o.Report
	c.say("Operation %d of plan %s, %s: %s\n", o.Number, o.Plan, o.Kind.Name(o.Site), strings.TrimSuffix(string(o.State)+", as "+o.Reason, ", as "))
	facts := [][]string{
		{"Trigger", cmp.Or(report.Cause, "asked for by "+o.StartedBy)},
		{"Started", o.StartedAt.Local().Format(time.DateTime)},
		{"Epoch", fmt.Sprintf("%d, with configuration %s", report.Epoch, report.Fingerprint)},
	}
	if took := report.RecoverySeconds; took != nil {
		text := fmt.Sprintf("%.3f s", *took+report.DetectionSeconds)
		if report.DetectionSeconds > 0 {
			text += fmt.Sprintf(", of which %.3f s was detection", report.DetectionSeconds)
		}
		facts = append(facts, []string{"Time to recover", text})
		lag := "not measured"
		if loss := report.DataLag; loss != nil {
			lag = map[bool]string{true: "unknown", false: fmt.Sprintf("at most %.3g s", loss.Seconds)}[loss.Unknown]
		}
		facts = append(facts, []string{"Data lag", lag})
	}
	for _, word := range report.Approvals {
		facts = append(facts, []string{"Approved", fmt.Sprintf("%s, by %s: %s", word.Kind, strings.Join(word.By, " and "), word.Reason)})
	}
	c.table(facts...)
	evidence := [][]string{{"SITE", "EVIDENCE", "STATE", "SEEN BY", "DETAIL"}}
	for _, e := range report.Evidence {
		evidence = append(evidence, []string{e.Site, e.Binding, e.State, e.Node, e.Detail})
	}
	if c.say(""); len(evidence) > 1 {
		c.table(evidence...)
		c.say("")
	}
	for _, entry := range o.Timeline {
		c.say("%s  %s", entry.Time.Local().Format("15:04:05.000"), entry.Text)
	}
}
