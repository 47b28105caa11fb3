package rollout

import (
	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

const kindName = "Rollout"

// mostListed is how many of the newest rollouts a list holds.
const mostListed = 100

func get(r store.Reader, id string) (*Rollout, error) {
	row, err := store.Get[Rollout](r, id)
	if err == nil && row == nil {
		return nil, catalog.NotFound(catalog.Ref{Kind: kindName, Name: id})
	}
	return row, err
}

func show(r *Rollout, hosts map[wire.RolloutStepState]int) *wire.Rollout {
	return &wire.Rollout{
		ID: r.ID, State: r.State, Message: r.Message, Batch: r.Batch,
		RolloutPace: wire.RolloutPace{Canary: r.Canary, BatchSize: r.BatchSize, TimeoutSeconds: r.TimeoutSeconds},
		StartedBy:   r.StartedBy, StartedAt: r.StartedAt, Changes: r.Changes, Hosts: hosts,
	}
}

func showCounted(r store.Reader, row *Rollout) (*wire.Rollout, error) {
	var counts []struct {
		State wire.RolloutStepState
		Count int
	}
	err := state.WithPrefix(r.DB().Table(state.StepsTable), row.ID+" ").
		Select("state, count(*) AS count").Group("state").Scan(&counts).Error
	hosts := map[wire.RolloutStepState]int{}
	for _, count := range counts {
		hosts[count.State] = count.Count
	}
	return show(row, hosts), err
}

// Read returns one rollout.
func Read(r store.Reader, id string) (*wire.Rollout, error) {
	row, err := get(r, id)
	if err != nil {
		return nil, err
	}
	return showCounted(r, row)
}

// List returns the newest rollouts, newest first. With an id it returns at most that one.
func List(r store.Reader, id string) ([]*wire.Rollout, error) {
	rows, err := store.Find[Rollout](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("? IN ('', id)", id).Order("started_at DESC").Limit(mostListed)
	})
	if err != nil {
		return nil, err
	}
	all := make([]*wire.Rollout, len(rows))
	for i, row := range rows {
		all[i], err = showCounted(r, row)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Steps returns up to limit of a rollout's hosts in their order, after the step with an ID. A negative limit is none.
func Steps(r store.Reader, id, after string, limit int) ([]*wire.RolloutStep, error) {
	if _, err := get(r, id); err != nil {
		return nil, err
	}
	steps, err := findSteps(r, id, func(db *gorm.DB) *gorm.DB { return db.Where("id > ?", after).Limit(limit) })
	return lists.Map(steps, func(s *Step) *wire.RolloutStep {
		return &wire.RolloutStep{
			ID: s.ID, Host: s.Host, Revision: s.Revision, Change: s.Change, Batch: s.Batch, State: s.State, Message: s.Message,
		}
	}), err
}
