package labenv

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// step is a block of commands, and what the block of text after it, if any, says that they print.
var step = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?")

// printed matches some lines in order, with any others between.
// In them, … stands for anything, and spaces for any number.
func printed(lines string) *regexp.Regexp {
	pattern := regexp.MustCompile(`[ \t]+`).ReplaceAllString(regexp.QuoteMeta(lines), `[ \t]+`)
	return regexp.MustCompile(strings.NewReplacer("…", ".*", "\n", "(?s:.*)").Replace(pattern))
}

// Follow types each block of a guide's commands into a shell, and checks what they print.
func Follow(t *testing.T, shell *exec.Cmd, guide string) {
	keyboard, err := shell.StdinPipe()
	require.NoError(t, err)
	shell.SysProcAttr.Setpgid = true
	screen := harness.Background(t, shell)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(screen.Stdout())
		}
		_ = syscall.Kill(-screen.PID(), syscall.SIGTERM) // the shell, and what it has started
		_ = keyboard.Close()
	})
	fmt.Fprintln(keyboard, `exec 2>&1; trap : TERM; trap wait EXIT; trap 'echo "[exit $?]"' ERR`)
	steps := step.FindAllStringSubmatch(guide, -1)
	require.NotEmpty(t, steps)
	for i, s := range steps {
		commands := s[1]
		shown := s[2]
		from := len(screen.Stdout())
		end := fmt.Sprintf("[step %d]", i)
		fmt.Fprintf(keyboard, "{\n%s} < <(yes)\necho '%s'\n", commands, end)
		harness.Eventually(t, commands+"prints\n"+shown, func() bool {
			since := screen.Stdout()[from:]
			ended := strings.Contains(since, end)
			asShown := printed(shown).MatchString(since)
			require.True(t, asShown || !ended || strings.HasSuffix(commands, "&\n"), "%sdoes not print\n%s", commands, shown)
			return ended && asShown
		})
		require.Equal(t, strings.Count(shown, "error: "), strings.Count(screen.Stdout()[from:], "[exit "),
			"only what is shown failing may fail:\n%s", commands)
	}
}
