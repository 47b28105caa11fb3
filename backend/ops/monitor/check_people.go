package monitor

import (
	"context"
	"strings"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/policy"
)

func (m *Monitor) checkPeople(ctx context.Context, f *findings) error {
	r := m.Store.Reader(ctx)
	unfollowed, err := auth.Unfollowed(r, time.Now())
	if err != nil {
		return err
	}
	if len(unfollowed) > 0 {
		f.add(Warned, "Let the client have refresh tokens, and have them sign in again. Disable whoever has left.",
			"The identity provider cannot be asked about %s, so their tokens would outlast their removal.",
			strings.Join(unfollowed, ", "))
	}
	lacksPeople, err := policy.LacksPeople(r)
	if lacksPeople {
		f.add(Warned, "Add another operator, or have one sign in at the identity provider.",
			"The policy takes two people, and fewer than two would count.")
	}
	if len(*f) == 0 && err == nil {
		f.pass("Enough people can approve, and no token would outlast its owner's access.")
	}
	return err
}
