package labenv

import (
	"os"
	"testing"

	"holdfast/e2e/harness"
)

// Browse runs a test from e2e/browser/lab against a node, with Chromium inside the namespace.
func (ns *Namespace) Browse(t testing.TB, node *harness.Node, file string, env ...string) {
	t.Helper()
	browser := ns.Command("npm", "run", "test:browser", "--", "lab/"+file)
	browser.Dir = harness.Root()
	output := harness.Root("test-results", file)
	browser.Env = append(os.Environ(), "LAB_SIGN_IN_LINK="+node.SignInLink, "LAB_OUTPUT="+output)
	browser.Env = append(browser.Env, env...)
	Output(t, browser)
}
