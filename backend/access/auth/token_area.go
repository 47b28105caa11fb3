package auth

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/access/team"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// tokenArea makes a token with the role viewer an operator's within an area, as far as its account is one there.
// The empty area stands for whatever the account's RoleBindings grant. Without this row, such a token only reads.
// A token with a scope has the area of the narrowed token that made it, if one did.
type tokenArea struct {
	store.Row
	Area identity.Area `gorm:"serializer:json"`
}

func (tokenArea) TableName() string { return "token_areas" }

func hasTeams(r store.Reader) bool { return store.FormatOf(r) >= team.Format }

// limit takes from an account's identity what a token does not have.
func (s *Service) limit(ctx context.Context, who identity.Identity, token *Token) (_ identity.Identity, err error) {
	if token.Role != identity.Viewer {
		if who.Role.Includes(token.Role) {
			who.Role = token.Role
		}
		return who, nil
	}
	var raised *tokenArea
	if s.store.Format() >= team.Format {
		raised, err = s.areas.Get(ctx, token.ID)
	}
	switch {
	case raised == nil, raised.Area.IsEmpty() && who.Role.Includes(identity.Operator): // no binding raises an operator
		proofOf(who).ReadOnly = true
		return who.NarrowedTo(identity.Area{}), err
	case raised.Area.IsEmpty():
		return who.NarrowedTo(who.Granted()), nil
	}
	proofOf(who).Area = raised.Area
	return who.NarrowedTo(raised.Area), nil
}

// narrow gives a new token its area. The token has the role by now that both its owner and the caller have.
func (t *Token) narrow(ctx context.Context, tx *store.Tx, owner *User, wanted NewToken) error {
	who := identity.From(ctx)
	area, role := wanted.Area(), identity.Role("")
	if wanted.Role != "" {
		role, _ = identity.ParseRole(wanted.Role) // grant has checked it
	}
	switch {
	case !area.IsEmpty():
		if err := checkArea(ctx, tx, owner, area, role); err != nil {
			return err
		}
	case t.Role != identity.Viewer || role == identity.Viewer || proofOf(who).ReadOnly || !hasTeams(tx):
		return nil
	default:
		area = proofOf(who).Area
	}
	t.Role, t.Area = identity.Viewer, area
	tx.Put(&tokenArea{Row: store.Row{ID: t.ID}, Area: area})
	return nil
}

// mostTargets bounds a token's area.
const mostTargets = 1000

func checkArea(ctx context.Context, tx *store.Tx, owner *User, area identity.Area, role identity.Role) error {
	isBadNamespace := func(name string) bool { return !manifest.IsDNSLabel(name) }
	isBadPlan := func(id string) bool { return !manifest.IsName(id) }
	switch {
	case role != "" && role != identity.Operator:
		return fault.New(fault.InvalidArgument, "a token that is narrowed has the role operator there; leave the role out")
	case slices.ContainsFunc(area.Namespaces, isBadNamespace) || slices.ContainsFunc(area.Plans, isBadPlan):
		return fault.New(fault.InvalidArgument,
			"a namespace must be %s, and a plan is named by its id", manifest.DNSLabelRule)
	case len(area.Targets()) > mostTargets:
		return fault.New(fault.InvalidArgument, "a token can be narrowed to %d namespaces and plans at most", mostTargets)
	case !hasTeams(tx):
		return fault.New(fault.Refused, "this needs every node to run the new version; finish the upgrade first")
	}
	if err := identity.RequireOn(ctx, "make a token for it", area.Targets()...); err != nil {
		return err
	}
	if owner.ID == identity.From(ctx).Account {
		return nil
	}
	bindings, err := team.Read(tx)
	if err == nil && !bindings.Raise(owner.identity(), nil).Operates(area.Targets()...) {
		return fault.New(fault.Forbidden, "%s is not an operator on all of %s; give it a RoleBinding first", owner.Name, area)
	}
	return err
}

// fillAreas sets the Area of tokens that were read.
func fillAreas(r store.Reader, tokens ...*Token) error {
	if !hasTeams(r) {
		return nil
	}
	for _, token := range tokens {
		if token.Role != identity.Viewer {
			continue
		}
		raised, err := store.Get[tokenArea](r, token.ID)
		if err != nil {
			return err
		}
		if raised != nil {
			token.Area = raised.Area
		}
	}
	return nil
}

// NarrowedNamespaces returns the namespaces of each live token that is narrowed to some.
func NarrowedNamespaces(r store.Reader, now time.Time) (all [][]string, _ error) {
	if !hasTeams(r) {
		return nil, nil
	}
	areas, err := store.Find[tokenArea](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("json_extract(area, '$.namespaces') IS NOT NULL AND id IN (?)",
			r.DB().Table(TokensTable).Select("id").Where("role = ?", identity.Viewer))
	})
	for _, narrowed := range areas {
		token, err := store.Get[Token](r, narrowed.ID)
		if err != nil {
			return nil, err
		}
		if token != nil && token.isLive(now) {
			all = append(all, narrowed.Area.Namespaces)
		}
	}
	return all, err
}

// mayRevoke keeps a narrowed or read-only token from ending one of its account's that may do more.
func (s *Service) mayRevoke(ctx context.Context, r store.Reader, token *Token) error {
	who := identity.From(ctx)
	if p := proofOf(who); !p.ReadOnly && p.Area.IsEmpty() {
		return nil
	}
	targets, err := s.targetsOf(ctx, r, token)
	if err != nil || len(targets) == 0 || who.Operates(targets...) {
		return err
	}
	return fault.New(fault.Forbidden,
		"the token %s may do what yours may not; revoke it with a wider token, or after `holdfast login`", token.ID)
}

// targetsOf returns what a token may change now.
func (s *Service) targetsOf(ctx context.Context, r store.Reader, token *Token) ([]identity.Target, error) {
	everything := []identity.Target{identity.Everything}
	if token.Scope != "" {
		if !hasTeams(r) {
			return everything, nil
		}
		maker, err := store.Get[tokenArea](r, token.ID)
		if maker == nil {
			return everything, err
		}
		return maker.Area.Targets(), nil
	}
	owner, err := store.Get[User](r, token.Account)
	if owner == nil {
		return nil, err
	}
	holder, err := s.raise(ctx, owner.identity(), nil)
	if err == nil {
		holder, err = s.limit(ctx, holder, token)
	}
	if holder.Role.Includes(identity.Operator) {
		return everything, err
	}
	return holder.Granted().Targets(), err
}

// remove deletes a token.
func (t *Token) remove(tx *store.Tx) {
	tx.Delete(t)
	if (t.Role == identity.Viewer || t.Scope != "") && hasTeams(tx) {
		tx.Delete(&tokenArea{Row: store.Row{ID: t.ID}})
	}
}
