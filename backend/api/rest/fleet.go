package rest

import (
	"cmp"
	"context"
	"io"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

type importInput struct {
	Upload
	Namespace string `query:"namespace" doc:"Of the hosts whose rows name none."`
	DryRun    bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
	Reason    string `query:"reason"`
}

type hostExportInput struct {
	HostScope
	Format string `query:"format" enum:"csv,yaml,json" default:"csv"`
}

var hostExportTypes = map[string]string{
	"csv":  "text/csv; charset=utf-8",
	"yaml": "application/yaml",
	"json": "application/json",
}

// namedWith is the input of a route about one object in a namespace, with an optional body.
type namedWith[Body any] struct {
	Named
	Body *Body
}

func (s *server) addFleet(a routes) {
	handle(a, operation("host-impact", "POST /fleet/impact", "Say what applying documents would do to hosts and Subnets"),
		func(ctx context.Context, in *Upload) (*wire.HostImpact, error) {
			files, err := in.files()
			if err != nil {
				return nil, err
			}
			return s.IPAM.Documents.Impact(ctx, files)
		})
	handle(a, operation("import-hosts", "POST /fleet/import", "Take in hosts, NICs and addresses from a CSV file, "+
		"all or none"),
		func(ctx context.Context, in *importInput) (*catalog.Result, error) {
			files, err := in.files()
			if len(files) != 1 {
				return nil, cmp.Or[error](err, fault.New(fault.InvalidArgument, "send one file"))
			}
			return s.IPAM.Documents.Import(ctx, files[0], in.Namespace, catalog.Options{DryRun: in.DryRun, Reason: in.Reason})
		})
	handleStream(a, operation("export-hosts", "GET /fleet/export", "Export hosts with their addresses"),
		func(ctx context.Context, in *hostExportInput) (download, func(io.Writer) error, error) {
			content, err := s.IPAM.Hosts.Export(ctx, view.HostFilter{Namespace: in.Namespace, Selector: in.Selector}, in.Format)
			write := func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			}
			return download{hostExportTypes[in.Format], "hosts." + in.Format}, write, err
		})
	handle(a, operation("allocate", "POST /subnets/{name}/allocate", "Reserve a Subnet's next free address"),
		func(ctx context.Context, in *namedWith[wire.AllocationRequest]) (*wire.Allocation, error) {
			return s.IPAM.Addresses.Allocate(ctx, in.Namespace, in.Name, orZero(in.Body))
		})
}

func (s *server) addRollouts(a routes) {
	steer := func(verb, summary string, change func(context.Context, string) (*wire.Rollout, error)) {
		handle(a, operation(verb+"-rollout", "POST /rollouts/{name}/"+verb, summary),
			func(ctx context.Context, in *byName) (*wire.Rollout, error) { return change(ctx, in.Name) })
	}
	steer("pause", "Let no further host start", s.IPAM.Rollouts.Pause)
	steer("resume", "Go on after a pause, or past the host that stopped it", s.IPAM.Rollouts.Resume)
	steer("cancel", "End a rollout, and leave each host that has not changed with the file that it runs",
		s.IPAM.Rollouts.Cancel)
	handle(a, operation("rollout-steps", "GET /rollouts/{name}/steps", "List a rollout's hosts, in their order"),
		func(ctx context.Context, in *byName) (List[*wire.RolloutStep], error) {
			steps, err := s.IPAM.Rollouts.Steps(ctx, in.Name, "", -1)
			return List[*wire.RolloutStep]{Items: steps}, err
		})
}

func (s *server) addAgents(a routes) {
	handle(a, operation("create-agent-token", "POST /ipamhosts/{name}/tokens", "Make a token that is good for one "+
		"host's agent alone"),
		func(ctx context.Context, in *namedWith[auth.NewToken]) (*auth.IssuedToken, error) {
			return s.IPAM.Agents.CreateToken(ctx, in.Namespace, in.Name, orZero(in.Body))
		})
	handle(a, operation("agent-report", "POST /agent/report", "As a host's agent, report, and get what to apply"),
		func(ctx context.Context, in *with[wire.AgentReport]) (*wire.AgentReply, error) {
			return s.IPAM.Agents.Report(ctx, &in.Body)
		})
	handle(a, operation("agent-file", "GET /agent/file", "As a host's agent, read its effective file"),
		func(ctx context.Context, _ *struct{}) (*wire.HostRevision, error) { return s.IPAM.Agents.OwnFile(ctx) })
}
