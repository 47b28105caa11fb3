package rest

import (
	"context"
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"holdfast/backend/wire"
)

// HostScope is the input of a route about many hosts.
type HostScope struct {
	Namespace string `query:"namespace" doc:"Empty for all."`
	Selector  string `query:"selector" doc:"Labels to match, such as rack=7,!spare."`
}

type hostFileInput struct {
	Named
	Format string `query:"format" enum:"netplan,cloud-init,json" default:"netplan"`
}

type approveHostInput struct {
	Named
	Body wire.HostApproval
}

type approveHostsInput struct {
	Body wire.FleetApproval
}

type rejectHostsInput struct {
	Body wire.FleetRejection
}

type rollBackHostInput struct {
	Named
	Body *wire.HostRollback
}

func (s *server) addHosts(a routes) {
	handle(a, operation("host-details", "GET /ipamhosts/{name}/details", "Read a host's phase, files, diff and risks"),
		func(ctx context.Context, in *Named) (*wire.Host, error) {
			return s.IPAM.Hosts.Get(ctx, in.Namespace, in.Name)
		})

	handleFile(a, operation("host-file", "GET /ipamhosts/{name}/file", "Read a host's effective file"),
		func(ctx context.Context, in *hostFileInput) (string, []byte, error) {
			file, err := s.IPAM.Hosts.File(ctx, in.Namespace, in.Name)
			switch {
			case err != nil:
				return "", nil, err
			case in.Format == "json":
				content, err := json.Marshal(file)
				return "application/json", content, err
			case in.Format == "cloud-init":
				return "application/yaml", []byte(file.CloudInit), nil
			}
			return "application/yaml", []byte(file.Content), nil
		})

	handle(a, operation("host-history", "GET /ipamhosts/{name}/history", "List a host's effective files, newest first"),
		func(ctx context.Context, in *Named) (List[*wire.HostRevision], error) {
			history, err := s.IPAM.Hosts.History(ctx, in.Namespace, in.Name)
			return List[*wire.HostRevision]{Items: history}, err
		})

	handle(a, operation("approve-host", "POST /ipamhosts/{name}/approve", "Approve a host's candidate"),
		func(ctx context.Context, in *approveHostInput) (*wire.HostDecision, error) {
			return s.IPAM.Reviews.Approve(ctx, in.Namespace, in.Name, in.Body.Hash, in.Body.Consent)
		})

	handle(a, operation("roll-back-host", "POST /ipamhosts/{name}/rollback", "Make an earlier file effective again"),
		func(ctx context.Context, in *rollBackHostInput) (*wire.HostDecision, error) {
			return s.IPAM.Reviews.RollBack(ctx, in.Namespace, in.Name, orZero(in.Body))
		})

	handle(a, operation("review-hosts", "GET /fleet/review", "List the changes that wait for approval, "+
		"with like ones grouped"),
		func(ctx context.Context, in *HostScope) (*wire.HostReview, error) {
			return s.IPAM.Reviews.Waiting(ctx, in.Namespace, in.Selector)
		})

	handle(a, operation("approve-hosts", "POST /fleet/approve", "Approve a review, or one of its groups"),
		func(ctx context.Context, in *approveHostsInput) (*wire.FleetDecision, error) {
			return s.IPAM.Reviews.ApproveAll(ctx, in.Body.HostSelection, in.Body.Consent, in.Body.RolloutPace)
		})

	handle(a, operation("reject-hosts", "POST /fleet/reject", "Reject a review, or one of its groups"),
		func(ctx context.Context, in *rejectHostsInput) (*wire.FleetDecision, error) {
			return s.IPAM.Reviews.RejectAll(ctx, in.Body)
		})
}

// handleFile adds a route whose answer is a file as it is.
func handleFile[In any](
	a routes, op huma.Operation, serve func(context.Context, *In) (contentType string, content []byte, err error),
) {
	type file struct {
		ContentType string `header:"Content-Type"`
		Body        []byte
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*file, error) {
		attemptOf(ctx).action = op.OperationID
		contentType, content, err := serve(ctx, in)
		if err != nil {
			return nil, a.server.failure(ctx, err)
		}
		return &file{contentType, content}, nil
	})
}
