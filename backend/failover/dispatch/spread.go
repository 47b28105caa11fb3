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
	unservable := d.sitesWithoutANode(ctx, request)
	for _, nodes := range [][]cluster.Voter{others, owners} {
		results := askEach(nodes, func(node string) engine.Result { return d.send(ctx, node, request) })
		for i, result := range results {
			if result.NodeIsAway && (nodes[i].Site != request.Call.Site || request.Call.Action == driver.Observe) {
				continue // it has gone too lately to be missed
			}
			if result.Failure != "" || result.Withdrawn {
				return result
			}
			if result.Obstacle != "" {
				unservable[nodes[i].Site] = result.Obstacle
			}
			if result.Site != "" {
				sites = append(sites, result.Site)
			}
		}
	}
	slices.Sort(sites)
	answer := driver.Answer{State: driver.Pointed, Site: strings.Join(sites, " and "), Unservable: unservable}
	return engine.Result{Answer: answer}
}

// sitesWithoutANode returns a reason for each site that has no node to take the service.
// A node that does not answer counts, as its site may be a cold standby.
func (d *Dispatcher) sitesWithoutANode(ctx context.Context, request callRequest) map[string]string {
	counts, reasons := map[string]int{}, map[string]string{}
	for _, voter := range d.callers(ctx, request.Controller) {
		counts[voter.Site]++
	}
	for _, site := range request.Call.Sites {
		if counts[site] == 0 {
			reasons[site] = fmt.Sprintf("controller %s has no node there; add one to its nodes", request.Controller.ID)
		}
	}
	return reasons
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
