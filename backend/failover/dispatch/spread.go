package dispatch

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

// spread makes a call to a service that lives on the nodes themselves, at each node that answers.
// The other sites let go of the service before the owner's site takes it. A node that does not answer is
// skipped: it is fenced or cut off, and it is called as soon as it is seen to hold the service.
func (d *Dispatcher) spread(ctx context.Context, request callRequest) engine.Result {
	var others, owners []cluster.Voter
	for _, voter := range d.reachedCallers(ctx, request.Controller) {
		if voter.Site == request.Call.Site {
			owners = append(owners, voter)
		} else {
			others = append(others, voter)
		}
	}
	if len(owners) > 1 || len(owners) == 0 && request.Call.Action != driver.Observe {
		return engine.Result{Failure: fmt.Sprintf("controller %s needs one node at site %s that answers, and has %d",
			request.Controller.ID, request.Call.Site, len(owners))}
	}
	var sites []string
	for _, nodes := range [][]cluster.Voter{others, owners} {
		results := askEach(nodes, func(node string) engine.Result { return d.send(ctx, node, request) })
		for i, result := range results {
			if result.NodeIsAway && nodes[i].Site != request.Call.Site {
				continue // it has gone too lately to be missed
			}
			if result.Failure != "" || result.Withdrawn {
				return result
			}
			if result.Site != "" {
				sites = append(sites, result.Site)
			}
		}
	}
	slices.Sort(sites)
	return engine.Result{Answer: driver.Answer{State: driver.Pointed, Site: strings.Join(sites, " and ")}}
}

// askEach asks all the nodes at once, and returns their answers in order.
func askEach[Answer any](nodes []cluster.Voter, ask func(node string) Answer) []Answer {
	answers := make([]Answer, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { answers[i] = ask(node.Name) })
	}
	asking.Wait()
	return answers
}
