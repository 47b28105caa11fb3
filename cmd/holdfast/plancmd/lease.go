package plancmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) lease() *cobra.Command {
	var tokenFile string
	var wait bool
	cmd := &cobra.Command{
		Use:   "exec PLAN -- COMMAND...",
		Short: "Run a command in a plan's active role, only if this site owns the plan",
		Long: "Run a command in a plan's active role, only if this site owns the plan.\n\n" +
			"It takes a token from `holdfast token create --plan PLAN --site SITE`. " +
			"Without a lease it exits with 7, or with 10 if no node answers.",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
			return cli.Usage(cmd, "give the plan, then --, then the command")
		}
		program, err := exec.LookPath(args[1])
		if err != nil {
			return cli.Usage(cmd, "%v", err)
		}
		node, err := cli.ClientWithTokenFile(cmd, tokenFile)
		if err != nil {
			return err
		}
		lease, err := c.askForLease(cmd.Context(), node, args[0], wait)
		if err != nil {
			return err
		}
		isToken := func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_TOKEN=") }
		environment := slices.DeleteFunc(os.Environ(), isToken)
		environment = append(environment, fmt.Sprint("HOLDFAST_EPOCH=", lease.Epoch))
		return syscall.Exec(program, args[1:], environment)
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "the `file` with the token (default: HOLDFAST_TOKEN)")
	cmd.Flags().BoolVar(&wait, "wait", false, "keep asking until there is a lease, or the site has rejoined as a standby")
	return cli.Group("lease", "Gate a workload's start on its site's owning a plan", cmd)
}

func (c commands) askForLease(ctx context.Context, node *client.Client, plan string, wait bool) (wire.Lease, error) {
	told, began := "", time.Now()
	for {
		lease, err := node.Lease(ctx, plan, time.Since(began))
		if fault.Is(err, fault.Conflict) {
			return lease, fault.New(fault.Refused, "%s", fault.Public(err).Message)
		}
		refused := fault.Is(err, fault.Refused) || fault.Is(err, fault.Unavailable)
		worthRetrying := refused || errors.Is(err, client.ErrUnreachable)
		if !wait || !worthRetrying {
			return lease, err
		}
		if err.Error() != told {
			told = err.Error()
			c.Remark("waiting: %s", told)
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return lease, ctx.Err()
		}
	}
}
