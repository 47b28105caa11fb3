package engine

import (
	"maps"
	"time"
)

// timer names something that has been so for a while. It starts when a step first asks for it, and is gone when one does not.
type timer struct {
	what, of string
	number   uint64
}

type lap struct {
	start time.Duration
	step  uint64
}

// since returns when a timer started.
func (s *step) since(t timer) time.Duration {
	if s.timers[t] == nil {
		s.timers[t] = &lap{start: s.now.Elapsed}
	}
	s.keep(t)
	return s.timers[t].start
}

// keep lets a timer run on, if it runs.
func (s *step) keep(t timer) {
	if running := s.timers[t]; running != nil {
		running.step = s.steps
	}
}

// lasted reports whether a timer has run for a time. If not, it asks for a step then.
func (s *step) lasted(t timer, length time.Duration) bool { return s.reached(s.since(t) + length) }

// reached reports whether a moment has come. If not, it asks for a step then.
func (s *step) reached(moment time.Duration) bool {
	left := moment - s.now.Elapsed
	if left > 0 {
		s.Wait = min(s.Wait, left)
	}
	return left <= 0
}

func (s *step) dropIdleTimers() {
	maps.DeleteFunc(s.timers, func(_ timer, running *lap) bool { return running.step != s.steps })
	s.steps++
}
