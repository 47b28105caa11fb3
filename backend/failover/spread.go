package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// spread makes a call to a service that lives on the nodes themselves, at each that answers. The other sites let go before the owner's takes it.
// One that does not answer is passed over: it is fenced or cut off, and is told as soon as it is seen to hold the service.
func (s *Service) spread(ctx context.Context, asked errand) engine.Result {
	var others, owners []cluster.Voter
	for _, voter := range s.cluster.Voters(ctx) {
		switch {
		case !voter.Reached || !asked.Controller.callableBy(voter.Name, voter.Site):
		case voter.Site == asked.Call.Site:
			owners = append(owners, voter)
		default:
			others = append(others, voter)
		}
	}
	if len(owners) > 1 || len(owners) == 0 && asked.Call.Action != driver.Observe {
		return engine.Result{Failure: fmt.Sprintf("controller %s needs one node at site %s that answers, and has %d", asked.Controller.ID, asked.Call.Site, len(owners))}
	}
	var sites []string
	for _, nodes := range [][]cluster.Voter{others, owners} {
		results := make([]engine.Result, len(nodes))
		var asking sync.WaitGroup
		for i, node := range nodes {
			asking.Go(func() { results[i] = s.sendErrand(ctx, node.Name, asked) })
		}
		asking.Wait()
		for _, result := range results {
			if result.Failure != "" || result.Withdrawn {
				return result
			} else if result.Site != "" {
				sites = append(sites, result.Site)
			}
		}
	}
	slices.Sort(sites)
	return engine.Result{Answer: driver.Answer{State: driver.Pointed, Site: strings.Join(sites, " and ")}}
}
