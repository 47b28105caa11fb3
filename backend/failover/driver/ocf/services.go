package ocf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"holdfast/backend/failover/driver"
)

// services is what a node knows of its agents between calls.
type services struct {
	config Config
	// described holds a description for each agent's path.
	described sync.Map
	// turns holds a channel of one place for each service.
	turns sync.Map
}

// description is an agent's metadata, as of one version of its file.
type description struct {
	about    metadata
	modified time.Time
}

// prepare checks an agent's parameters, and settles whether its service is promotable.
func (all *services) prepare(ctx context.Context, a agent) (service, error) {
	about, err := all.describe(ctx, a)
	if err != nil {
		return service{}, err
	}
	if err := about.check(a.name, a.parameters); err != nil {
		return service{}, err
	}
	canPromote := about.can("promote") && about.can("demote")
	switch {
	case a.promotable == "true" && !canPromote:
		return service{}, fmt.Errorf("%s cannot promote and demote; remove promotable", a.name)
	case a.promotable == "" && canPromote && about.asksPacemaker:
		// Run as a single server, such a service would look like a standby while it serves.
		return service{}, fmt.Errorf("%s needs Pacemaker to promote; set promotable: false to start and stop it", a.name)
	case a.promotable == "":
		a.promotable = strconv.FormatBool(canPromote)
	}
	return service{agent: a, about: about, mark: filepath.Join(all.config.Folder, a.instance+".fenced")}, nil
}

func (all *services) describe(ctx context.Context, a agent) (metadata, error) {
	file, err := os.Stat(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return metadata{}, fmt.Errorf("%w the agent: this node has no %s", driver.ErrUnreachable, a.path())
	}
	if err != nil {
		return metadata{}, err
	}
	if known, has := all.described.Load(a.path()); has && known.(description).modified.Equal(file.ModTime()) {
		return known.(description).about, nil
	}
	about, err := a.metadata(ctx)
	if err == nil {
		all.described.Store(a.path(), description{about, file.ModTime()})
	}
	return about, err
}

// takeTurn keeps two calls to one service apart, as agents expect. A service that is starting would read as stopped.
func (all *services) takeTurn(ctx context.Context, a agent) (release func(), _ error) {
	stored, _ := all.turns.LoadOrStore(a.path()+" "+a.instance, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
