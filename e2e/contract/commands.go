package contract

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// CommandPages describes a command and those below it, in the Markdown that Commands reads.
func CommandPages(cmd *cobra.Command) string {
	var page strings.Builder
	cmd.DisableFlagsInUseLine = true
	fmt.Fprintf(&page, "\n## %s\n\n%s\n", cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short+"."))
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(&page, "\nAlso spelt: %s\n", strings.Join(cmd.Aliases, " "))
	}
	heading := "\n| Flag | Is | Default | |\n| --- | --- | --- | --- |\n"
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		names, byDefault := "`--"+flag.Name+"`", ""
		if flag.Shorthand != "" {
			names += " `-" + flag.Shorthand + "`"
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			byDefault = "`" + flag.DefValue + "`"
		}
		if _, help := pflag.UnquoteUsage(flag); !flag.Hidden {
			page.WriteString(heading + row(names, takes(flag), byDefault, help))
			heading = ""
		}
	})
	for _, below := range cmd.Commands() {
		if !below.Hidden {
			page.WriteString(CommandPages(below))
		}
	}
	return page.String()
}

// takes names a flag's type as a user meets it, so that the Go type behind it can change.
func takes(flag *pflag.Flag) string {
	name := flag.Value.Type()
	switch {
	case name == "bool":
		return "switch"
	case name == "duration":
		return name
	case strings.HasSuffix(name, "Slice") || strings.HasSuffix(name, "Array"):
		return "list"
	case strings.Contains(name, "int") || strings.HasPrefix(name, "float"):
		return "number"
	}
	return "text"
}

// A command's own words are in lower case, and its arguments are not.
var commandHeading = regexp.MustCompile(`^## ((?:[a-z][a-z-]* ?)+)(.*)`)

// Commands reads what CommandPages wrote.
func Commands(text string) (*Terms, error) {
	t := newTerms()
	command := ""
	for line := range strings.Lines(text) {
		if found := commandHeading.FindStringSubmatch(line); found != nil {
			command = t.offer("%s", strings.TrimSpace(found[1]))
			t.arguments(command, strings.Fields(found[2]))
		} else if aliases, ok := strings.CutPrefix(line, "Also spelt: "); ok {
			for alias := range strings.FieldsSeq(aliases) {
				t.offer("%s is also spelt %s", command, alias)
			}
		} else if strings.HasPrefix(line, "| `--") {
			cells := strings.Split(line[2:], " | ")
			names := strings.Fields(strings.ReplaceAll(cells[0], "`", ""))
			for _, name := range names {
				t.offer("%s %s is the %s %s, by default %s", command, name, cells[1], names[0], cmp.Or(cells[2], "unset"))
			}
		}
	}
	return t, nil
}

// arguments reads a usage such as `KIND [NAME] -f FILE`.
func (t *Terms) arguments(command string, usage []string) {
	for i, place := 0, 1; i < len(usage); i++ {
		if word := usage[i]; strings.HasPrefix(strings.TrimLeft(word, "[("), "-") {
			if word[0] == '-' {
				t.demand(command, "needs "+word, 0)
			}
			if i+1 < len(usage) && !strings.ContainsAny(word, "])") && !strings.ContainsAny(usage[i+1][:1], "-[(|") {
				i++ // its value
			}
		} else if word != "|" {
			t.offer("%s takes argument %d", command, place)
			if word[0] != '[' {
				t.demand(command, fmt.Sprint("needs argument ", place), 0)
			}
			place++
		}
	}
}
