package fog

import (
	"context"
	"encoding/base64"
	"reflect"

	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// recordName names the agent's record among the node's local ones.
const recordName = "fog"

// record is all that the node stores as an agent.
type record struct {
	Settings wire.FogSettings `json:"settings"`
	// Link is nil unless the node is provisioned. Deprovisioning forgets all of it at once.
	Link *link `json:"link,omitempty"`
}

// link is the node's standing with the Controller that provisioned it.
type link struct {
	Identity iofog.Identity `json:"identity"`
	// Others are the microservices that the Controller lists for this fog, and the node does not run.
	Others []iofog.Microservice `json:"others,omitempty"`

	// Own is the Controller's row for its own container, as last sent or seen. It is zero until it is registered.
	Own ownRow `json:"own,omitzero"`
	// RegisteredAs changes with the manifest and with what runs; the container is registered again when it would.
	RegisteredAs string `json:"registeredAs,omitempty"`
	// Echo is set from just before a registration until the next list, whose rebuild is the registration's own doing.
	Echo bool `json:"echo,omitempty"`
	// SkippedRebuild is set once the first rebuild after registering has been passed over, as Edgelet does.
	SkippedRebuild bool `json:"skippedRebuild,omitempty"`
	// DeleteAsked is set while the Controller asks for its own container's removal, which is never done.
	DeleteAsked bool `json:"deleteAsked,omitempty"`
	// Order is what the Controller has asked, and the manifest does not have yet.
	Order controlplane.Order `json:"order,omitzero"`
}

type ownRow struct {
	UUID     string `json:"uuid"`
	Image    string `json:"image"`
	Registry int    `json:"registry"`
	// RestoredAt is the workload's at the registration. A database from a backup has an older row, which is no order.
	RestoredAt int64 `json:"restoredAt,omitempty"`
}

func load(ctx context.Context, st *store.Store) (record, error) {
	r := record{Settings: defaultSettings}
	err := st.LoadLocal(ctx, recordName, &r)
	return r, err
}

// StateIn returns the function that tells the ControlPlane what the node's life as an agent means for it.
func StateIn(st *store.Store) func(context.Context) (keeper.AgentState, error) {
	return func(ctx context.Context) (keeper.AgentState, error) {
		r, err := load(ctx, st)
		return keeper.AgentState{Provisioned: r.Link != nil, Watchdog: r.Settings.WatchdogEnabled}, err
	}
}

// change edits the record, and saves it if it then differs. It finishes even if
// ctx ends, since what it stores is often something that the Controller says only once.
func (s *Service) change(ctx context.Context, edit func(*record)) (record, error) {
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	before, err := load(ctx, s.store)
	if err != nil {
		return before, err
	}
	after := before
	if before.Link != nil {
		after.Link = new(*before.Link)
	}
	edit(&after)
	if reflect.DeepEqual(before, after) {
		return after, nil
	}
	defer s.events.Publish(Event{})
	return after, s.store.SaveLocal(ctx, recordName, &after)
}

// announce wakes the ControlPlane and the tasks, after a user's change to the record.
func (s *Service) announce() { s.store.Notify(store.Change{Table: deployment.Table, ID: s.node}) }

// clientFor returns a client for an API's URL. The workload may be nil.
func clientFor(s wire.FogSettings, url string, w *controlplane.Workload) *iofog.Client {
	var trust iofog.Trust
	if authorities, err := base64.StdEncoding.DecodeString(s.ControllerCert); err == nil {
		trust.Authorities = authorities
	}
	if w != nil {
		trust.Own = w.Certificate
	}
	return iofog.New(url, trust)
}
