package client

import (
	"context"
	"io"
	"net/http"

	"holdfast/backend/wire"
)

func hostPath(namespace, name, route string) string {
	return apiPath(map[string]string{"namespace": namespace}, "ipamhosts", name, route)
}

// Host returns a host's phase, files, diff and risks.
func (c *Client) Host(ctx context.Context, namespace, name string) (wire.Host, error) {
	return call[wire.Host](ctx, c, http.MethodGet, hostPath(namespace, name, "details"), nil)
}

// HostFile returns a host's effective file.
func (c *Client) HostFile(ctx context.Context, namespace, name string) (wire.HostRevision, error) {
	path := apiPath(map[string]string{"namespace": namespace, "format": "json"}, "ipamhosts", name, "file")
	return call[wire.HostRevision](ctx, c, http.MethodGet, path, nil)
}

// HostHistory returns a host's effective files, newest first.
func (c *Client) HostHistory(ctx context.Context, namespace, name string) (wire.List[wire.HostRevision], error) {
	return call[wire.List[wire.HostRevision]](ctx, c, http.MethodGet, hostPath(namespace, name, "history"), nil)
}

// ApproveHost approves a host's candidate.
func (c *Client) ApproveHost(
	ctx context.Context, namespace, name string, approval wire.HostApproval,
) (wire.HostDecision, error) {
	return call[wire.HostDecision](ctx, c, http.MethodPost, hostPath(namespace, name, "approve"), approval)
}

// RollBackHost asks for a host's earlier file to be effective again.
func (c *Client) RollBackHost(
	ctx context.Context, namespace, name string, rollback wire.HostRollback,
) (wire.HostDecision, error) {
	return call[wire.HostDecision](ctx, c, http.MethodPost, hostPath(namespace, name, "rollback"), rollback)
}

// ReviewHosts returns the changes that wait among the selected hosts of a namespace, or of all when that is "".
func (c *Client) ReviewHosts(ctx context.Context, namespace, selector string) (wire.HostReview, error) {
	path := apiPath(map[string]string{"namespace": namespace, "selector": selector}, "fleet", "review")
	return call[wire.HostReview](ctx, c, http.MethodGet, path, nil)
}

// ApproveHosts approves a review, or one of its groups.
func (c *Client) ApproveHosts(ctx context.Context, approval wire.FleetApproval) (wire.FleetDecision, error) {
	return call[wire.FleetDecision](ctx, c, http.MethodPost, apiPath(nil, "fleet", "approve"), approval)
}

// RejectHosts rejects a review, or one of its groups.
func (c *Client) RejectHosts(ctx context.Context, rejection wire.FleetRejection) (wire.FleetDecision, error) {
	return call[wire.FleetDecision](ctx, c, http.MethodPost, apiPath(nil, "fleet", "reject"), rejection)
}

// ExportHosts writes the selected hosts to w.
func (c *Client) ExportHosts(ctx context.Context, namespace, selector string, how wire.HostExport, w io.Writer) error {
	query := map[string]string{
		"namespace": namespace, "selector": selector,
		"format": how.Format, "domain": how.Domain, "nameServer": how.NameServer, "network": how.Network,
	}
	return c.download(ctx, apiPath(query, "fleet", "export"), w)
}

// RenameHost gives a host another name.
func (c *Client) RenameHost(
	ctx context.Context, namespace, name string, request wire.HostRename,
) (*wire.ApplyResult, error) {
	return call[*wire.ApplyResult](ctx, c, http.MethodPost, hostPath(namespace, name, "rename"), request)
}

func subnetPath(namespace, name, route string) string {
	return apiPath(map[string]string{"namespace": namespace}, "subnets", name, route)
}

// SplitSubnet cuts a Subnet into its halves.
func (c *Client) SplitSubnet(
	ctx context.Context, namespace, name string, request wire.SubnetSplit,
) (*wire.ApplyResult, error) {
	return call[*wire.ApplyResult](ctx, c, http.MethodPost, subnetPath(namespace, name, "split"), request)
}

// MergeSubnets makes a Subnet take in another.
func (c *Client) MergeSubnets(
	ctx context.Context, namespace, name string, request wire.SubnetMerge,
) (*wire.ApplyResult, error) {
	return call[*wire.ApplyResult](ctx, c, http.MethodPost, subnetPath(namespace, name, "merge"), request)
}

// Allocate reserves a Subnet's next free address.
func (c *Client) Allocate(
	ctx context.Context, namespace, subnet string, request wire.AllocationRequest,
) (wire.Allocation, error) {
	return call[wire.Allocation](ctx, c, http.MethodPost, subnetPath(namespace, subnet, "allocate"), request)
}

// Rollout returns one rollout.
func (c *Client) Rollout(ctx context.Context, id string) (wire.Rollout, error) {
	return call[wire.Rollout](ctx, c, http.MethodGet, apiPath(nil, "rollouts", id), nil)
}

// RolloutSteps returns a rollout's hosts, in their order.
func (c *Client) RolloutSteps(ctx context.Context, id string) (wire.List[wire.RolloutStep], error) {
	return call[wire.List[wire.RolloutStep]](ctx, c, http.MethodGet, apiPath(nil, "rollouts", id, "steps"), nil)
}

// PauseRollout lets no further host of a rollout start.
func (c *Client) PauseRollout(ctx context.Context, id string) (wire.Rollout, error) {
	return call[wire.Rollout](ctx, c, http.MethodPost, apiPath(nil, "rollouts", id, "pause"), nil)
}

// ResumeRollout goes on after a pause, or past the host that stopped the rollout.
func (c *Client) ResumeRollout(ctx context.Context, id string) (wire.Rollout, error) {
	return call[wire.Rollout](ctx, c, http.MethodPost, apiPath(nil, "rollouts", id, "resume"), nil)
}

// CancelRollout ends a rollout.
func (c *Client) CancelRollout(ctx context.Context, id string) (wire.Rollout, error) {
	return call[wire.Rollout](ctx, c, http.MethodPost, apiPath(nil, "rollouts", id, "cancel"), nil)
}

// AgentReport reports as a host's agent, and returns what the agent is to do.
func (c *Client) AgentReport(ctx context.Context, report wire.AgentReport) (wire.AgentReply, error) {
	return call[wire.AgentReply](ctx, c, http.MethodPost, apiPath(nil, "agent", "report"), report)
}

// AgentFile returns the effective file of the host whose token the client holds.
func (c *Client) AgentFile(ctx context.Context) (wire.HostRevision, error) {
	return call[wire.HostRevision](ctx, c, http.MethodGet, apiPath(nil, "agent", "file"), nil)
}
