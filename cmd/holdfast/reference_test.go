package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/datadir"
	"holdfast/cmd/holdfast/cli"
	"holdfast/e2e/contract"
)

const repository = "../.."

func TestTheReferenceKeepsEveryCommand(t *testing.T) {
	pages := contract.CommandPages(commands{cli.New()}.root())
	pages = strings.ReplaceAll(pages, "`"+string(datadir.Default())+"`", "[by user](../node.md)")
	contract.Keep(t, filepath.Join(repository, "docs", "reference", "commands.md"),
		"# Every command\n\n`make generate` writes this page from the program's own help.\n"+pages, contract.Commands)
}

func manual(t *testing.T) map[string]string {
	return readFiles(t, `\.md$`, "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "examples")
}

func readFiles(t *testing.T, pattern string, tops ...string) map[string]string {
	files, wanted := map[string]string{}, regexp.MustCompile(pattern)
	for _, top := range tops {
		require.NoError(t,
			filepath.WalkDir(filepath.Join(repository, top), func(path string, _ fs.DirEntry, err error) error {
				if content, _ := os.ReadFile(path); wanted.MatchString(path) {
					files[path] = string(content)
				}
				return err
			}))
	}
	return files
}

func TestEveryCommandAndFlagInAMessageExists(t *testing.T) {
	root, checked := commands{cli.New()}.root(), 0
	root.InitDefaultCompletionCmd()
	mention := regexp.MustCompile("(?:`|<code>)holdfast ([a-z][^`\"'|;<>%$\n]*)")
	for path, source := range readFiles(t, `\.(go|graphqls|tsx?)$`, "backend", "cmd", "graph", "web/src") {
		for _, found := range mention.FindAllStringSubmatch(source, -1) {
			checkMention(t, root, strings.Fields(found[1]), path+": "+found[0])
			checked++
		}
	}
	assert.Greater(t, checked, 50)
}

func TestEveryCommandAndFlagInTheManualExists(t *testing.T) {
	root := commands{cli.New()}.root()
	checked := 0
	root.InitDefaultCompletionCmd()
	mention := regexp.MustCompile("(?m)(?:^|`|[|;&] |\\$\\()holdfast ([a-z][^`#|;>)\n]*)")
	for path, page := range manual(t) {
		for _, found := range mention.FindAllStringSubmatch(page, -1) {
			checkMention(t, root, strings.Fields(found[1]), path+": "+found[0])
			checked++
		}
	}
	assert.Greater(t, checked, 100)
}

func checkMention(t *testing.T, root *cobra.Command, words []string, where string) {
	cmd, rest, err := root.Find(words)
	require.NoError(t, err, where)
	assert.False(t, cmd.HasSubCommands() && len(rest) > 0 && rest[0][0] != '-', "%s is no command", where)
	for _, word := range rest {
		name, _, _ := strings.Cut(strings.Trim(word, "[]"), "=")
		long, ok := strings.CutPrefix(name, "--")
		if ok && long != "help" && long != "" {
			assert.NotNil(t, cmd.Flag(long), "%s has no %s", where, name)
		} else if len(name) == 2 && name[0] == '-' && name != "--" {
			assert.NotNil(t, cmd.Flags().ShorthandLookup(name[1:]), "%s has no %s", where, name)
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := manual(t)
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	codeBlock := regexp.MustCompile("(?ms)^```.*?^```$")
	punctuation := regexp.MustCompile(`[^\w\n# -]`)
	for path, page := range pages {
		for _, found := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, path)
			anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(pages[target]), ""), " ", "-")
			assert.True(t, found[2] == "" || strings.Contains(anchors, "#-"+found[2]+"\n"), "%s: %s has no heading %s", path,
				target, found[2])
		}
	}
}
