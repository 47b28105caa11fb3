package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

func (c *cli) audit() *cobra.Command {
	return group("audit", "Export and check the audit trail; `holdfast get events` shows its end", c.auditExport(), c.auditVerify())
}

func (c *cli) auditExport() *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Print the audit trail, oldest first", Args: takes()}
	flags := map[string]string{
		"format":  "the `format`: jsonl (the default) or csv",
		"actor":   "only what this `user` did",
		"action":  "only this `action`, such as approve",
		"object":  "only about this `object`, such as \"Subnet default/lcm\"",
		"outcome": "only this `outcome`: done or refused",
		"text":    "only records that mention this `text`",
		"since":   "only from this `time` on: a date, an RFC 3339 time, or how long ago, such as 24h",
		"until":   "only before this `time`",
	}
	for name, help := range flags {
		cmd.Flags().String(name, "", help)
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, _ []string) error {
		query := map[string]string{}
		for name := range flags {
			query[name] = cmd.Flags().Lookup(name).Value.String()
		}
		for _, name := range []string{"since", "until"} {
			if at, ok := parseMoment(query[name]); ok {
				query[name] = at.Format(time.RFC3339Nano)
			} else if query[name] != "" {
				return usage(cmd, "--%s takes a date such as 2026-03-01, an RFC 3339 time, or how long ago, such as 24h or 7d", name)
			}
		}
		if c.output == "yaml" || c.output == "json" && query["format"] == "csv" {
			return usage(cmd, "--format chooses the form of an export, and -o does not go with it")
		}
		return node.Download(ctx, client.Path(query, "audit", "export"), c.stdout)
	})
	return cmd
}

// parseMoment takes a date to be in UTC, as the records are.
func parseMoment(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	ago, err := manifest.ParseDuration(text)
	return time.Now().Add(-ago), err == nil
}

func (c *cli) auditVerify() *cobra.Command {
	var file, expect string
	cmd := &cobra.Command{Use: "verify", Short: "Check that no audit record has been altered or removed", Args: takes()}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		verdict, err := c.verdictOn(cmd.Context(), file, expect)
		if err != nil {
			return err
		}
		if !verdict.Intact {
			return cmp.Or[error](c.print(verdict, func() {}), fault.New(failed, "the audit trail is not intact: %s", verdict.Problem))
		}
		return c.print(verdict, func() {
			c.say("The trail is intact: %d records, from %d on.\nKeep its head somewhere else, and give it as --expect next time:\n%s", verdict.Records, verdict.First, verdict.Head)
		})
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "check a whole export in JSON Lines, from this `path` or - for standard input, and ask no node")
	cmd.Flags().StringVar(&expect, "expect", "", "the `head` that an earlier check printed, which the chain must still pass through")
	return cmd
}

func (c *cli) verdictOn(ctx context.Context, file, expect string) (*wire.AuditVerdict, error) {
	switch file {
	case "":
		node, err := client.FromEnvironment()
		if err != nil {
			return nil, err
		}
		return client.Call[*wire.AuditVerdict](ctx, node, http.MethodGet, client.Path(map[string]string{"expect": expect}, "audit", "verify"), nil)
	case "-":
		return audit.VerifyExport(c.stdin, expect)
	}
	export, err := os.Open(file)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "%v", err)
	}
	defer export.Close()
	return audit.VerifyExport(export, expect)
}
