package app

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane"
	"holdfast/backend/core/store"
)

// Options are the settings of `holdfast serve`.
type Options struct {
	DataDir string
	Listen  string
	// Node and Site default to what they were at the last start.
	Node string
	Site string
	// DockerHost is the engine that runs the ControlPlane.
	DockerHost   string
	ControlPlane controlplane.Options
	// PublicURL is where browsers reach the node, if not at Listen.
	PublicURL string
	// ConfigFile holds controllers and plans.
	ConfigFile        string
	AutomaticFailover bool
	// FenceAgents and OCFRoot are the only folders whose programs controllers may run.
	FenceAgents string
	OCFRoot     string
	Cluster     ClusterOptions
	Web         WebOptions
	OIDC        OIDCOptions
	Secrets     SecretOptions
	Backups     BackupOptions
	Logger      *slog.Logger
}

func (o *Options) check() error {
	if o.DataDir == "" {
		return fault.New(fault.InvalidArgument, "--data-dir is empty; name a folder, or leave it out")
	}
	for flag, name := range map[string]string{"--node": o.Node, "--site": o.Site} {
		if name != "" && !manifest.IsName(name) {
			return fault.New(fault.InvalidArgument, "%s takes letters, digits, dots, dashes and underscores", flag)
		}
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return fault.New(fault.InvalidArgument, "--listen takes an address and a port, such as 127.0.0.1:7470")
	}
	o.PublicURL = strings.TrimSuffix(o.PublicURL, "/")
	if o.PublicURL != "" && !isOrigin(o.PublicURL) {
		return fault.New(fault.InvalidArgument, "--public-url takes a URL with no path, such as https://holdfast.example.com")
	}
	return cmp.Or(o.Cluster.check(), o.Backups.check())
}

// recallNames fills in the node's name and site, and saves them: a host's name may change, and a node's may not.
func (o *Options) recallNames(ctx context.Context, st *store.Store) error {
	node, err := st.Setting(ctx, "node")
	if err != nil {
		return err
	}
	// A node that has never got as far as a cluster, as when its name was taken there, may still choose.
	if node != "" && o.Node != "" && o.Node != node && st.Applied() > 0 {
		return fault.New(fault.Conflict,
			"the data folder belongs to node %s, and a node keeps its name; leave --node out", node)
	}
	site, err := st.Setting(ctx, "site")
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname() // without one, the node is called node-1
	o.Node = cmp.Or(o.Node, node, hostname, "node-1")
	o.Site = cmp.Or(o.Site, site, "default")
	if err := st.SetSetting(ctx, "node", o.Node); err != nil {
		return err
	}
	return st.SetSetting(ctx, "site", o.Site)
}

// localURL is where a client on this machine reaches a listener.
func localURL(listener net.Listener, secure bool) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if secure {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// isOrigin reports whether a URL is a scheme and a host, with nothing after them.
func isOrigin(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" {
		return false
	}
	return text == "http://"+parsed.Host || text == "https://"+parsed.Host
}
