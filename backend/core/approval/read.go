package approval

import (
	"context"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
)

// Get returns one request.
func (s *Service) Get(ctx context.Context, id string) (*Request, error) {
	if err := identity.Require(ctx, identity.Viewer, "read approvals"); err != nil {
		return nil, err
	}
	return s.get(s.store.Reader(ctx), id)
}

func (s *Service) get(r store.Reader, id string) (*Request, error) {
	request, err := store.Get[Request](r, id)
	if err != nil {
		return nil, err
	}
	if request == nil {
		return nil, fault.New(fault.NotFound, "there is no approval request %q", id)
	}
	return request, s.settle(r, request)
}

func (s *Service) settle(r store.Reader, requests ...*Request) error {
	rules, err := s.config.Rules(r)
	for _, request := range requests {
		rules.settle(request)
	}
	return err
}

// Filter selects requests. Its empty fields select all.
type Filter struct {
	States []State
	// Subject picks the requests whose subject is this, or begins with these words.
	Subject string
	// After is the id of the last request of the page before.
	After string
	Limit int
}

// List returns a page of requests, newest first, and how many there are on all pages.
func (s *Service) List(ctx context.Context, filter Filter) (page []*Request, total int64, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read approvals"); err != nil {
		return nil, 0, err
	}
	matching := func(db *gorm.DB) *gorm.DB {
		if filter.Subject != "" {
			db = db.Where("instr(subject || ' ', ?) = 1", filter.Subject+" ")
		}
		if len(filter.States) > 0 {
			return db.Where("state IN ?", filter.States)
		}
		return db
	}
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		if err := matching(r.DB().Table(Table)).Count(&total).Error; err != nil {
			return err
		}
		page, err = store.Find[Request](r, func(db *gorm.DB) *gorm.DB {
			if filter.After != "" {
				db = db.Where("(requested_at, id) < (SELECT requested_at, id FROM approvals WHERE id = ?)", filter.After)
			}
			if filter.Limit > 0 {
				db = db.Limit(filter.Limit)
			}
			return matching(db).Order("requested_at DESC, id DESC")
		})
		if err != nil {
			return err
		}
		return s.settle(r, page...)
	})
	return page, total, err
}
