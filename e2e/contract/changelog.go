package contract

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// Unannounced returns the breaks that a changelog does not name.
//
// An item under "Breaking changes" in the section "Unreleased" names a break by opening with its subject in
// backticks, such as `Plan.owner` or `holdfast get --file`. That covers all that lies within the subject.
func Unannounced(breaks []string, changelog string) []string {
	subjects := announced(changelog)
	var left []string
	for _, found := range breaks {
		_, term, _ := strings.Cut(found, ": ")
		if !slices.ContainsFunc(subjects, func(subject string) bool { return covers(subject, term) }) {
			left = append(left, found)
		}
	}
	return left
}

var itemSubject = regexp.MustCompile("(?m)^- `([^`]+)`")

func announced(changelog string) []string {
	var subjects []string
	breaking := section(section(changelog, "## Unreleased"), "### Breaking changes")
	for _, item := range itemSubject.FindAllStringSubmatch(breaking, -1) {
		subjects = append(subjects, item[1])
	}
	return subjects
}

// section returns the Markdown between a heading and the next one of the same level.
func section(markdown, heading string) string {
	level, _, _ := strings.Cut(heading, " ")
	_, below, _ := strings.Cut(markdown, "\n"+heading+"\n")
	body, _, _ := strings.Cut(below, "\n"+level+" ")
	return body
}

// covers reports whether a term is about a subject, or about a part of it.
func covers(subject, term string) bool {
	rest, found := strings.CutPrefix(term, subject)
	return found && (rest == "" || strings.ContainsAny(rest[:1], " .(["))
}

func readChangelog(t *testing.T) string {
	content, err := os.ReadFile(harness.Root("CHANGELOG.md"))
	require.NoError(t, err)
	return string(content)
}
