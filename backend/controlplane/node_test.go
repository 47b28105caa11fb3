package controlplane

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

var pot = catalog.Ref{Kind: spec.Kind, Namespace: "default", Name: "pot", Node: "node-1"}

// testNode is a real node with no Docker engine. The lab tests have one.
type testNode struct {
	*Service
	t       *testing.T
	ctx     context.Context
	catalog *catalog.Catalog
	socket  string
}

func startNode(t *testing.T) *testNode {
	t.Helper()
	base := clustertest.Start(t)
	sockets, err := os.MkdirTemp("", "docker") // t.TempDir can be too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(sockets)) })
	n := &testNode{
		t:       t,
		catalog: catalog.New(base.Store, approval.NewService(approval.Config{Store: base.Store})),
		socket:  filepath.Join(sockets, "absent.sock"),
	}
	n.ctx = identity.With(t.Context(), identity.Identity{Name: "tester", Role: identity.Operator})

	logger := slog.New(slog.DiscardHandler)
	queue := reconcile.NewQueue(logger)
	client, err := docker.New("unix://" + n.socket)
	require.NoError(t, err)
	n.Service, err = New(Config{
		DataDir: base.Dir, Store: base.Store, Cluster: base.Cluster, Engine: client, Catalog: n.catalog, Logger: logger,
		ReadSecret: func(_ context.Context, reference string) (secret.Value, error) {
			if reference != "local:known" {
				return secret.Value{}, errors.New("there is no such secret")
			}
			return secret.New("hidden"), nil
		},
		Gate:  func(context.Context) (string, error) { return "", nil },
		Agent: func(context.Context) (keeper.AgentState, error) { return keeper.AgentState{}, nil },
	}, queue)
	require.NoError(t, err)
	n.catalog.Register(n.Kinds())

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		queue.Run(t.Context())
		n.Close()
	}()
	t.Cleanup(func() { <-stopped })
	return n
}

func (n *testNode) try(text string, options catalog.Options) (*catalog.Result, error) {
	return n.catalog.Apply(n.ctx, []manifest.File{{Name: "test.yaml", Content: []byte(text)}}, options)
}

func (n *testNode) apply(text string) catalog.Change {
	n.t.Helper()
	result, err := n.try(text, catalog.Options{})
	require.NoError(n.t, err)
	return result.Changes[0]
}

// get returns the ControlPlane after a pass of the reconciler.
func (n *testNode) get() *wire.ControlPlane {
	n.t.Helper()
	n.nodes.keeper.LookAgain(n.ctx)
	plane, err := n.Get(n.ctx, "")
	require.NoError(n.t, err)
	return plane
}

func (n *testNode) hasNone() bool {
	_, err := n.Get(n.ctx, "")
	return fault.Is(err, fault.NotFound)
}

const minimal = `apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata:
  name: pot
spec:
  controller:
    image: controller:1
    publicUrl: https://api.example.com
  auth:
    mode: embedded
    bootstrap:
      username: admin
      password: hidden-Password-1
`

func everyField(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile("testdata/every-field.yaml")
	require.NoError(t, err)
	// A PEM file may begin with anything, so each keeps its marker.
	certificate := harness.NewCertificate(t, t.TempDir(), "hidden")
	file := "hidden00" + inBase64("\n"+certificate.Cert+certificate.Key)
	return regexp.MustCompile(`hidden(Issuer|-authority|Cert00|Key000|Chain0)`).ReplaceAllString(string(content), file)
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
