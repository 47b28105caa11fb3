package controlplanecmd

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// planeTarget is the --node flag, which says whose ControlPlane a command is about.
type planeTarget struct{ node string }

// ControllerFlags are those of `serve`.
func ControllerFlags(flags *pflag.FlagSet, options *controlplane.Options) {
	flags.IntVar(&options.Ports.API, "controller-api-port", deployment.DefaultPorts.API,
		"this node's `port` for the ioFog Controller's API")
	flags.IntVar(&options.Ports.Console, "controller-console-port", deployment.DefaultPorts.Console,
		"this node's `port` for the ioFog Controller's console")
	flags.DurationVar(&options.StartTimeout, "controller-start-timeout", controlplane.DefaultStartTimeout,
		"how long a new Controller has to answer, before an update is undone or its container is replaced")
}

func (c commands) controlPlane() *cobra.Command {
	target := &planeTarget{}
	cmd := cli.Group("controlplane", "Look after a node's ioFog Controller; `holdfast apply` makes and changes it",
		c.controlPlaneGet(target),
		c.controlPlaneRestart(target),
		c.controlPlaneLogs(target),
		c.controlPlaneHistory(target),
		c.controlPlaneRollback(target),
		c.controlPlaneBackup(target),
		c.controlPlaneRestore(target),
		c.controlPlaneProvision(target),
		c.controlPlaneDelete(target),
	)
	cmd.PersistentFlags().StringVar(&target.node, "node", "",
		"the `node` that runs it (default: the one that answers, or else the cluster's only ControlPlane)")
	return cmd
}

func (c commands) controlPlaneGet(target *planeTarget) *cobra.Command {
	var asManifest bool
	cmd := &cobra.Command{Use: "get", Short: "Show the Controller's state, or its manifest", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		plane, err := node.ControlPlane(ctx, target.node)
		switch {
		case err != nil:
			return err
		case !asManifest:
			return c.Print(plane.ControlPlaneStatus, func() { c.showPlane(plane.ControlPlaneStatus) })
		case c.Output == "json":
			return c.Print(map[string]any{"manifestYaml": plane.ManifestYAML, "masked": true}, nil)
		}
		c.Say("%s", plane.ManifestYAML)
		return nil
	})
	cmd.Flags().BoolVar(&asManifest, "manifest", false, "print the stored manifest, with secrets masked")
	return cmd
}

// showPlane names the fields as the JSON does, since scripts for Edgelet look for `runtimeState: running`.
func (c commands) showPlane(s wire.ControlPlaneStatus) {
	generation := strconv.FormatInt(s.Generation, 10)
	if s.ActiveGeneration != s.Generation && s.ActiveGeneration != 0 {
		generation += fmt.Sprintf(" (the container is of generation %d, with %s)", s.ActiveGeneration, s.ActiveImage)
	}
	c.Fields(
		"name", s.Name,
		"namespace", s.Namespace,
		"node", s.Node,
		"controllerUuid", s.ControllerUUID,
		"image", s.Image,
		"activeImageId", s.ActiveImageID,
		"generation", generation,
		"desiredState", string(s.DesiredState),
		"runtimeState", string(s.RuntimeState),
		"stage", string(s.Stage),
		"held", s.Held,
		"since", s.Since().Format(time.RFC3339),
		"containerId", s.ContainerID,
		"restartCount", strconv.Itoa(s.RestartCount),
		"ports", fmt.Sprintf("%d (API), %d (console)", s.APIPort, s.ConsolePort),
		"lastError", s.LastError,
	)
	if s.CertificateExpiresAt != nil {
		c.Fields("certificateExpiresAt", s.CertificateExpiresAt.Format(time.RFC3339))
	}
	if s.CertificateWarning != "" {
		c.Remark("warning: %s", s.CertificateWarning)
	}
	if s.LastRepair != nil {
		c.Say("lastRepair: %s, as %s", s.LastRepair.Time.Format(time.RFC3339), s.LastRepair.Reason)
	}
	if len(s.LastLog) > 0 {
		c.Say("lastLog:")
	}
	for _, line := range s.LastLog {
		c.Say("  %s", line)
	}
}

func (c commands) controlPlaneRestart(target *planeTarget) *cobra.Command {
	var pull bool
	cmd := &cobra.Command{
		Use:   "restart",
		Short: "Replace the container, keep its volumes, and wait until it answers",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		plane, err := node.RestartControlPlane(ctx, target.node, pull)
		if err != nil {
			return err
		}
		if plane.Approval != "" {
			return c.Print(map[string]string{"approval": plane.Approval}, func() { c.ShowHeld(plane.Approval) })
		}
		return c.Print(plane.ControlPlaneStatus, func() { c.showPlane(plane.ControlPlaneStatus) })
	})
	cmd.Flags().BoolVar(&pull, "pull", false,
		"pull the image again first, and go back to the old one if the new one never answers")
	return cmd
}

func (c commands) controlPlaneDelete(target *planeTarget) *cobra.Command {
	var yes bool
	var reason string
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Remove the Controller, with its database and log volumes",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		plane, err := node.ControlPlane(ctx, target.node)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("ControlPlane %s/%s", plane.Namespace, plane.Name)
		question := fmt.Sprintf("Delete %s on node %s, with its database, for good?", name, plane.Node)
		if !yes && c.OnTerminal() && !c.Confirm(ctx, question) {
			return fault.New(fault.Failed, "nothing was deleted")
		}
		deletion, err := node.DeleteControlPlane(ctx, target.node, reason)
		switch {
		case err != nil:
			return err
		case deletion.Approval != "":
			return c.Print(deletion, func() { c.ShowHeld(deletion.Approval) })
		case deletion.Remaining != nil:
			return fault.New(cli.NotReconciled,
				"the delete is stored, and the node goes on with it; `holdfast controlplane get` follows it. %s",
				deletion.Remaining.LastError)
		}
		return c.Print(map[string]any{"controllerUuid": plane.ControllerUUID, "deleted": true}, func() {
			c.Say("%s deleted, with its volumes", name)
		})
	})
	cli.ReasonFlag(cmd, &reason)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}
