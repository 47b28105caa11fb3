package driver

import (
	"context"
	"fmt"
	"time"
)

// Await looks until something that was asked for has come about, at first often.
// If the time runs out, that may yet happen.
func Await(ctx context.Context, what string, holds func() bool) error {
	began := time.Now()
	for !holds() {
		select {
		case <-time.After(min(2*time.Millisecond+time.Since(began)/10, 250*time.Millisecond)):
		case <-ctx.Done():
			return fmt.Errorf("%w: the time ran out before %s", ErrUnanswered, what)
		}
	}
	return nil
}

// Despite returns the answer with an error, if there is one, as its Obstacle.
func (a Answer) Despite(obstacle error) Answer {
	if obstacle != nil {
		a.Obstacle = obstacle.Error()
	}
	return a
}

// Either returns an answer with the first state if something is so, and else with the second.
func Either(is bool, yes, no State, detail string) Answer {
	if is {
		return Answer{State: yes, Detail: detail}
	}
	return Answer{State: no, Detail: detail}
}
