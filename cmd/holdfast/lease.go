package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover"
)

func (c *cli) lease() *cobra.Command {
	var tokenFile string
	var wait bool
	cmd := &cobra.Command{
		Use: "exec PLAN -- COMMAND...", Short: "Run a command in a plan's active role, only if this site owns the plan",
		Long: "Run a command in a plan's active role, only if this site owns the plan.\n\n" +
			"It takes a token from `holdfast token create --plan PLAN --site SITE`. Without a lease it exits with 7, or with 10 if no node answers.",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
			return usage(cmd, "give the plan, then --, then the command")
		}
		program, err := exec.LookPath(args[1])
		if err != nil {
			return usage(cmd, "%v", err)
		}
		node, err := clientWithTokenFile(cmd, tokenFile)
		if err != nil {
			return err
		}
		lease, err := c.askForLease(cmd.Context(), node, args[0], wait)
		if err != nil {
			return err
		}
		environment := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_TOKEN=") })
		return syscall.Exec(program, args[1:], append(environment, fmt.Sprint("HOLDFAST_EPOCH=", lease.Epoch)))
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "the `file` with the token (default: HOLDFAST_TOKEN)")
	cmd.Flags().BoolVar(&wait, "wait", false, "keep asking until there is a lease")
	return group("lease", "Gate a workload's start on its site's owning a plan", cmd)
}

func (c *cli) askForLease(ctx context.Context, node *client.Client, plan string, wait bool) (failover.Lease, error) {
	for told := ""; ; {
		lease, err := client.Call[failover.Lease](ctx, node, http.MethodPost, client.Path(nil, "plans", plan, "lease"), nil)
		if mayPass := fault.Is(err, fault.Refused) || fault.Is(err, fault.Unavailable) || errors.Is(err, client.ErrUnreachable); !wait || !mayPass {
			return lease, err
		}
		if err.Error() != told {
			told = err.Error()
			c.remark("waiting: %s", told)
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return lease, ctx.Err()
		}
	}
}

// clientWithTokenFile is the usual client, with the token in a file if one is named.
func clientWithTokenFile(cmd *cobra.Command, path string) (*client.Client, error) {
	var target client.Target
	if path != "" {
		token, err := os.ReadFile(path)
		if target.Token = strings.TrimSpace(string(token)); err != nil {
			return nil, usage(cmd, "%v", err)
		}
	}
	return target.Complete().Client()
}
