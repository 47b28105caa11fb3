package plancmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) planDrill() *cobra.Command {
	return &cobra.Command{
		Use: "drill ID", Args: cli.Takes("ID"),
		Short: "Say what a failover to each site would do now, and where it would block; it changes nothing",
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			drill, err := node.DrillPlan(ctx, args[0])
			if err != nil {
				return err
			}
			return c.Print(drill, func() { c.showDrill(drill) })
		}),
	}
}

func (c commands) showDrill(drill wire.Drill) {
	rows := [][]string{{"BINDING", "FROM NODE", "STATE", "DETAIL"}}
	for _, o := range drill.Observations {
		rows = append(rows, []string{o.Binding, o.Node, o.State, o.Detail})
	}
	c.Table(rows...)
	for _, site := range drill.Sites {
		c.Say("\nA failover to site %s would:", site.Site)
		c.showRehearsal(site)
	}
	if drill.Abort != nil {
		c.Say("\nAn abort would:")
		c.showRehearsal(*drill.Abort)
	}
}

func (c commands) showRehearsal(rehearsal engine.Rehearsal) {
	for i, step := range rehearsal.Steps {
		c.Say("  %d. %s", i+1, step)
	}
	if rehearsal.Blocked == "" {
		c.Say("  Finish.")
	} else {
		c.Say("  Block: %s", rehearsal.Blocked)
	}
	for _, warning := range rehearsal.Warnings {
		c.Say("  Afterwards %s.", warning)
	}
}

func (c commands) planReport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report ID", Short: "Show what an operation did, what it rested on and what it cost", Args: cli.Takes("ID"),
	}
	number := cmd.Flags().Uint64("operation", 0, "its `number` (default: the latest)")
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		operation, err := findPlanOperation(ctx, node, args[0], *number)
		if err != nil {
			return err
		}
		return c.Print(operation, func() { c.showReport(operation) })
	})
	return cmd
}

// findPlanOperation takes the number 0 for the latest.
func findPlanOperation(ctx context.Context, node *client.Client, id string, number uint64) (wire.PlanOperation, error) {
	if number != 0 {
		return node.PlanOperation(ctx, id, number)
	}
	plan, err := node.Plan(ctx, id)
	if err != nil {
		return wire.PlanOperation{}, err
	}
	if plan.Operation == nil {
		return wire.PlanOperation{}, fault.New(fault.NotFound, "plan %s has had no operation yet", id)
	}
	return *plan.Operation, nil
}

func (c commands) showReport(o wire.PlanOperation) {
	outcome := string(o.State)
	if o.Reason != "" {
		outcome += ", as " + o.Reason
	}
	c.Say("Operation %d of plan %s, %s: %s\n", o.Number, o.Plan, o.Kind.Name(o.Site), outcome)
	c.Table(reportFacts(o)...)
	c.Say("")
	if len(o.Report.Evidence) > 0 {
		rows := [][]string{{"SITE", "EVIDENCE", "STATE", "SEEN BY", "DETAIL"}}
		for _, e := range o.Report.Evidence {
			rows = append(rows, []string{e.Site, e.Binding, e.State, e.Node, e.Detail})
		}
		c.Table(rows...)
		c.Say("")
	}
	for _, entry := range o.Timeline {
		c.Say("%s  %s", entry.Time.Local().Format("15:04:05.000"), entry.Text)
	}
}

func reportFacts(o wire.PlanOperation) [][]string {
	report := o.Report
	facts := [][]string{
		{"Trigger", cmp.Or(report.Cause, "asked for by "+o.StartedBy)},
		{"Started", o.StartedAt.Local().Format(time.DateTime)},
		{"Epoch", fmt.Sprintf("%d, with configuration %s", report.Epoch, report.Fingerprint)},
	}
	if report.RecoverySeconds != nil {
		took := fmt.Sprintf("%.3f s", *report.RecoverySeconds+report.DetectionSeconds)
		if report.DetectionSeconds > 0 {
			took += fmt.Sprintf(", of which %.3f s was detection", report.DetectionSeconds)
		}
		facts = append(facts, []string{"Time to recover", took}, []string{"Data lag", describeLoss(report.DataLag)})
	}
	for _, approval := range report.Approvals {
		by := strings.Join(approval.By, " and ")
		facts = append(facts, []string{"Approved", fmt.Sprintf("%s, by %s: %s", approval.Kind, by, approval.Reason)})
	}
	return facts
}

func describeLoss(loss *engine.Loss) string {
	switch {
	case loss == nil:
		return "not measured"
	case loss.Unknown:
		return "unknown"
	}
	return fmt.Sprintf("at most %.3g s", loss.Seconds)
}
