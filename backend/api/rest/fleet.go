package rest

import (
	"context"
	"io"

	"holdfast/backend/access/auth"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// MappedUpload is the input of a route that reads a table.
type MappedUpload struct {
	Upload
	Map []string `query:"map,explode" doc:"What a heading stands for, as HEADING=COLUMN. It may be repeated."`
}

type importInput struct {
	MappedUpload
	Namespace string `query:"namespace" doc:"Of the hosts whose rows name none."`
	DryRun    bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
	Reason    string `query:"reason"`
}

type hostExportInput struct {
	HostScope
	Format     string `query:"format" enum:"csv,yaml,json,ansible,zone,reverse-zone,dnsmasq,kea,kea6" default:"csv"`
	Domain     string `query:"domain" doc:"For the zones: the hosts' domain."`
	NameServer string `query:"nameServer" doc:"For the zones: their name server. By default localhost."`
	Network    string `query:"network" doc:"For other programs' formats: only the addresses in this network."`
}

const plainText = "text/plain; charset=utf-8"

var hostExports = map[string]download{
	"csv":          {"text/csv; charset=utf-8", "hosts.csv"},
	"yaml":         {"application/yaml", "hosts.yaml"},
	"json":         {"application/json", "hosts.json"},
	"ansible":      {"application/yaml", "inventory.yaml"},
	"zone":         {plainText, "hosts.zone"},
	"reverse-zone": {plainText, "reverse.zone"},
	"dnsmasq":      {plainText, "dnsmasq.conf"},
	"kea":          {"application/json", "kea-dhcp4.conf"},
	"kea6":         {"application/json", "kea-dhcp6.conf"},
}

// namedWith is the input of a route about one object in a namespace, with an optional body.
type namedWith[Body any] struct {
	Named
	Body *Body
}

func (s *server) addFleet(a routes) {
	s.addFleetEdits(a)
	handle(a, operation("host-impact", "POST /fleet/impact", "Say what applying documents would do to hosts and Subnets"),
		func(ctx context.Context, in *Upload) (*wire.HostImpact, error) {
			files, err := in.files()
			if err != nil {
				return nil, err
			}
			return s.IPAM.Documents.Impact(ctx, files)
		})
	handle(a, operation("import-hosts", "POST /fleet/import", "Take in hosts, addresses or Subnets, all or none"),
		func(ctx context.Context, in *importInput) (*catalog.Result, error) {
			file, err := in.file()
			if err != nil {
				return nil, err
			}
			edit := wire.Edit{DryRun: in.DryRun, Reason: in.Reason}
			return s.IPAM.Documents.Import(ctx, file, wire.Import{Namespace: in.Namespace, Map: in.Map, Edit: edit})
		})
	handle(a, operation("import-columns", "POST /fleet/import/columns", "Say how an import would read a file's headings"),
		func(ctx context.Context, in *MappedUpload) (*wire.ImportColumns, error) {
			file, err := in.file()
			if err != nil {
				return nil, err
			}
			return s.IPAM.Documents.ImportColumns(ctx, file, in.Map)
		})
	handleStream(a, operation("export-hosts", "GET /fleet/export", "Export hosts with their addresses"),
		func(ctx context.Context, in *hostExportInput) (download, func(io.Writer) error, error) {
			content, err := s.IPAM.Hosts.Export(ctx, view.HostFilter{Namespace: in.Namespace, Selector: in.Selector},
				wire.HostExport{Format: in.Format, Domain: in.Domain, NameServer: in.NameServer, Network: in.Network})
			write := func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			}
			return hostExports[in.Format], write, err
		})
	handle(a, operation("allocate", "POST /subnets/{name}/allocate", "Reserve a Subnet's next free address"),
		func(ctx context.Context, in *namedWith[wire.AllocationRequest]) (*wire.Allocation, error) {
			return s.IPAM.Addresses.Allocate(ctx, in.Namespace, in.Name, orZero(in.Body))
		})
}

// namedAnd is the input of a route about one object in a namespace, with a body.
type namedAnd[Body any] struct {
	Named
	Body Body
}

func (s *server) addFleetEdits(a routes) {
	handle(a, operation("rename-host", "POST /ipamhosts/{name}/rename", "Rename a host, and keep its addresses"),
		func(ctx context.Context, in *namedAnd[wire.HostRename]) (*catalog.Result, error) {
			return s.IPAM.Documents.RenameHost(ctx, in.Namespace, in.Name, in.Body)
		})
	handle(a, operation("split-subnet", "POST /subnets/{name}/split", "Cut a Subnet into its halves"),
		func(ctx context.Context, in *namedAnd[wire.SubnetSplit]) (*catalog.Result, error) {
			return s.IPAM.Documents.SplitSubnet(ctx, in.Namespace, in.Name, in.Body)
		})
	handle(a, operation("merge-subnets", "POST /subnets/{name}/merge", "Make a Subnet take in another"),
		func(ctx context.Context, in *namedAnd[wire.SubnetMerge]) (*catalog.Result, error) {
			return s.IPAM.Documents.MergeSubnets(ctx, in.Namespace, in.Name, in.Body)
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
