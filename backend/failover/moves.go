package failover

import (
	"fmt"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

// Move is an operation that could be asked for.
type Move struct {
	Kind engine.Kind
	Site string
	// Effect says what it would stop and start.
	Effect string
	// Refusal says why it would be refused now, if it would.
	Refusal string
}

// Moves lists every operation.
// The engine itself says which it would refuse, so a button and a command cannot disagree.
func (p *Plan) Moves() (moves []Move) {
	add := func(command engine.Command) {
		move := Move{Kind: command.Kind, Site: command.Site, Effect: p.effectOf(command)}
		if _, err := engine.Start(p.resolved, p.status, command); err != nil {
			move.Refusal = state.Capitalized(err.Error()) + "."
		}
		moves = append(moves, move)
	}
	kinds := []engine.Kind{engine.Adopt, engine.Switchover, engine.Failover, engine.Return, engine.Fence}
	if p.HasPostgreSQL { // other controllers may never have heard of that action
		kinds = append(kinds, engine.Rebuild)
	}
	for _, kind := range kinds {
		for _, site := range p.resolved.Sites {
			add(engine.Command{Kind: kind, Site: site.Name})
		}
	}
	add(engine.Command{Kind: engine.Abort})
	return moves
}

func (p *Plan) effectOf(command engine.Command) string {
	promotes := fmt.Sprintf("promotes site %s and points the services at it", command.Site)
	others := "any other site that is not a verified standby"
	if p.resolved.Fencing.UnfenceOnPromote {
		others = "every other site"
	}
	switch command.Kind {
	case engine.Adopt:
		return fmt.Sprintf("Fences nothing. Once every other site is verified fenced or standby, it %s.", promotes)
	case engine.Fence:
		return fmt.Sprintf("Stops site %s with %s.", command.Site, p.fencesOf(command.Site))
	case engine.Switchover:
		return fmt.Sprintf("Fences nothing, and loses nothing. "+
			"It demotes site %s, waits for site %s to catch up, and %s.",
			p.Owner, command.Site, promotes)
	case engine.Return:
		return fmt.Sprintf("Lifts the fences of site %s, and makes it a standby of site %s.", command.Site, p.Owner)
	case engine.Rebuild:
		return fmt.Sprintf("Stops the server at site %s, sets its data aside, "+
			"and makes it a standby from a new copy of site %s.", command.Site, p.Owner)
	case engine.Abort:
		if op := p.status.Operation; op != nil && op.Kind.LeavesOwner() {
			return "Gives " + op.String() + " up, and leaves the site as it is."
		}
		return "Gives the move up, lifts the fences that it put on the owner, and makes the owner active again."
	}
	if p.Owner == "" || p.Owner == command.Site {
		return fmt.Sprintf("Fences %s. Once that is verified, it %s.", others, promotes)
	}
	if len(p.Sites) == 2 {
		return fmt.Sprintf("Stops site %s with %s. Once that is verified, it %s.",
			p.Owner, p.fencesOf(p.Owner), promotes)
	}
	return fmt.Sprintf("Stops site %s with %s, and fences %s. Once that is verified, it %s.",
		p.Owner, p.fencesOf(p.Owner), others, promotes)
}

func (p *Plan) fencesOf(name string) string {
	site, _ := p.resolved.Site(name)
	var ids []string
	for _, fence := range site.With(driver.RoleFence) {
		ids = append(ids, fence.ID)
	}
	return strings.Join(ids, ", ")
}
