package engine

import (
	"math"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Override is the loss of data that an operator accepts for one failover.
type Override struct {
	MaxLagSeconds float64 `json:"max_lag_seconds"`
	// UnknownLag accepts any loss.
	UnknownLag bool `json:"unknown_lag,omitempty"`
}

// Loss is the most that a new owner may lack of what the old one acknowledged.
type Loss struct {
	// Seconds is how long the old owner took writes that did not arrive.
	Seconds float64 `json:"seconds"`
	Unknown bool    `json:"unknown,omitempty"`
}

// noLoss returns nil for a site that has no readiness binding to tell.
func noLoss(site Site) *Loss {
	if !site.Has(driver.RoleReadiness) {
		return nil
	}
	return &Loss{}
}

// lagOf returns a site's lag behind an owner that could write until a moment, or NaN.
func (s *step) lagOf(site Site, seen *sighting, stopped time.Duration) float64 {
	switch {
	case seen.State == driver.Ready && slices.Contains(s.Status.Synchronous, site.Name):
		return 0
	case seen.State == driver.Unknown || seen.LagSeconds == nil || *seen.LagSeconds < 0:
		return math.NaN()
	case seen.LagUntilNow && seen.asked > stopped:
		// Nine tenths, in case this clock runs faster than the site's.
		return max(0, *seen.LagSeconds-(seen.asked-stopped).Seconds()*0.9)
	}
	return *seen.LagSeconds
}

// ready holds if the site lacks no more data than each of its readiness bindings accepts, or else an operator has. It raises loss, if given, to what it finds.
func (s *step) ready(site Site, stopped time.Duration, loss *Loss) verdict {
	var override *Override
	if op := s.Status.Operation; op.Site == site.Name {
		override = op.Override
	}
	return all(atOnce(site.With(driver.RoleReadiness), func(b Binding) verdict {
		seen := s.look(b)
		if seen == nil {
			return pending
		}
		lag, accepted := s.lagOf(site, seen, stopped), b.MaxLagSeconds
		if loss != nil && math.IsNaN(lag) {
			loss.Unknown = true
		} else if loss != nil {
			loss.Seconds = max(loss.Seconds, lag)
		}
		if override != nil {
			accepted = max(accepted, override.MaxLagSeconds)
		}
		switch {
		case override != nil && override.UnknownLag:
			return done
		case seen.State != driver.Ready && (override == nil || math.IsNaN(lag)):
			return failed("site %s is not ready: %s is %s", site.Name, b.ID, seen)
		case math.IsNaN(lag):
			return failed("site %s is not ready: %s does not know its lag", site.Name, b.ID)
		case lag > accepted:
			// Not the lag itself: it grows, and each new reason is a write.
			return failed("site %s is not ready: %s lags by more than the accepted %g s", site.Name, b.ID, accepted)
		}
		return done
	})...)
}

// recheck asks again whether the site has the data, now that the old owner can write no more.
func (s *step) recheck(site Site) verdict {
	stopped := s.othersStopped()
	if site.Name == s.Status.Operation.From {
		return s.testify(stopped, nil)
	}
	if !stopped.holds {
		s.forget(site.Name, driver.RoleReadiness)
		return stopped
	}
	loss := noLoss(site)
	return s.testify(s.ready(site, s.since(timer{what: "stopped", number: s.Status.Epoch}), loss), loss)
}
