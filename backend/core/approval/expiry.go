package approval

import (
	"context"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// perEntry keeps an entry of housekeeping small.
const perEntry = 200

func (r *Request) overdue(now time.Time) bool {
	return r.State == Pending && r.ExpiresAt != nil && !now.Before(*r.ExpiresAt)
}

func (r *Request) expire(ctx context.Context, tx *store.Tx) {
	r.close(tx, Expired)
	audit.Write(identity.With(ctx, identity.System), tx, audit.Event{
		Action: "expire",
		Object: r.object(),
		Detail: r.Summary,
	})
}

// Expire is the leader's pass that closes the requests whose time has run out.
func (s *Service) Expire(ctx context.Context) (result reconcile.Result, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		result = reconcile.Done
		soonest, err := store.Find[Request](tx.Peek(), func(db *gorm.DB) *gorm.DB {
			return db.Where("state = 'pending' AND expires_at IS NOT NULL").Order("expires_at").Limit(perEntry)
		})
		for _, request := range soonest {
			if !request.overdue(tx.Now) {
				result = reconcile.After(request.ExpiresAt.Sub(tx.Now))
				break
			}
			request.expire(ctx, tx)
		}
		return err
	})
	return result, err
}

// Trim removes requests that were closed before a time, and reports whether there may be more.
func Trim(tx *store.Tx, before time.Time) (more bool, err error) {
	old, err := store.Find[Request](tx, func(db *gorm.DB) *gorm.DB {
		return db.Where("closed_at < ?", before).Limit(perEntry)
	})
	for _, request := range old {
		tx.Delete(request)
	}
	return len(old) == perEntry, err
}
