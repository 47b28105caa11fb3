package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// nodes finds the cluster's deployments, and asks each one's node how its container is.
type nodes struct {
	// node is this node's name.
	node    string
	store   *store.Store
	cluster *cluster.Cluster
	keeper  *keeper.Keeper
	agent   func(context.Context) (keeper.AgentState, error)
	logger  *slog.Logger
}

// resolveNode checks the name of a node, which only a cluster of one may leave out.
func (n *nodes) resolveNode(ctx context.Context, name string) (string, error) {
	members, err := store.Select[cluster.Node](n.store.Reader(ctx), nil)
	switch {
	case err != nil:
		return "", err
	case name == "" && len(members) > 1:
		return "", fault.New(fault.InvalidArgument,
			"the cluster has %d nodes; say with --node which one runs the ControlPlane", len(members))
	case name == "":
		return n.node, nil
	case !slices.ContainsFunc(members, func(node *cluster.Node) bool { return node.ID == name }):
		return "", fault.New(fault.NotFound, "there is no node %q; holdfast get nodes lists them", name)
	}
	return name, nil
}

// find returns a node's deployment. With no name it is this node's, or else the cluster's only one.
func (n *nodes) find(ctx context.Context, node string) (*deployment.Deployment, error) {
	all, err := store.Select[deployment.Deployment](n.store.Reader(ctx), nil)
	if err != nil {
		return nil, err
	}
	if node == "" && len(all) == 1 {
		return all[0], nil
	}
	for _, d := range all {
		if d.ID == cmp.Or(node, n.node) {
			return d, nil
		}
	}
	if node != "" {
		if _, err := n.resolveNode(ctx, node); err != nil {
			return nil, err
		}
	}
	return nil, deployment.ErrNone(cmp.Or(node, n.node))
}

// own returns this node's deployment, and what it has seen of it.
func (n *nodes) own(ctx context.Context) (*deployment.Deployment, deployment.Observation, error) {
	d, err := deployment.Of(n.store.Reader(ctx), n.node)
	if err != nil {
		return nil, deployment.Observation{}, err
	}
	seen, err := deployment.Observed(ctx, n.store, d)
	return d, seen, err
}

func (n *nodes) reportHere(ctx context.Context, d *deployment.Deployment) (deployment.Report, error) {
	seen, err := deployment.Observed(ctx, n.store, d)
	if err != nil {
		return deployment.Report{}, err
	}
	agent, err := n.agent(ctx)
	told := n.keeper.Report(seen)
	told.Provisioned = agent.Provisioned
	return told, err
}

func (n *nodes) reportOn(ctx context.Context, d *deployment.Deployment) (deployment.Report, error) {
	if d.ID == n.node {
		return n.reportHere(ctx, d)
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	told, err := cluster.Ask[deployment.Report](ctx, n.cluster, d.ID, reportMethod, d.UUID)
	if err != nil {
		told = deployment.Report{
			Seen:    deployment.Observation{StateSince: d.Created},
			Silence: fmt.Sprintf("node %s does not answer", d.ID),
		}
	}
	return told, nil
}

// awaitPass waits for a pass on any node, and for what that pass wrote. It only makes an answer fresher, so it
// cannot fail.
func (n *nodes) awaitPass(ctx context.Context, node string) {
	if node == n.node {
		n.keeper.LookAgain(ctx)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, keeper.LongestPass+reportTimeout)
	defer cancel()
	_, err := cluster.Ask[any](ctx, n.cluster, node, lookMethod, nil)
	if err == nil {
		err = n.cluster.CatchUp(ctx)
	}
	if err != nil {
		n.logger.Debug("cannot wait for another node to reconcile its ControlPlane", "node", node, "error", err)
	}
}

func (n *nodes) present(ctx context.Context, d *deployment.Deployment) (*wire.ControlPlane, error) {
	status, err := n.status(ctx, d)
	if err != nil {
		return nil, err
	}
	text, err := manifest.YAML(d.Manifest())
	return &wire.ControlPlane{ControlPlaneStatus: status, ManifestYAML: text}, err
}

func (n *nodes) status(ctx context.Context, d *deployment.Deployment) (wire.ControlPlaneStatus, error) {
	told, err := n.reportOn(ctx, d)
	return deployment.StatusOf(d, told), err
}

func (n *nodes) refuseIfBusy(ctx context.Context, d *deployment.Deployment) error {
	told, err := n.reportOn(ctx, d)
	if err == nil && told.Silence == "" && told.Seen.Busy(d) {
		err = fault.New(fault.ApplyInProgress, "node %s is still bringing up generation %d; "+
			"wait for that, or abandon it with holdfast apply --force or holdfast controlplane rollback", d.ID, d.Generation)
	}
	return err
}

// catchUp lets an apply that follows hard on another change find the node done with that one, if it
// can be at once. It also ends the wait after a failed pull: whoever applies again has mended something.
func (n *nodes) catchUp(ctx context.Context) {
	d, seen, err := n.own(ctx)
	behind := err == nil && (seen.ObservedGeneration != d.Generation || d.DesiredState == wire.DesiredDeleted)
	if behind && seen.Stage == wire.StageNone {
		n.keeper.LookAgain(ctx)
	}
	n.keeper.Ask(keeper.RetryPulls)
}
