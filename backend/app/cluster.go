package app

import (
	"context"
	"net"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/state"
	hoststate "holdfast/backend/ipam/state"
)

// ClusterOptions say how a node and its peers find each other.
type ClusterOptions struct {
	Listen, Advertise, JoinFile string
	// Timing is "lan", "wan" or a duration.
	Timing        string
	ShutdownGrace time.Duration
}

// timeout is 0 for a timing that cannot be read, which check refuses.
func (o ClusterOptions) timeout() time.Duration {
	switch o.Timing {
	case "", "lan":
		return cluster.LAN
	case "wan":
		return cluster.WAN
	}
	own, err := time.ParseDuration(o.Timing)
	if err != nil {
		return 0
	}
	return own
}

func (o ClusterOptions) check() error {
	for flag, address := range map[string]string{"--cluster-listen": o.Listen, "--cluster-advertise": o.Advertise} {
		_, _, err := net.SplitHostPort(address)
		if address != "" && err != nil {
			return badFlag(flag, "takes an address and a port, such as 10.0.0.5:7471")
		}
	}
	host, _, _ := net.SplitHostPort(o.Advertise) // it is empty, or was checked above
	switch {
	case o.Advertise != "" && o.Listen == "":
		return badFlag("--cluster-advertise", "needs --cluster-listen")
	case o.Advertise != "" && (host == "" || net.ParseIP(host).IsUnspecified()):
		return badFlag("--cluster-advertise", "must be an address that the other nodes can dial")
	case o.timeout() < 200*time.Millisecond || o.timeout() > time.Minute:
		return badFlag("--cluster-timing", "takes lan, wan, or a time from 200ms to 1m")
	case o.ShutdownGrace < 0 || o.ShutdownGrace > time.Hour:
		return badFlag("--shutdown-grace", "takes up to 1h; for longer work, use `holdfast plan pause`")
	}
	return nil
}

func (n *Node) clusterConfig() cluster.Config {
	config := cluster.Config{
		Dir: n.DataDir, Name: n.Node, Site: n.Site, Build: Version(),
		Listen: n.Cluster.Listen, Advertise: n.Cluster.Advertise, Timeout: n.Cluster.timeout(),
		Recovered: func(ctx context.Context, tx *store.Tx) {
			state.Disown(ctx, tx)
			hoststate.ForgetConfirmations(tx)
		},
		Forget: func(tx *store.Tx, node string) {
			auth.RevokeAdminToken(tx, node)
			state.ForgetNode(tx, node)
		},
	}
	if n.Cluster.JoinFile != "" {
		config.Invite = func() (string, error) { return readOptional("--join-file", n.Cluster.JoinFile) }
	}
	return config
}
