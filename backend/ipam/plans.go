package ipam

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/store"
)

// This file is what availability plans mean for hosts and addresses.

// Duty is a plan whose active instance a host carries.
type Duty struct {
	Plan string `json:"plan"`
	Site string `json:"site"`
	// Standby is a site that the plan could switch over to, or "".
	Standby string `json:"-"`
}

func (d Duty) risk() string {
	return fmt.Sprintf("it carries the active instance of plan %s, at site %s; move that first with holdfast plan switchover %[1]s", d.Plan, d.Site)
}

// Duties holds those of each host, by its id, or by a name that counts in every namespace.
type Duties map[string][]Duty

func (d Duties) of(id, name string) []Duty { return slices.Concat(d[id], d[name]) }

func (d *draft) dutyRisks(h *host) []string {
	if d.duties == nil {
		var err error
		d.duties, err = d.readDuties(d.ctx)
		d.tx.Fail(err)
	}
	return each(d.duties.of(h.ID, h.Name), Duty.risk)
}

// followDuties has the hosts whose duties have changed offer their files again, with the risks that they have now.
func (s *Service) followDuties(ctx context.Context) (reconcile.Result, error) {
	duties, err := s.config.Duties(ctx)
	now := fingerprint(duties)
	if err != nil || now == s.followed {
		return reconcile.Done, err
	}
	err = s.update(ctx, func(d *draft) error {
		var ids []string
		names := slices.Collect(maps.Keys(duties))
		err := d.tx.DB().Table(StatesTable).Where("phase = ? AND (id IN ? OR substr(id, instr(id, '/') + 1) IN ? OR instr(offer, '\"duties\"'))", AwaitingApproval, names, names).Pluck("id", &ids).Error
		d.settle(d.hosts(ids))
		return err
	})
	if err == nil {
		s.followed = now
	}
	return reconcile.Done, err
}

// ReserveForPlan makes some addresses the ones that a plan holds. No host is given one, whichever Subnet has it now or later.
func (s *Service) ReserveForPlan(ctx context.Context, tx *store.Tx, plan string, wanted []netip.Addr) error {
	had, err := store.Find[HeldAddress](tx, func(db *gorm.DB) *gorm.DB { return db.Where("plan = ? AND plan != ''", plan) })
	if err != nil || len(had)+len(wanted) == 0 {
		return err
	}
	return s.within(ctx, tx, func(d *draft) error {
		for _, row := range had {
			if addr := netip.MustParseAddr(row.Address); !slices.Contains(wanted, addr) {
				d.ledger.assign(addr, func(a *HeldAddress) { a.Plan = "" })
			}
		}
		for _, addr := range wanted {
			switch held := d.ledger.lookUp(addr); {
			case held != nil && held.Plan == plan:
			case held != nil && (held.Plan != "" || held.Host != "" || d.isPin(held.IPaddr)):
				return fmt.Errorf("%s belongs to %s; choose an address that nothing has", addr, held.holder())
			default:
				d.ledger.assign(addr, func(a *HeldAddress) { a.Plan = plan })
			}
		}
		return nil
	})
}

func (d *draft) isPin(ipaddr string) bool {
	row, err := store.Get[ipaddrRow](d.tx, ipaddr)
	d.tx.Fail(err)
	return row != nil && row.Target != ""
}

const longestCourtesy = 500 * time.Millisecond

// courtesy holds renders back while a plan moves, because each of its commits would wait behind a batch of hosts.
type courtesy struct{ rendered time.Time }

func (c *courtesy) due(sinceUrgency time.Duration) bool {
	if sinceUrgency < store.UrgentStep && time.Since(c.rendered) < longestCourtesy {
		return true
	}
	c.rendered = time.Now()
	return false
}
