package auth

import (
	"context"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

const visitorsPerEntry = 200

// TrimVisitors returns the step of the retention that forgets the provider's people who have left no trace since a
// time: no audit record, as each sign-in makes, and no token that is still good. A disabled account stays, since it
// would come back enabled.
func TrimVisitors() func(tx *store.Tx, before time.Time) (more bool, err error) {
	// The search reads the whole trail, so it is not repeated for one time. That moves on once a day.
	var searched time.Time
	return func(tx *store.Tx, before time.Time) (bool, error) {
		if before.Equal(searched) {
			return false, nil
		}
		active := tx.DB().Table(audit.Table).Select("actor").Where("actor IS NOT NULL AND at >= ?", before.Unix())
		holders := tx.DB().Table(TokensTable).Select("account").Where("expires IS NULL OR expires > ?", tx.Now)
		gone, err := store.Find[User](tx, func(db *gorm.DB) *gorm.DB {
			return db.Where("kind = ? AND NOT disabled AND created < ?", identity.OIDC, before).
				Where("id NOT IN (?) AND name NOT IN (?)", holders, active).Limit(visitorsPerEntry)
		})
		if err == nil && len(gone) == 0 {
			searched = before
		}
		for _, user := range gone {
			tx.Delete(user)
			if hasTeams(tx) {
				tx.Delete(&membership{Row: store.Row{ID: user.ID}})
			}
			tx.Fail(revokeAll(tx, user, nil))
			audit.Write(identity.With(context.Background(), identity.System), tx, audit.Event{
				Action: "delete", Object: userRef(user.Name).String(),
				Detail: "It has not been used since " + before.Format(time.DateOnly) + ".",
			})
		}
		return len(gone) == visitorsPerEntry, err
	}
}
