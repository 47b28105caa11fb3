package hostcmd

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/agent"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) agent() *cobra.Command {
	a := &agent.Agent{System: agent.Host{}, Root: "/"}
	var tokenFile string
	var once, restore bool
	var logs cli.LogOptions
	cmd := &cobra.Command{
		Use: "agent", Short: "On a host, apply its approved netplan file, and go back if that cuts it off", Args: cli.Takes(),
		Long: "On a host, apply its approved netplan file, and go back if that cuts it off.\n\n" +
			"It takes HOLDFAST_URL, and a token from `holdfast token create --host NAME`.\n" +
			"Each flag has a variable, such as HOLDFAST_TOKEN_FILE.",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := cli.FlagsFromEnvironment(cmd.LocalNonPersistentFlags()); err != nil {
			return err
		}
		a.Logger = logs.Logger(c.CLI)
		if a.Interval <= 0 || a.Timeout < time.Second {
			return cli.Usage(cmd, "--interval must be above 0, and --timeout at least 1s")
		}
		if restore {
			return a.Recover(cmd.Context())
		}
		a.Node, err = cli.ClientWithTokenFile(cmd, tokenFile)
		if err != nil {
			return err
		}
		a.StartRestorer = func() (func(), error) { return startRestorer(a) }
		return a.Run(cmd.Context(), once)
	}
	flags := cmd.Flags()
	flags.StringVar(&tokenFile, "token-file", "", "the `file` with the host's token (default: HOLDFAST_TOKEN)")
	flags.StringVar(&a.StateDir, "state-dir", "/var/lib/holdfast-agent",
		"the `folder` for the journal, which must outlast a reboot")
	flags.DurationVar(&a.Interval, "interval", 15*time.Second, "the time between reports")
	flags.DurationVar(&a.Timeout, "timeout", 90*time.Second, "how long a new file has to reach Holdfast")
	flags.BoolVar(&once, "once", false, "end when nothing is left to do")
	flags.BoolVar(&restore, "restore", false, "only put the last good files back, if a change was left unconfirmed")
	logs.Flags(flags)
	return cmd
}

// startRestorer runs `agent --restore` in a session of its own. That waits for the trial's lock, so it acts only if
// this process dies.
func startRestorer(a *agent.Agent) (stop func(), err error) {
	restorer := exec.Command("/proc/self/exe", "agent", "--restore", "--state-dir", a.StateDir, "--timeout",
		a.Timeout.String())
	restorer.Args[0] = os.Args[0]
	restorer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stop = func() {
		if err := restorer.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			a.Logger.Warn("cannot end the restore process", "error", err)
		}
		// Wait reports the kill as an ExitError, which is what is expected.
		err := restorer.Wait()
		_, exited := errors.AsType[*exec.ExitError](err)
		if err != nil && !exited {
			a.Logger.Warn("cannot wait for the restore process", "error", err)
		}
	}
	return stop, restorer.Start()
}
