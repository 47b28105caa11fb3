package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"holdfast/backend/app/demo"
	"holdfast/backend/app/demo/lab"
	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
)

const demoSiteCommand = "demo-site"

func (c commands) demo() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a throwaway node with a rack of hosts and a plan to fail over",
		Args:  cli.Takes(),
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		options.ShopCommand = []string{program, demoSiteCommand}
		options.Logger = cli.LogOptions{Level: slog.LevelError}.Logger(c.CLI)
		running, err := demo.Start(cmd.Context(), options)
		if errors.Is(err, syscall.EADDRINUSE) && !cmd.Flags().Changed("listen") {
			options.Listen = "127.0.0.1:0"
			running, err = demo.Start(cmd.Context(), options)
		}
		if err != nil {
			return err
		}
		if c.Output == "json" {
			err = json.NewEncoder(c.Stdout).Encode(running) // one line, as the output does not end
		} else {
			err = c.Print(running, func() { c.showDemo(running, program, options.Docker) })
		}
		if err != nil {
			return errors.Join(err, running.Close())
		}
		return running.Run(cmd.Context())
	}
	cmd.Flags().StringVar(&options.Listen, "listen", client.DefaultAddress,
		"the `address` of the API and the console; if the default is taken, a free port")
	cmd.Flags().BoolVar(&options.AllowPlainHTTP, "allow-plain-http", false, "let --listen name an address beyond loopback")
	cmd.Flags().BoolVar(&options.Docker, "docker", false,
		"also run the example ControlPlane on this machine's Docker engine")
	return cmd
}

func (c commands) showDemo(d *demo.Demo, program string, docker bool) {
	c.Say(`Holdfast is running. Sign in, once, at

    %[1]s

For the commands below, first run this in another terminal:

    export HOLDFAST_DATA_DIR=%[2]q; alias holdfast=%[3]q

Three things to try, in the console or there:

 1. Review the netplan change that one of the 24 hosts is waiting on, and approve it.
      holdfast get approvals
 2. Fail the shop over. One process really stops, and the other takes the traffic.
      curl %[4]s
      holdfast plan failover %[6]s --site %[8]s
      curl %[4]s
 3. Let that site die with its power switch. The way back blocks until two people vouch that it is off.
      curl -X PUT %[5]s/dead/%[8]s
      holdfast plan failover %[6]s --site %[7]s
      holdfast plan attest %[6]s --binding power-%[8]s --reason "it is dark"
    Then approve that in a private window, as %[9]s with the password %[10]s
    To mend the switch: curl -X DELETE %[5]s/dead/%[8]s

`,
		d.SignInLink, d.DataDir, program, d.ServiceURL, d.LabURL,
		demo.Plan, demo.FirstOwner, demo.OtherSite, demo.Colleague, d.Password)
	if docker {
		c.Say("The ControlPlane is starting; `holdfast controlplane get` says how far it is.")
	}
	c.Say("Ctrl-C stops the demo and removes all that it made.")
}

func (c commands) demoSite() *cobra.Command {
	return &cobra.Command{
		Use: demoSiteCommand + " SITE", Short: "Run one of the demo's processes", Hidden: true, Args: cli.Takes("SITE"),
		RunE: func(_ *cobra.Command, args []string) error { return lab.ServeShop(args[0], c.Stdin, c.Stdout) },
	}
}
