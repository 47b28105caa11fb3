package plancmd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// protectFlags are those of protect that are about single sites, or that the request has in another form.
type protectFlags struct {
	sites, replace                     []string
	fences, nodes, addresses, dataDirs []string
	relaxAfter                         time.Duration
}

func (c commands) protect() *cobra.Command {
	var request wire.ProtectRequest
	var given protectFlags
	cmd := &cobra.Command{
		Use: "protect PLAN --fence SITE=FENCE...", Args: cli.Takes("PLAN"),
		Short: "Inspect the servers at some sites, and put them under a plan or add them to it",
		Long: "Inspect the servers at some sites, and put them under a plan or add them to it.\n\n" +
			"It says what it has found and what it would change, and prints the controllers and the plan. " +
			"It changes nothing without --apply. A site with no server gets a standby.",
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&given.sites, "site", nil, "a `site` to inspect; any that another flag names is one too")
	flags.StringArrayVar(&given.fences, "fence", nil,
		"`SITE=FENCE`, where FENCE is ipmi://USER@ADDRESS, redfish://USER@ADDRESS/SYSTEM or CONTROLLER:RESOURCE")
	flags.StringVar(&request.FenceCredentials, "fence-credentials", "",
		"the `reference` to the BMCs' password, such as local:bmc")
	flags.StringVar(&request.User, "user", "", "a superuser's `name`, if Holdfast is not to make its own")
	flags.StringVar(&request.Credentials, "credentials", "", "the `reference` to that user's password")
	flags.StringVar(&request.Service, "service", "", "a registered `CONTROLLER:RESOURCE` to point at the owner")
	flags.BoolVar(&request.Rejoin, "rejoin", false, "have a former primary rejoin by itself")
	flags.DurationVar(&given.relaxAfter, "relax-after", 0,
		"let writes go on once a synchronous standby has been away this long")
	flags.StringSliceVar(&given.replace, "replace", nil, "a `site` whose data is to be set aside for a standby")
	flags.StringArrayVar(&given.nodes, "node", nil, "`SITE=NODE`, if the site has several nodes")
	flags.StringArrayVar(&given.addresses, "address", nil, "`SITE=ADDRESS` of the server, if not that of its node")
	flags.StringArrayVar(&given.dataDirs, "data-dir", nil,
		"`SITE=PATH`, if the host has several servers, or for a new standby")
	flags.BoolVar(&request.Apply, "apply", false, "make the changes, apply the plan and adopt the primary")
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if err := given.addTo(cmd, &request); err != nil {
			return err
		}
		return c.runProtect(ctx, node, args[0], request)
	})
	return cmd
}

func (f protectFlags) addTo(cmd *cobra.Command, request *wire.ProtectRequest) error {
	site := func(name string) *wire.ProtectSite {
		at := slices.IndexFunc(request.Sites, func(s wire.ProtectSite) bool { return s.Site == name })
		if at < 0 {
			at = len(request.Sites)
			request.Sites = append(request.Sites, wire.ProtectSite{Site: name})
		}
		return &request.Sites[at]
	}
	for _, name := range f.sites {
		site(name)
	}
	for _, flag := range []struct {
		name    string
		entries []string
		field   func(*wire.ProtectSite) *string
	}{
		{"fence", f.fences, func(s *wire.ProtectSite) *string { return &s.Fence }},
		{"node", f.nodes, func(s *wire.ProtectSite) *string { return &s.Node }},
		{"address", f.addresses, func(s *wire.ProtectSite) *string { return &s.Address }},
		{"data-dir", f.dataDirs, func(s *wire.ProtectSite) *string { return &s.DataDir }},
	} {
		for _, entry := range flag.entries {
			name, value, _ := strings.Cut(entry, "=")
			if value == "" || *flag.field(site(name)) != "" {
				return cli.Usage(cmd, "--%s takes SITE=VALUE, once for each site", flag.name)
			}
			*flag.field(site(name)) = value
		}
	}
	for _, name := range f.replace {
		site(name).Replace = true
	}
	if len(request.Sites) == 0 {
		return cli.Usage(cmd, "name each site and its fence with --fence")
	}
	request.RelaxAfterSeconds = f.relaxAfter.Seconds()
	return nil
}

// runProtect writes its account to standard error, so that a preview prints the documents alone.
func (c commands) runProtect(ctx context.Context, node *client.Client, plan string, request wire.ProtectRequest) error {
	protection, err := node.ProtectDatabase(ctx, plan, request)
	if err != nil {
		return err
	}
	if c.ForPeople() {
		c.showProtection(protection, request.Apply)
	}
	for _, site := range protection.Rebuild {
		if !protection.Applied {
			break
		}
		operation, err := node.StartPlanOperation(ctx, plan, engine.Command{Kind: engine.Rebuild, Site: site}, "")
		if err == nil {
			operation, err = node.AwaitPlanOperation(ctx, operation, c.showEntry)
		}
		if err := cmp.Or(err, failureOf(operation)); err != nil {
			return err
		}
	}
	if err := c.Print(protection, func() { c.showProtected(protection) }); err != nil {
		return err
	}
	if len(protection.Problems) > 0 {
		return fault.New(fault.Refused, "nothing was changed:\n%s", strings.Join(protection.Problems, "\n"))
	}
	return nil
}

func (c commands) showProtection(protection wire.Protection, applying bool) {
	heading := "Holdfast would:"
	if applying {
		heading = "Holdfast was asked to:"
	}
	for _, site := range protection.Sites {
		c.Remark("Site %s has %s.", site.Site, site.Found)
		if len(site.Changes) > 0 {
			c.Remark("  %s\n  - %s\n\n", heading, strings.Join(site.Changes, "\n  - "))
		}
	}
	for _, note := range protection.Notes {
		c.Remark("%s", note)
	}
}

func (c commands) showProtected(protection wire.Protection) {
	switch {
	case protection.Applied:
		c.Say("Plan %s protects the database. See `holdfast postgresql status` and `holdfast plan drill %[1]s`.",
			protection.Plan)
	case protection.Approval != "":
		c.ShowHeld(protection.Approval)
	case protection.YAML != "":
		c.Remark("Nothing was changed. Run this again with --apply. These are the controllers and the plan:\n\n")
		c.Say("%s", protection.YAML)
	}
}
