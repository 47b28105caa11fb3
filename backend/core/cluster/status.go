package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Voter is a voting member, as this node sees it now.
type Voter struct {
	Name, Site string
	// Reached says that it answers this node, and CanLead that it also hears as many others as this node does.
	Reached, CanLead bool
	// Silence is for how long no node has heard it, and Grace how much of that it announced.
	Silence, Grace time.Duration
	// Refuses says that its host is up, and refuses connections to it.
	Refuses bool

	reach int
}

// Voters lists the voters. It reads nothing from disk, unless a member has just changed.
func (c *Cluster) Voters(ctx context.Context) (voters []Voter) {
	own := c.reachOf(c.Name())
	for _, name := range c.voterNames() {
		if node := c.member(ctx, name); node != nil {
			voter := Voter{
				Name:    name,
				Site:    node.Site,
				Reached: c.reaches(name),
				Silence: c.silence(name),
				Grace:   node.Grace,
				Refuses: c.peers.get(name).refuses(),
				reach:   c.reachOf(name),
			}
			voter.CanLead = voter.Reached && voter.Grace == 0 && voter.reach >= own
			voters = append(voters, voter)
		}
	}
	return voters
}

// Ports lists the ports on which the members listen, or are dialled.
func (c *Cluster) Ports(ctx context.Context) (ports []uint16) {
	addresses := []string{c.config.Listen}
	for _, name := range c.memberNames() {
		if node := c.member(ctx, name); node != nil {
			addresses = append(addresses, node.Address)
		}
	}
	for _, address := range addresses {
		_, text, err := net.SplitHostPort(address)
		if err != nil {
			continue // a cluster of one has no address
		}
		port, err := strconv.ParseUint(text, 10, 16)
		if err == nil && port != 0 && !slices.Contains(ports, uint16(port)) {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}

// Status lists the nodes by name.
func (c *Cluster) Status(ctx context.Context) (*wire.ClusterStatus, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the cluster's nodes"); err != nil {
		return nil, err
	}
	status := &wire.ClusterStatus{Quorum: c.HasQuorum()}
	voters := c.voterNames()
	if status.Quorum {
		status.Leader = c.Leader()
	} else {
		status.Trouble = c.Trouble()
	}
	nodes, err := store.Select[Node](c.store.Reader(ctx), nil)
	alive := 0
	for _, node := range nodes {
		member := &wire.Member{
			Name:      node.ID,
			Site:      node.Site,
			Version:   node.Build,
			Address:   node.Address,
			Leader:    node.ID == status.Leader,
			Voter:     slices.Contains(voters, node.ID),
			Reachable: c.reaches(node.ID),
			Stopped:   node.Grace > 0,
			Self:      node.ID == c.Name(),
		}
		status.Nodes = append(status.Nodes, member)
		if member.Voter && !c.isAway(node.ID) {
			alive++
		}
	}
	status.Spare = max(0, alive-len(voters)/2-1)
	return status, err
}

// Trouble says why this node has no quorum.
func (c *Cluster) Trouble() string {
	voters := c.voterNames()
	missing := slices.DeleteFunc(slices.Sorted(slices.Values(voters)), c.reaches)
	reached := len(voters) - len(missing)
	if reached <= len(voters)/2 && len(missing) > 0 {
		return fmt.Sprintf("node %s has no quorum: it takes %d of the %d voters, and %s cannot be reached",
			c.Name(), len(voters)/2+1, len(voters), list(missing))
	}
	return fmt.Sprintf("node %s has no quorum until a leader is elected", c.Name())
}

// ClockAhead returns by how much a node's clock is ahead of this one's, to within half the time that asking took.
func (c *Cluster) ClockAhead(ctx context.Context, node string) (ahead, within time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.exchangeTimeout())
	defer cancel()
	asked := time.Now()
	theirs, err := Ask[time.Time](ctx, c, node, "clock", nil)
	within = time.Since(asked) / 2
	return theirs.Sub(asked.Add(within)), within, err
}

// Ready reports whether this node can take writes.
func (c *Cluster) Ready() bool { return c.HasQuorum() && c.hasMatchedLeader() && c.store.Err() == nil }

func list(names []string) string {
	last := len(names) - 1
	return strings.TrimPrefix(strings.Join(names[:last], ", ")+" and "+names[last], " and ")
}
