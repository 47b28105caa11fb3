//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// Each guide runs in one shell, in a namespace and a home of its own, with yes as the answer to every question.
func TestLabTheGuidesCommandsDoWhatTheGuidesSay(t *testing.T) {
	t.Parallel()
	guides, _ := filepath.Glob(harness.Root("docs", "guides", "*.md"))
	require.NotEmpty(t, guides)
	for _, guide := range guides {
		t.Run(filepath.Base(guide), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(guide)
			require.NoError(t, err)
			ns := labenv.NewNamespace(t)
			home := labenv.Dir(t)
			require.NoError(t, os.CopyFS(filepath.Join(home, "examples"), os.DirFS(harness.Root("examples"))))
			engine := "unix://" + home + "/no-engine.sock"
			if image := regexp.MustCompile("`docker pull (\\S+)`").FindSubmatch(text); image != nil {
				docker := labenv.StartDocker(t, ns)
				docker.Import(t, string(image[1]), labenv.Build(t, "holdfast/e2e/lab/standin"))
				engine = docker.Host
			}
			shell := ns.Command("bash")
			shell.Dir = home
			shell.Env = []string{
				"PATH=" + filepath.Dir(harness.Binary()) + ":" + os.Getenv("PATH"), "HOME=" + home, "XDG_DATA_HOME=" + home,
				"TMPDIR=" + home, "DOCKER_HOST=" + engine,
			}
			labenv.Follow(t, shell, string(text))
		})
	}
}
