package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// This file ends what someone asked for or approved, once they have lost the right to.

// requesterNow returns the requester with the rights that they still have. It fails with ErrChanged if they have been
// disabled, deleted or demoted.
func (s *Service) requesterNow(r store.Reader, request *Request) (identity.Identity, error) {
	then := request.Requester
	if then.Account == "" { // a node itself
		return then, nil
	}
	now, err := s.config.Current(r, then)
	switch {
	case err != nil:
		return now, err
	case now.Role == "":
		return now, fmt.Errorf("%s, who asked for it, has been disabled or removed, so %w", then.Name, ErrChanged)
	case !now.Role.Includes(then.Role) || !now.Operates(s.targetsOf(request)...):
		return now, fmt.Errorf("%s, who asked for it, has been demoted, so %w", then.Name, ErrChanged)
	}
	return now, nil
}

// dropLapsed forgets the approvals of those who could not give them now, and names those people.
func (s *Service) dropLapsed(r store.Reader, request *Request) (lapsed []string, _ error) {
	var standing []Decision
	for _, earlier := range request.Decisions {
		// The requester's own is requesterNow's to judge, which knows more of them.
		if earlier.Account != request.Requester.Account {
			now, err := s.config.Current(r, identity.Identity{Name: earlier.By, Account: earlier.Account, Role: identity.Admin})
			if err != nil {
				return nil, err
			}
			if !now.Operates(s.targetsOf(request)...) {
				lapsed = append(lapsed, earlier.By)
				continue
			}
		}
		standing = append(standing, earlier)
	}
	request.Decisions = standing
	return lapsed, nil
}

// Lapse is the leader's pass that does for all pending requests what the next approval of each would do: so the inbox
// is true, and nothing comes back to life when an account is enabled again.
func (s *Service) Lapse(ctx context.Context) (result reconcile.Result, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		result = reconcile.Done
		pending, err := store.Find[Request](tx.Peek(), func(db *gorm.DB) *gorm.DB {
			return db.Where("state = 'pending' AND (requested_by != ? OR expires_at IS NOT NULL)", identity.System.Name)
		})
		changed := 0
		for _, request := range pending {
			if changed == perEntry {
				result = reconcile.After(0)
				break
			}
			if s.lapse(ctx, tx, request) {
				changed++
			}
		}
		return err
	})
	return result, err
}

func (s *Service) lapse(ctx context.Context, tx *store.Tx, request *Request) (changed bool) {
	_, err := s.requesterNow(tx, request)
	if errors.Is(err, ErrChanged) {
		request.supersede(tx, err.Error())
		return true
	}
	lapsed, errLapsed := s.dropLapsed(tx, request)
	tx.Fail(errors.Join(err, errLapsed))
	if len(lapsed) == 0 {
		return false
	}
	if len(request.Decisions) == 0 && request.Requester.Account == "" {
		request.ExpiresAt = nil // it waits for its first approval again
	}
	tx.Put(request)
	detail := "The approval of " + strings.Join(lapsed, " and ") + " counts no more, as they have lost the role."
	audit.Write(ctx, tx, audit.Event{Action: "drop-approval", Object: request.object(), Detail: detail})
	return true
}
