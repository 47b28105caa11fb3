package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// A restart uses each site's recovery binding in turn, and waits until the site is back before it goes on.
// It begins at the operation's site. The owner is last, unless it is first.

// restartTime is how long a site may take to come back.
const restartTime = 5 * time.Minute

func (s *Status) admitsRestart(site Site) error {
	switch {
	case s.Owner == "" || s.OwnerFenced:
		return errors.New("no site is active; adopt one, or fail over")
	case site.Name != s.Owner && s.Site(site.Name).State != Standby:
		return fmt.Errorf("site %s is no standby; return it to standby first", site.Name)
	}
	return nil
}

// nextToRestart returns "" once all have been. It leaves out a site that is no standby.
func (s *step) nextToRestart() string {
	op := s.Status.Operation
	order := []string{op.Site}
	for _, site := range s.Status.Sites {
		if site.State == Standby {
			order = append(order, site.Site)
		}
	}
	left := where(append(order, s.Status.Owner), func(site string) bool { return !slices.Contains(op.Restarted, site) })
	if len(left) == 0 {
		return ""
	}
	return left[0]
}

func (s *step) restartAll(Site) verdict {
	op := s.Status.Operation
	for {
		if op.Restarting == "" {
			op.Restarting = s.nextToRestart()
		}
		if op.Restarting == "" {
			return s.streamAgain()
		}
		site := s.site(op.Restarting)
		v := s.restarted(site).as(ActionNotVerified, site, "site %s has not come back from its restart: %s")
		if !v.holds {
			return s.endIfFailed(v)
		}
		s.note("Site %s is back", site.Name)
		op.Restarted, op.Restarting = append(slices.Clip(op.Restarted), site.Name), ""
	}
}

// reconnectTime is how long the standbys get to find a restarted owner again. After that the plan shows which have not.
const reconnectTime = 15 * time.Second

// streamAgain waits for the standbys, so that a switchover can follow a restart at once.
func (s *step) streamAgain() verdict {
	since := s.since(timer{what: "reconnecting"})
	ready := true
	for _, known := range s.Status.Sites {
		if known.State != Standby {
			continue
		}
		for _, b := range s.site(known.Site).With(driver.RoleReadiness) {
			seen := s.lookEvery(b, s.eagerly(since))
			ready = ready && seen != nil && seen.asked >= since && seen.State == driver.Ready
		}
	}
	if ready || s.reached(since+reconnectTime) {
		return done
	}
	return pending
}

// restarted holds once the site is back in its role.
// A new leader cannot know whether it was restarted, and repeats that.
func (s *step) restarted(site Site) verdict {
	roles := site.With(driver.RoleSwitchover)
	// The gentlest is that of the controller which gives the site its role.
	recoveries := firstThose(site.With(driver.RoleRecovery), func(b Binding) bool {
		return len(roles) > 0 && b.Controller == roles[0].Controller
	})
	if len(recoveries) == 0 {
		return failed(ActionNotVerified, "it has no recovery binding")
	}
	b, t := recoveries[0], s.tracker(recoveries[0].ID)
	over := s.settled(askedThrough(b, driver.Recover))
	switch {
	case t.acting != nil:
		return pending
	case !over.holds: // what was observed until then is dropped when the call is struck out
		return over
	case !t.attempts(driver.Recover):
		if v := s.neighboursLetRecover(b); !v.holds {
			return v
		}
		s.note("Restarting site %s", site.Name)
		return s.act(b, driver.Recover, &attempt{})
	case t.attempt.refused:
		return failedAt(b, ActionNotVerified, "%s", t.attempt.complaint)
	}
	return s.isBack(site)
}

func (s *step) isBack(site Site) verdict {
	since := s.since(timer{what: "restarted", of: site.Name})
	shows := func(role driver.Role, state driver.State) verdict {
		return allOf(site.With(role), func(b Binding) verdict {
			s.lookEvery(b, s.eagerly(since))
			return s.sees(b, state)
		})
	}
	var v verdict
	if site.Name == s.Status.Owner {
		v = shows(driver.RoleSwitchover, driver.Active)
	} else {
		v = all(shows(driver.RoleSwitchover, driver.Standby), shows(driver.RoleReadiness, driver.Ready))
	}
	// An owner that has stopped must not wait here, where no recovery or failover looks after it.
	if v.failed() && !s.showsStopped(site) && !s.reached(since+restartTime) {
		return pending
	}
	return v
}
