package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/backend/app"
	"holdfast/backend/base/datadir"
	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
	"holdfast/cmd/holdfast/controlplanecmd"
)

func (c commands) serve() *cobra.Command {
	var options app.Options
	var logs cli.LogOptions
	cmd := &cobra.Command{
		Use: "serve", Short: "Run a node", Args: cli.Takes(),
		Long: "Run a node.\n\nEach flag has a variable: --data-dir is HOLDFAST_DATA_DIR, and so on. The flag wins.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cli.FlagsFromEnvironment(cmd.LocalNonPersistentFlags()); err != nil {
				return err
			}
			options.Logger = logs.Logger(c.CLI)
			tuneMemory(options.Logger)
			return c.runNode(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.DataDir, "data-dir", string(datadir.Default()), "the `folder` for all of the node's state")
	flags.StringVar(&options.Listen, "listen", client.DefaultAddress, "the `address` of the API and the console")
	flags.StringVar(&options.Node, "node", "", "this node's `name`, fixed at its first start (default: the host's name)")
	flags.StringVar(&options.Site, "site", "",
		"the `site` that this node is at (default: as at the last start, or \"default\")")
	flags.StringVar(&options.DockerHost, "docker-host", "",
		"the `URL` of the Docker engine (default: DOCKER_HOST, or the local socket)")
	flags.StringVar(&options.PublicURL, "public-url", "",
		"the `URL` at which browsers reach this node, if not at --listen")
	controlplanecmd.ControllerFlags(flags, &options.ControlPlane)
	logs.Flags(flags)
	flags.StringVar(&options.ConfigFile, "config", "", "a `file` of controllers and plans, read again on SIGHUP")
	flags.BoolVar(&options.AutomaticFailover, "automatic-failover", false,
		"let this node, while it leads, fail over the plans that ask for that")
	flags.StringVar(&options.FenceAgents, "fence-agents-dir", "",
		"the only `folder` whose fence_* programs controllers may run, such as /usr/sbin")
	flags.StringVar(&options.OCFRoot, "ocf-root", "",
		"the only `folder` whose OCF resource agents controllers may run, such as /usr/lib/ocf")
	clusterFlags(flags, &options.Cluster)
	backupFlags(flags, &options.Backups)
	accessFlags(flags, &options)
	return cmd
}

// runNode starts the node again whenever it has found that its state is not the cluster's.
func (c commands) runNode(ctx context.Context, options app.Options) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	announced := false
	for {
		node, err := app.Start(ctx, options)
		if err == nil && !announced {
			if err := c.announce(node); err != nil {
				return errors.Join(err, node.Close())
			}
			_, _ = daemon.SdNotify(true, daemon.SdNotifyReady) // does nothing unless systemd waits for it
			announced = true
		}
		if err == nil {
			err = runAndReload(ctx, node, hangUps)
		}
		if !errors.Is(err, app.ErrDiverged) || ctx.Err() != nil {
			return err
		}
	}
}

func runAndReload(ctx context.Context, node *app.Node, hangUps <-chan os.Signal) error {
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for {
			select {
			case <-hangUps:
				node.Reload()
			case <-ended:
				return
			}
		}
	}()
	return node.Run(ctx)
}

func backupFlags(flags *pflag.FlagSet, options *app.BackupOptions) {
	flags.StringVar(&options.Folder, "backup-dir", "",
		"the `folder` in which this node keeps backups that it takes by itself (default: it takes none)")
	flags.StringVar(&options.PassphraseFile, "backup-passphrase-file", "",
		"the `file` whose first line is their passphrase; it is read for each")
	flags.DurationVar(&options.Every, "backup-every", app.BackupEvery, "the time between them")
	flags.IntVar(&options.Keep, "backup-keep", app.BackupsKept, "how many of them to keep")
}

func clusterFlags(flags *pflag.FlagSet, options *app.ClusterOptions) {
	flags.StringVar(&options.Listen, "cluster-listen", "",
		"the `address` at which other nodes call this one (default: none, for a cluster of one)")
	flags.StringVar(&options.Advertise, "cluster-advertise", "", "the `address` that they dial, if not that one")
	flags.StringVar(&options.JoinFile, "join-file", "", "the `file` with an invite; a member ignores it")
	flags.StringVar(&options.Timing, "cluster-timing", "lan",
		"the `timeout` for a silent leader: lan (1s), wan (3s), or one of your own; the same on every node")
	flags.DurationVar(&options.ShutdownGrace, "shutdown-grace", 2*time.Minute,
		"for how long after a clean stop this node's silence starts no failover")
}

func accessFlags(flags *pflag.FlagSet, options *app.Options) {
	web, oidc, secrets := &options.Web, &options.OIDC, &options.Secrets
	flags.StringVar(&web.CertFile, "tls-cert", "",
		"the `file` with the certificate chain to serve; it is read again when it changes")
	flags.StringVar(&web.KeyFile, "tls-key", "", "the `file` with its key")
	flags.BoolVar(&web.AllowPlainHTTP, "allow-plain-http", false, "serve without TLS beyond loopback, as behind a proxy")
	flags.StringSliceVar(&web.TrustedProxies, "trusted-proxies", nil,
		"the `addresses` and networks whose X-Forwarded-For and X-Forwarded-Proto are believed")

	flags.StringVar(&oidc.Issuer, "oidc-issuer", "", "the identity provider's `URL`")
	flags.StringVar(&oidc.ClientID, "oidc-client-id", "", "Holdfast's client `id` there")
	flags.StringVar(&oidc.ClientSecretFile, "oidc-client-secret-file", "",
		"the `file` with its secret (default: a public client)")
	flags.StringVar(&oidc.CAFile, "oidc-ca", "", "the `file` with the provider's CA (default: the system's)")
	flags.StringVar(&oidc.Audience, "oidc-audience", "",
		"the `audience` that a script's token must have (default: the client id)")
	flags.StringSliceVar(&oidc.Scopes, "oidc-scopes", nil,
		"the `scopes` to ask for (default: profile, email and, if the provider has it, groups)")
	flags.StringVar(&oidc.RoleClaim, "oidc-role-claim", "",
		"the `claim` that roles come from, such as realm_access.roles (default \"groups\")")
	flags.DurationVar(&oidc.Recheck, "oidc-recheck", 0,
		"how often to ask the provider whether each person still has their role (default 2m)")
	flags.StringSliceVar(&oidc.Admins, "oidc-admins", nil, "the claim's `values` that make an admin")
	flags.StringSliceVar(&oidc.Operators, "oidc-operators", nil, "the `values` that make an operator")
	flags.StringSliceVar(&oidc.Viewers, "oidc-viewers", nil, "the `values` that make a viewer")

	flags.StringVar(&secrets.Folder, "secrets-dir", "", "the only `folder` that file: secrets are read from")
	flags.StringVar(&secrets.VaultAddr, "vault-addr", "", "the `URL` of the Vault that vault: secrets are read from")
	flags.StringVar(&secrets.VaultTokenFile, "vault-token-file", "", "the `file` with its token; it is read at each use")
	flags.StringVar(&secrets.VaultCA, "vault-ca", "", "the `file` with Vault's CA (default: the system's)")
	flags.StringVar(&secrets.VaultNamespace, "vault-namespace", "", "the Vault `namespace`")
}

func (c commands) announce(node *app.Node) error {
	started := struct {
		Node           string `json:"node"`
		Site           string `json:"site"`
		URL            string `json:"url"`
		AdminTokenFile string `json:"adminTokenFile"`
		SignInLink     string `json:"signInLink,omitempty"`
	}{node.Node, node.Site, node.URL, datadir.Dir(node.DataDir).AdminTokenFile(), node.SignInLink}
	return c.Print(started, func() {
		c.Say("Node %s at site %s is serving on %s", started.Node, started.Site, started.URL)
		if started.SignInLink != "" {
			c.Say("The admin token is in %s", started.AdminTokenFile)
			c.Say("Sign in, once, at %s", started.SignInLink)
		}
	})
}
