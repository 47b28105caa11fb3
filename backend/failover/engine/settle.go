package engine

import (
	"slices"
	"time"

	"holdfast/backend/driver"
)

// This file accounts for actions that may still take effect. Few targets can refuse an old epoch,
// so a promotion that was asked for and never answered could land after its site was seen as a standby.

// overdue is how long after its deadline a call is taken to be over: time in transit, and a slow clock at the target.
func overdue(timeout time.Duration) time.Duration { return time.Second + timeout/10 }

func settlesAt(now Now, call *Call, result Result) time.Duration {
	switch {
	case result.Unanswered:
		return max(now.Elapsed, call.Deadline) + overdue(call.intent.Timeout)
	case result.Failure == "" && call.Action == driver.Fence:
		return now.Elapsed + call.verify // a BMC answers first, and cuts the power seconds later
	}
	return now.Elapsed
}

// settle strikes out the actions that are over.
func (s *step) settle() {
	s.Status.Unsettled = slices.DeleteFunc(s.Status.Unsettled, func(i Intent) bool {
		if acting := s.target(i.Binding).acting; i.Node != s.node || acting != nil && acting.intent == i {
			return false
		}
		if _, known := s.settles[i]; !known {
			// This node made the call before it restarted, or in an earlier term, and cannot tell how long ago.
			s.settles[i] = s.now.Elapsed + i.Timeout + overdue(i.Timeout)
		}
		if !s.reached(s.settles[i]) {
			return false
		}
		if i.Action.Activates() {
			s.forget(i.Site)
		}
		return true
	})
	if len(s.Status.Unsettled) == 0 {
		s.Status.Unsettled = nil
	}
}

// settled holds once none of the matching actions can still take effect.
func (s *step) settled(matches func(Intent) bool) verdict {
	return all(atOnce(where(s.Status.Unsettled, matches), func(i Intent) verdict {
		if i.Node != s.node {
			return failed("node %s asked for %s of %s, and has not said that the call is over", i.Node, i.Action, i.Binding)
		}
		return pending
	})...)
}

// quiet holds once nothing that was asked of the site can still make it active. Until then, no observation of it is proof.
func (s *step) quiet(site Site) verdict {
	return s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action.Activates() })
}
