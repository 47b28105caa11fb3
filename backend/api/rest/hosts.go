package rest

import (
	"context"
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"holdfast/backend/core/approval"
	"holdfast/backend/ipam"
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
	Body struct {
		Hash string `json:"hash" doc:"The candidate's hash, or at least its first 12 characters."`
		approval.Consent
	}
}

type approveHostsInput struct {
	Body struct {
		ipam.Selection
		ipam.Pace
		approval.Consent
	}
}

type rollBackHostInput struct {
	Named
	Body *struct {
		Revision int `json:"revision,omitempty" minimum:"0" doc:"By default, the one before the effective file."`
		approval.Consent
	}
}

func (s *server) addHosts(a routes) {
	handle(a, operation("host-details", "GET /ipamhosts/{name}/details", "Read a host's phase, files, diff and risks"),
		func(ctx context.Context, in *Named) (*ipam.Host, error) {
			return s.IPAM.Host(ctx, in.Namespace, in.Name)
		})

	handleFile(a, operation("host-file", "GET /ipamhosts/{name}/file", "Read a host's effective file"),
		func(ctx context.Context, in *hostFileInput) (string, []byte, error) {
			file, err := s.IPAM.File(ctx, in.Namespace, in.Name)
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
		func(ctx context.Context, in *Named) (List[*ipam.Revision], error) {
			history, err := s.IPAM.History(ctx, in.Namespace, in.Name)
			return List[*ipam.Revision]{Items: history}, err
		})

	handle(a, operation("approve-host", "POST /ipamhosts/{name}/approve", "Approve a host's candidate"),
		func(ctx context.Context, in *approveHostInput) (*ipam.Decision, error) {
			return s.IPAM.Approve(ctx, in.Namespace, in.Name, in.Body.Hash, in.Body.Consent)
		})

	handle(a, operation("roll-back-host", "POST /ipamhosts/{name}/rollback", "Make an earlier file effective again"),
		func(ctx context.Context, in *rollBackHostInput) (*ipam.Decision, error) {
			body := orZero(in.Body)
			return s.IPAM.RollBack(ctx, in.Namespace, in.Name, body.Revision, body.Consent)
		})

	handle(a, operation("review-hosts", "GET /fleet/review", "List the changes that wait for approval, with like ones grouped"),
		func(ctx context.Context, in *HostScope) (*ipam.Review, error) {
			return s.IPAM.Review(ctx, in.Namespace, in.Selector)
		})

	handle(a, operation("approve-hosts", "POST /fleet/approve", "Approve a review, or one of its groups"),
		func(ctx context.Context, in *approveHostsInput) (*ipam.FleetDecision, error) {
			return s.IPAM.ApproveAll(ctx, in.Body.Selection, in.Body.Consent, in.Body.Pace)
		})
}

// handleFile adds a route whose answer is a file as it is.
func handleFile[In any](a routes, op huma.Operation, serve func(context.Context, *In) (contentType string, content []byte, err error)) {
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
