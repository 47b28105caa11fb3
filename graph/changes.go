package graph

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/access/policy"
	"holdfast/backend/access/team"
	"holdfast/backend/access/webhook"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/state"
	hoststate "holdfast/backend/ipam/state"
	"holdfast/graph/generated/model"
)

// topics says which topic a change to each table belongs to.
var topics = map[string]model.Topic{
	approval.Table:     model.TopicApprovals,
	audit.Table:        model.TopicAudit,
	cluster.NodesTable: model.TopicNodes,

	auth.UsersTable:        model.TopicAccess,
	auth.TokensTable:       model.TopicAccess,
	credential.Table:       model.TopicAccess,
	auth.MembershipsTable:  model.TopicAccess,
	team.Table:             model.TopicAccess,
	policy.Table:           model.TopicAccess,
	webhook.Table:          model.TopicAccess,
	webhook.CursorsTable:   model.TopicAccess,
	deployment.Table:       model.TopicControlPlanes,
	images.RegistriesTable: model.TopicControlPlanes,
	images.JobsTable:       model.TopicControlPlanes,

	hoststate.HostsTable:     model.TopicHosts,
	hoststate.StatesTable:    model.TopicHosts,
	hoststate.SubnetsTable:   model.TopicHosts,
	hoststate.PoolsTable:     model.TopicHosts,
	hoststate.TemplatesTable: model.TopicHosts,
	hoststate.IPaddrsTable:   model.TopicHosts,
	hoststate.RolloutsTable:  model.TopicHosts,
	hoststate.StepsTable:     model.TopicHosts,

	state.ControllersTable: model.TopicPlans,
	state.FailuresTable:    model.TopicPlans,
	state.PlansTable:       model.TopicPlans,
	state.StatusesTable:    model.TopicPlans,
	state.OperationsTable:  model.TopicPlans,
	state.DrillsTable:      model.TopicPlans,
	state.FilesTable:       model.TopicPlans,
}

// messageInterval is the least time between two messages, so that a busy node does not flood its consoles.
const messageInterval = 150 * time.Millisecond

func (s subscription) Changes(ctx context.Context) (<-chan []model.Topic, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow changes"); err != nil {
		return nil, err
	}
	ctx, cancel := s.services.Auth.WhileValid(ctx)
	changed := &topicSet{topics: map[model.Topic]bool{}, any: make(chan struct{}, 1)}
	stop := s.watch(changed)
	changed.add(model.AllTopic...)

	messages := make(chan []model.Topic)
	go func() {
		defer close(messages)
		defer stop()
		defer cancel()
		for {
			select {
			case <-changed.any:
			case <-s.services.Closing:
				return
			case <-ctx.Done():
				return
			}
			select {
			case messages <- changed.take():
				time.Sleep(messageInterval)
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages, nil
}

// watch adds a topic to the set for each change to a row and each event, until stop is called.
func (s subscription) watch(changed *topicSet) (stop func()) {
	tables := slices.Collect(maps.Keys(topics))
	stops := []func(){
		s.services.Store.Watch(func(change store.Change) { changed.add(topics[change.Table]) }, tables...),
		s.services.Cluster.Watch(func(cluster.Event) { changed.add(model.TopicNodes) }),
		s.services.ControlPlane.WatchPulls(func(keeper.PullProgress) { changed.add(model.TopicControlPlanes) }),
		s.services.Fog.Watch(func(fog.Event) { changed.add(model.TopicControlPlanes) }),
	}
	return func() {
		for _, stopOne := range stops {
			stopOne()
		}
	}
}

// topicSet gathers topics without ever blocking the store.
type topicSet struct {
	mu     sync.Mutex
	topics map[model.Topic]bool
	any    chan struct{} // holds a token from the first add until the next take
}

func (t *topicSet) add(topics ...model.Topic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.topics) == 0 {
		t.any <- struct{}{}
	}
	for _, topic := range topics {
		t.topics[topic] = true
	}
}

// take must follow a receive from any.
func (t *topicSet) take() []model.Topic {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer clear(t.topics)
	return slices.Sorted(maps.Keys(t.topics))
}
