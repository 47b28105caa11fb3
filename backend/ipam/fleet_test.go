package ipam

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/access/policy"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// fleet is the service on a real node, and an operator.
type fleet struct {
	*Service
	t         *testing.T
	ctx       context.Context
	dir       string
	store     *store.Store
	approvals *approval.Service
	catalog   *catalog.Catalog
	stop      func()
	// secrets holds the values of stored secrets, by reference.
	secrets *sync.Map
	// takesTwo stands for a policy under which a change takes two people.
	takesTwo *atomic.Bool
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{
		t:        t,
		secrets:  &sync.Map{},
		takesTwo: &atomic.Bool{},
		dir:      t.TempDir(),
		ctx:      identity.With(t.Context(), identity.Identity{Name: "on-call", Role: identity.Operator}),
	}
	f.start()
	return f
}

func (f *fleet) start() {
	node := clustertest.StartIn(f.t, f.dir)
	queue := reconcile.NewQueue(slog.New(slog.DiscardHandler))
	rules := func(r store.Reader) (approval.Rules, error) {
		rules, err := policy.Rules(r)
		if f.takesTwo.Load() {
			rules.Counts[review.ApprovalKind] = 2
		}
		return rules, err
	}
	approvals := approval.NewService(approval.Config{
		Store: node.Store, Rules: rules,
		Current: func(_ store.Reader, then identity.Identity) (identity.Identity, error) { return then, nil },
	})
	f.catalog = catalog.New(node.Store, approvals)
	f.Service = NewService(Config{
		Store: node.Store, Approvals: approvals, Catalog: f.catalog, Queue: queue, IsLeader: node.Cluster.IsLeader,
		Version: "test",
		ReadSecret: func(_ context.Context, ref string) (secret.Value, error) {
			if value, set := f.secrets.Load(ref); set {
				return secret.New(value.(string)), nil
			}
			return secret.Value{}, fmt.Errorf("%s is not set", ref)
		},
		Limiter:     admission.NewLimiter(),
		ActiveRoles: func(context.Context) (review.ActiveRoles, error) { return review.ActiveRoles{}, nil },
	})
	f.store = node.Store
	f.approvals = approvals
	f.catalog.Register(f.Kinds())
	ctx, cancel := context.WithCancel(identity.With(f.t.Context(), identity.System))
	var running sync.WaitGroup
	running.Go(func() { queue.Run(ctx) })
	f.stop = func() {
		cancel()
		running.Wait()
		node.Stop()
	}
	f.t.Cleanup(f.stop)
}

func (f *fleet) await(what string, holds func() bool) {
	f.t.Helper()
	require.Eventually(f.t, holds, time.Minute, 2*time.Millisecond, what)
}

// settle waits for every render, and until the caches have heard of the last. Its rows can be read before that.
func (f *fleet) settle() {
	f.await("no job is left", func() bool {
		jobs, err := store.Select[state.Job](f.store.Reader(f.ctx), nil)
		return err == nil && len(jobs) == 0
	})
	var last uint64
	require.NoError(f.t, f.store.Reader(f.ctx).DB().Raw("SELECT applied FROM position").Scan(&last).Error)
	require.NoError(f.t, f.store.AwaitApplied(f.ctx, last))
}

func (f *fleet) try(options catalog.Options, documents ...string) (*catalog.Result, error) {
	return f.catalog.Apply(f.ctx,
		[]manifest.File{{Name: "test.yaml", Content: []byte(strings.Join(documents, "\n---\n"))}}, options)
}

func (f *fleet) apply(documents ...string) *catalog.Result {
	f.t.Helper()
	result, err := f.try(catalog.Options{}, documents...)
	require.NoError(f.t, err)
	f.settle()
	return result
}

func (f *fleet) refusal(documents ...string) string {
	f.t.Helper()
	_, err := f.try(catalog.Options{}, documents...)
	require.Error(f.t, err)
	return err.Error()
}

func (f *fleet) remove(kind, id string) error {
	_, err := f.catalog.Delete(f.ctx, spec.Ref(kind, qualified(id)), "")
	f.settle()
	return err
}

func qualified(id string) string {
	if strings.Contains(id, "/") {
		return id
	}
	return spec.ID("", id)
}

func (f *fleet) host(id string) *wire.Host {
	f.t.Helper()
	ref := spec.Ref(spec.KindHost, qualified(id))
	h, err := f.Hosts.Get(f.ctx, ref.Namespace, ref.Name)
	require.NoError(f.t, err)
	return h
}

// addresses gives those of the host's effective file, with spaces between.
func (f *fleet) addresses(id string) string {
	f.t.Helper()
	h := f.host(id)
	require.NotNil(f.t, h.Effective, h.Message)
	return strings.Join(lists.Map(h.Addresses, func(a wire.HostAddress) string { return a.Address }), " ")
}

func (f *fleet) get(kind, id string) string {
	f.t.Helper()
	items, err := f.catalog.List(f.ctx, catalog.Query{Ref: spec.Ref(kind, qualified(id))})
	require.NoError(f.t, err)
	text, err := manifest.YAML(items[0].Object)
	require.NoError(f.t, err)
	return text
}

func (f *fleet) approveAll(pace wire.RolloutPace) *wire.FleetDecision {
	f.t.Helper()
	review, err := f.Reviews.Waiting(f.ctx, "", "")
	require.NoError(f.t, err)
	decided, err := f.Reviews.ApproveAll(f.ctx, wire.HostSelection{Hash: review.Hash}, approval.Consent{AcceptRisk: true},
		pace)
	require.NoError(f.t, err)
	return decided
}

// document writes one of any kind. After the id may come labels, behind a space.
func document(kind, id, body string) string {
	id, labels, _ := strings.Cut(id, " ")
	ref := spec.Ref(kind, qualified(id))
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {%s}}",
		spec.APIVersion, kind, ref.Namespace, ref.Name, labels, body)
}

// hostDocument has the NICs eno1, which is primary, and eno2. Their MACs come from a number.
func hostDocument(id string, number int, more string) string {
	mac := fmt.Sprintf("02:00:00:%02x:%02x:0", number>>8, number&255)
	return document(spec.KindHost, id,
		fmt.Sprintf(`nicMACmap: [{name: eno2, mac: "%s2"}, {name: eno1, mac: "%[1]s1", primary: true}], %s`, mac, more))
}

// templateDocument puts the addresses of some ip calls on the first NIC.
func templateDocument(id, more string, mtu int, calls ...string) string {
	text := fmt.Sprintf("version: 2\nethernets:\n  {{nic 0}}:\n    mtu: %d\n    addresses:\n", mtu)
	for _, call := range calls {
		text += fmt.Sprintf("      - {{ip %q}}\n", call)
	}
	return document(spec.KindTemplate, id, fmt.Sprintf("npTemplate: %q, %s", text, more))
}

const byDefault = `plain ipam/DefaultForNamespace: "1"`

var lcm = document(spec.KindSubnet, `lcm ipam/SVC-k8s-lcm: "1"`, "cidr: 10.0.0.0/22, gateway: 10.0.0.1")

// startRack has the hosts h0, h1 and so on, each with one address of lcm.
func startRack(t *testing.T, hosts int) *fleet {
	f := startFleet(t)
	documents := []string{lcm, templateDocument(byDefault, "", 1500, "0:lcm")}
	for i := range hosts {
		documents = append(documents, hostDocument(fmt.Sprintf("h%d", i), i, ""))
	}
	f.apply(documents...)
	return f
}
