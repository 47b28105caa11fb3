package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) diff() *cobra.Command {
	var a applying
	cmd := &cobra.Command{
		Use: "diff -f FILE|DIR|-", Args: cli.Takes(), Short: "Show what an apply would change, and exit with 1 if anything",
		Long: `Show what an apply would change, with its effects on hosts and plans.

It exits with 0 if nothing would change, with 1 if something would, and with more
if it fails. With -o markdown it prints a comment for a code review.`,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			c.Compares = true
			if c.Output == "markdown" {
				return nil
			}
			return c.CheckOutput(cmd, args)
		},
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		files, err := c.readFiles(cmd, &a)
		if err != nil {
			return err
		}
		a.options.DryRun = true
		result, err := node.Apply(ctx, files, a.options)
		if err != nil {
			return err
		}
		if err := c.Print(result, func() { c.showDiff(result) }); err != nil || !result.Differs() {
			return err
		}
		return cli.ErrDiffers
	})
	a.addFlags(cmd)
	return cmd
}

func (c commands) showDiff(result *wire.ApplyResult) {
	if c.Output == "markdown" {
		c.Say("%s", reviewComment(result))
		return
	}
	for _, warning := range result.Warnings {
		c.Remark("warning: %s", warning)
	}
	for _, change := range notable(result.Changes) {
		c.ShowChange(change, true)
	}
	for _, line := range result.Forecast {
		c.Say("%s", strings.ReplaceAll(strings.TrimSpace(line), "\n", "\n  "))
	}
	c.Say("%s", tally(result))
}

// notable leaves out the objects that are unchanged, unless something is said of them.
func notable(changes []wire.Change) []wire.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change wire.Change) bool {
		return change.Action == wire.ChangeUnchanged && len(change.Notes) == 0
	})
}

func tally(result *wire.ApplyResult) string {
	if !result.Differs() {
		return "Nothing would change."
	}
	count := map[wire.ChangeAction]int{}
	for _, change := range result.Changes {
		count[change.Action]++
	}
	return fmt.Sprintf("%d to create, %d to update, %d to delete, %d unchanged.",
		count[wire.ChangeCreated], count[wire.ChangeUpdated], count[wire.ChangeDeleted], count[wire.ChangeUnchanged])
}

// A comment on GitHub takes 65,536 characters. No one part may crowd the others out.
const (
	longestComment = 60_000
	longestBlock   = 10_000
)

// reviewComment puts what a reviewer must not miss first. All that users wrote is in code blocks, so it stays text.
func reviewComment(result *wire.ApplyResult) string {
	var objects, warnings []string
	changes := notable(result.Changes)
	isDeletion := func(change wire.Change) bool { return change.Action == wire.ChangeDeleted }
	for _, deleted := range []bool{true, false} {
		for _, change := range changes {
			if isDeletion(change) == deleted {
				objects = append(objects, describeChange(change))
			}
		}
	}
	for _, warning := range result.Warnings {
		warnings = append(warnings, warning.String())
	}
	comment := "### Holdfast\n\n" + tally(result) + "\n" + section("Objects", objects) +
		section("Effects", result.Forecast) + section("Warnings", warnings)
	changes = slices.DeleteFunc(changes, func(change wire.Change) bool { return change.Diff == "" })
	for i, change := range changes {
		block := "\n" + codeBlock("diff", "# "+change.String()+"\n"+change.Diff)
		if len(comment)+len(block) > longestComment {
			return comment + fmt.Sprintf("\n%d more diffs do not fit here. `holdfast diff` prints them all.\n", len(changes)-i)
		}
		comment += block
	}
	return comment
}

func describeChange(change wire.Change) string {
	lines := []string{fmt.Sprintf("%s %s", change.Ref, change.Action)}
	if change.NeedsTwo != "" {
		lines = append(lines, "It takes two people, as "+change.NeedsTwo+".")
	}
	return strings.Join(append(lines, change.Notes...), "\n  ")
}

func section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n**" + title + "**\n\n" + codeBlock("text", strings.Join(lines, "\n"))
}

// codeBlock fences a text with more backticks than it has in a row.
func codeBlock(language, text string) string {
	if len(text) > longestBlock {
		text = strings.ToValidUTF8(text[:longestBlock], "") + "\n… cut here; holdfast diff prints the rest"
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
