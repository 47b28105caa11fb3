package databases

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// Restart begins to restart a plan's servers one at a time, in the order that their changed settings call for.
func (s *Servers) Restart(ctx context.Context, id, requestID string) (*wire.PlanOperation, error) {
	if err := identity.RequireOn(ctx, "operate plans", identity.Plan(id)); err != nil {
		return nil, err
	}
	earlier, err := s.operations.StartedBy(ctx, id, engine.Restart, requestID)
	if earlier != nil || err != nil {
		return earlier, err
	}
	g, err := s.ask(ctx, id)
	if err != nil {
		return nil, err
	}
	first, err := g.firstToRestart()
	if err != nil {
		return nil, err
	}
	return s.operations.Start(ctx, id, engine.Command{Kind: engine.Restart, Site: first}, requestID)
}

// firstToRestart refuses a restart after which a server would not start, or could not follow the primary.
// A standby needs at least the primary's limits at every moment. So it goes first when they rise,
// and last when they fall.
func (g *group) firstToRestart() (site string, _ error) {
	id, primary := g.plan.PlanRow.ID, g.primary()
	if primary == nil {
		return "", refuse("plan %s has no PostgreSQL primary that runs; `holdfast postgresql status` shows its servers", id)
	}
	var standbys []described
	for i, server := range g.servers {
		switch {
		case len(server.Mistakes) > 0:
			mistakes := strings.Join(server.Mistakes, "; ")
			return "", refuse("the server at site %s would not start again: %s", server.Site, mistakes)
		case !g.bound[i].restartable():
			return "", refuse("site %s has no recovery binding with the capability restart", server.Site)
		case server.Role == postgresql.Standby:
			standbys = append(standbys, server)
		}
	}
	if len(standbys) == 0 {
		return primary.Site, nil
	}
	rises, falls, err := limitChanges(primary, standbys)
	switch {
	case err != nil:
		return "", err
	case rises != "" && falls != "":
		return "", refuse("%s rises and %s falls, so neither the primary nor a standby can go first; "+
			"restart for one of them, and then for the other", rises, falls)
	case falls != "":
		return primary.Site, nil
	}
	return standbys[0].Site, nil
}

// limitChanges names a limit for which the standbys must go first, and one for which the primary must.
func limitChanges(primary *described, standbys []described) (rises, falls string, _ error) {
	for _, name := range postgresql.Limits {
		primaryNow, primaryThen := primary.limit(name)
		for _, standby := range standbys {
			now, then := standby.limit(name)
			switch {
			case then < primaryThen:
				return "", "", refuse("%s would be %d at site %s and %d on the primary, and a standby needs at least "+
					"the primary's; change it there too", name, then, standby.Site, primaryThen)
			case now < primaryThen:
				rises = name
			case then < primaryNow:
				falls = name
			}
		}
	}
	return rises, falls, nil
}

// limit returns one now, and after a restart.
func (d described) limit(name string) (now, then int64) {
	// PostgreSQL has accepted both as whole numbers.
	now, _ = strconv.ParseInt(d.Settings[name], 0, 64)
	then, _ = strconv.ParseInt(cmp.Or(d.Pending[name], d.Settings[name]), 0, 64)
	return now, then
}
