package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) audit() *cobra.Command {
	return cli.Group("audit",
		"Export and check the audit trail; `holdfast get events` shows its end", c.auditExport(), c.auditVerify())
}

func (c commands) auditExport() *cobra.Command {
	var query wire.AuditQuery
	var since, until string
	cmd := &cobra.Command{Use: "export", Short: "Print the audit trail, oldest first", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) (err error) {
		query.Since, err = parseMoment(cmd, "since", since)
		if err != nil {
			return err
		}
		query.Until, err = parseMoment(cmd, "until", until)
		if err != nil {
			return err
		}
		if c.Output == "yaml" || c.Output == "json" && query.Format == "csv" {
			return cli.Usage(cmd, "--format chooses the form of an export, and -o does not go with it")
		}
		return node.ExportAudit(ctx, query, c.Stdout)
	})
	flags := cmd.Flags()
	flags.StringVar(&query.Format, "format", "", "the `format`: jsonl (the default) or csv")
	flags.StringVar(&query.Actor, "actor", "", "only what this `user` did")
	flags.StringVar(&query.Action, "action", "", "only this `action`, such as approve")
	flags.StringVar(&query.Object, "object", "", "only about this `object`, such as \"Subnet default/lcm\"")
	flags.StringVar(&query.Outcome, "outcome", "", "only this `outcome`: done or refused")
	flags.StringVar(&query.Text, "text", "", "only records that mention this `text`")
	flags.StringVar(&since, "since", "",
		"only from this `time` on: a date, an RFC 3339 time, or how long ago, such as 24h")
	flags.StringVar(&until, "until", "", "only before this `time`")
	return cmd
}

// parseMoment reads a flag's time, which is zero if the flag is empty. A date is in UTC, as the records are.
func parseMoment(cmd *cobra.Command, flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	ago, err := manifest.ParseDuration(text)
	if err != nil {
		return time.Time{}, cli.Usage(cmd,
			"--%s takes a date such as 2026-03-01, an RFC 3339 time, or how long ago, such as 24h or 7d", flag)
	}
	return time.Now().Add(-ago), nil
}

func (c commands) auditVerify() *cobra.Command {
	var file, expect string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no audit record has been altered or removed",
		Args:  cli.Takes(),
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		verdict, err := c.verdictOn(cmd.Context(), file, expect)
		if err != nil {
			return err
		}
		if !verdict.Intact {
			if err := c.Print(verdict, func() {}); err != nil {
				return err
			}
			return fault.New(fault.Failed, "the audit trail is not intact: %s", verdict.Problem)
		}
		return c.Print(verdict, func() {
			if verdict.Filtered {
				c.Say("This export is filtered. Each of its %d records matches its hash.\n"+
					"Only a whole export can show that none is missing.", verdict.Records)
				return
			}
			c.Say("The trail is intact: %d records, from %d on.\nKeep its head somewhere else, "+
				"and give it as --expect next time:\n%s", verdict.Records, verdict.First, verdict.Head)
		})
	}
	cmd.Flags().StringVarP(&file, "file", "f", "",
		"check an export in JSON Lines, from this `path` or - for standard input, and ask no node")
	cmd.Flags().StringVar(&expect, "expect", "",
		"the `head` that an earlier check printed, which the chain must still pass through")
	return cmd
}

func (c commands) verdictOn(ctx context.Context, file, expect string) (*wire.AuditVerdict, error) {
	switch file {
	case "":
		node, err := client.FromEnvironment()
		if err != nil {
			return nil, err
		}
		return node.VerifyAudit(ctx, expect)
	case "-":
		return audit.VerifyExport(c.Stdin, expect)
	}
	export, err := os.Open(file)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "%v", err)
	}
	defer export.Close()
	return audit.VerifyExport(export, expect)
}
