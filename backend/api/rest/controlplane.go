package rest

import (
	"context"
	"io"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

// OnNode is the input of a route about one node's ControlPlane.
type OnNode struct {
	Node string `query:"node" doc:"Its node. Default: the node that answers, or else the only node that has one."`
}

type deletePlaneInput struct {
	OnNode
	Reason string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
}

type restartInput struct {
	OnNode
	Pull bool `query:"pull" doc:"Pull the image again first."`
}

type logsInput struct {
	OnNode
	Tail  int       `query:"tail" default:"100" doc:"How many of the last lines to read."`
	Since time.Time `query:"since" doc:"Leave out the lines before this."`
	Until time.Time `query:"until" doc:"Leave out the lines after this."`
}

type rollbackInput struct {
	OnNode
	To     int64  `query:"to" minimum:"0" doc:"The generation. The default is the newest one that has served and differs."`
	Reason string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
	DryRun bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
}

type provisionInput struct {
	OnNode
	Body *wire.SystemFog
}

// archiveInput leaves the body unread, since an archive may not fit in memory.
type archiveInput struct{ archive io.Reader }

// Resolve implements huma.Resolver.
func (in *archiveInput) Resolve(ctx huma.Context) []error {
	in.archive = ctx.BodyReader()
	return nil
}

func (s *server) addControlPlane(a routes) {
	handle(a, operation("get-controlplane", "GET /controlplane",
		"Read a node's ControlPlane: its status and its masked manifest"),
		func(ctx context.Context, in *OnNode) (*wire.ControlPlane, error) {
			return s.ControlPlane.Get(ctx, in.Node)
		})
	handle(a, operation("delete-controlplane", "DELETE /controlplane", "Delete a node's ControlPlane, with its volumes"),
		func(ctx context.Context, in *deletePlaneInput) (*wire.ControlPlaneDeletion, error) {
			return s.ControlPlane.Delete(ctx, in.Node, in.Reason)
		})
	handle(a, operation("restart-controlplane", "POST /controlplane/restart",
		"Replace the container, and wait until the new one answers"),
		func(ctx context.Context, in *restartInput) (*wire.ControlPlane, error) {
			return s.ControlPlane.Restart(ctx, in.Node, in.Pull)
		})
	handle(a, operation("get-controlplane-logs", "GET /controlplane/logs",
		"Read the container's log, with secrets masked"),
		func(ctx context.Context, in *logsInput) (List[wire.LogLine], error) {
			lines, err := s.ControlPlane.Container.LogLines(ctx, in.Node,
				docker.LogQuery{Tail: in.Tail, Since: in.Since, Until: in.Until})
			return List[wire.LogLine]{Items: lines}, err
		})
	handle(a, operation("list-controlplane-revisions", "GET /controlplane/revisions",
		"List the manifest's revisions, newest first"),
		func(ctx context.Context, in *OnNode) (List[*wire.ControlPlaneRevision], error) {
			revisions, err := s.ControlPlane.Revisions(ctx, in.Node)
			return List[*wire.ControlPlaneRevision]{Items: revisions}, err
		})
	handle(a, operation("rollback-controlplane", "POST /controlplane/rollback",
		"Make an earlier manifest the next generation"),
		func(ctx context.Context, in *rollbackInput) (*catalog.Result, error) {
			return s.ControlPlane.Rollback(ctx, in.Node, in.To, in.Reason, in.DryRun)
		})
	s.addControlPlaneBackups(a)
	s.addFog(a)
}

func (s *server) addFog(a routes) {
	handle(a, operation("provision-controlplane", "POST /controlplane/provision",
		"Make a system fog in the node's own Controller, and provision the node as that"),
		func(ctx context.Context, in *provisionInput) (*wire.FogOutcome, error) {
			return s.Fog.ProvisionAsSystemFog(ctx, in.Node, fog.SystemFog(orZero(in.Body)))
		})
	handle(a, operation("get-fog", "GET /fog", "Read a node's state as an agent of a Controller"),
		func(ctx context.Context, in *OnNode) (*wire.FogStatus, error) { return s.Fog.Status(ctx, in.Node) })

	load := operation("load-images", "POST /images/load",
		"Load an archive, as docker save writes it, on the node that answers")
	load.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/x-tar": {}}}
	handle(a, load, func(ctx context.Context, in *archiveInput) (List[wire.LoadedImage], error) {
		loaded, err := s.Images.Load(ctx, in.archive)
		return List[wire.LoadedImage]{Items: loaded}, err
	})
}
