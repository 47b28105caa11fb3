package controlplanecmd

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// edgeletAliases are Edgelet's short names for the settings' flags.
var edgeletAliases = map[string]string{
	"a": "controller-url", "ac": "controller-cert", "sf": "status-frequency-seconds", "cf": "change-frequency-seconds",
	"wd": "watchdog-enabled",
}

func (c commands) fogConfig() *cobra.Command {
	var given wire.FogSettings
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show or change the node's settings as an agent of an ioFog Controller",
		Args:  cli.Takes(),
	}
	flags := cmd.Flags()
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) (err error) {
		given.ControllerCert, err = fileInBase64(given.ControllerCert)
		if err != nil {
			return err
		}
		return c.configureFog(ctx, node, wire.FogPatch{
			ControllerURL:          ifGiven(flags, "controller-url", given.ControllerURL),
			ControllerCert:         ifGiven(flags, "controller-cert", given.ControllerCert),
			StatusFrequencySeconds: ifGiven(flags, "status-frequency-seconds", given.StatusFrequencySeconds),
			ChangeFrequencySeconds: ifGiven(flags, "change-frequency-seconds", given.ChangeFrequencySeconds),
			WatchdogEnabled:        ifGiven(flags, "watchdog-enabled", given.WatchdogEnabled),
			ExecEnabled:            ifGiven(flags, "exec-enabled", given.ExecEnabled),
		})
	})
	flags.StringVar(&given.ControllerURL, "controller-url", "", "the `URL` of the Controller's API, which ends in /api/v3")
	flags.StringVar(&given.ControllerCert, "controller-cert", "",
		"a PEM `file` with the authority of the Controller's certificate")
	flags.IntVar(&given.StatusFrequencySeconds, "status-frequency-seconds", 0, "the `seconds` between status reports")
	flags.IntVar(&given.ChangeFrequencySeconds, "change-frequency-seconds", 0, "the `seconds` between asking for changes")
	flags.BoolVar(&given.WatchdogEnabled, "watchdog-enabled", false,
		"remove other containers that claim to be the Controller")
	flags.BoolVar(&given.ExecEnabled, "exec-enabled", false, "let the Controller's users open a shell in its container")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if long, ok := edgeletAliases[name]; ok {
			name = long
		}
		return pflag.NormalizedName(name)
	})
	cmd.AddCommand(&cobra.Command{
		Use: "cert BASE64", Short: "Trust the authority of the Controller's certificate, given as a PEM file in base64",
		Args: cli.Takes("BASE64"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			return c.configureFog(ctx, node, wire.FogPatch{ControllerCert: &args[0]})
		}),
	})
	return cmd
}

func ifGiven[T any](flags *pflag.FlagSet, name string, value T) *T {
	if flags.Changed(name) {
		return &value
	}
	return nil
}

func fileInBase64(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fault.New(fault.InvalidArgument, "cannot read %s: %v", path, errors.Unwrap(err))
	}
	return base64.StdEncoding.EncodeToString(content), nil
}

// configureFog sends a patch, unless it is empty, and shows how the agent then stands.
func (c commands) configureFog(ctx context.Context, node *client.Client, patch wire.FogPatch) error {
	if patch != (wire.FogPatch{}) {
		if err := node.ConfigureFog(ctx, patch); err != nil {
			return err
		}
	}
	status, err := node.FogStatus(ctx)
	if err != nil {
		return err
	}
	return c.Print(status, func() {
		settings := status.Config
		if settings.ControllerCert != "" {
			settings.ControllerCert = "set"
		}
		c.Fields(
			"controllerUrl", settings.ControllerURL,
			"controllerCert", settings.ControllerCert,
			"statusFrequencySeconds", strconv.Itoa(settings.StatusFrequencySeconds),
			"changeFrequencySeconds", strconv.Itoa(settings.ChangeFrequencySeconds),
			"watchdogEnabled", strconv.FormatBool(settings.WatchdogEnabled),
			"execEnabled", strconv.FormatBool(settings.ExecEnabled),
			"provisioned", strconv.FormatBool(status.Provisioned),
			"agentUuid", status.AgentUUID,
			"registered", strconv.FormatBool(status.Registered),
			"connection", string(status.Connection),
			"problems", strings.Join(status.Problems, "; "),
		)
	})
}
