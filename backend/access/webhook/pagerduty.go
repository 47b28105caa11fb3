package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// This file speaks PagerDuty's Events API v2. An alert triggers an incident. If it is about a condition, the webhook
// remembers the incident, and resolves it once the condition is over, however that comes about.

// Condition is a sort of trouble whose end Holdfast can see.
type Condition struct {
	// Kind is that of the alerts' object. Actions, if set, are the only ones that tell of the condition.
	Kind    string
	Actions []string
	// Lasts reports whether the object is still in trouble. One that is not found is not.
	Lasts func(ctx context.Context, name string) (bool, error)
}

// incidentsFormat is the first format that has the table, and whose nodes all know Teams and PagerDuty.
const incidentsFormat = 2

// incident is one that a webhook has triggered, and has yet to resolve.
type incident struct {
	store.Row
	Webhook, Dedup, Object string
}

func (incident) TableName() string { return "webhook_incidents" }

// severities holds those of the actions that are not errors.
var severities = map[string]string{
	"block": "critical", "failover": "critical", "self-fence": "critical",
	"drill": "warning", "flood": "warning",
	"request": "info", "pause": "info", "test": "info", "attestation": "info", "override": "info", "retirement": "info",
}

const (
	longestSummary = 1024
	// resolvePause is how often the conditions of open incidents are looked at.
	resolvePause = 2 * time.Second
)

func (s *Service) conditionOf(object string) (_ *Condition, name string) {
	kind, name, _ := strings.Cut(object, " ")
	at := slices.IndexFunc(s.conditions, func(c Condition) bool { return c.Kind == kind })
	if at < 0 {
		return nil, name
	}
	return &s.conditions[at], name
}

// firstPage triggers an incident for the first record that tells of trouble, and passes over those before it.
func (s *Service) firstPage(hook *row, records []*audit.Record) (message, error) {
	at := slices.IndexFunc(records, func(r *audit.Record) bool {
		isOwnFailure := r.Object == refOf(hook.ID).String() && r.Action == "fail" // which is over, if this arrives
		return !r.Benign && !isOwnFailure
	})
	if at < 0 {
		return message{records: records}, nil
	}
	record, m := records[at], message{records: records[:at+1]}
	key := record.ID
	condition, _ := s.conditionOf(record.Object)
	if condition != nil && (condition.Actions == nil || slices.Contains(condition.Actions, record.Action)) {
		// The digest keeps two clusters' incidents apart.
		key = s.store.Keyring().Digest("incident", []byte(record.Object+" "+record.Action))
		m.opens = &incident{Row: store.Row{ID: hook.ID + " " + key}, Webhook: hook.ID, Dedup: key, Object: record.Object}
	}
	e := s.eventOf(record)
	var err error
	m.body, err = json.Marshal(map[string]any{
		"routing_key": hook.Spec.RoutingKey.Reveal(), "event_action": "trigger", "dedup_key": key,
		"client": "Holdfast", "client_url": e.URL,
		"payload": map[string]any{
			"summary": shorten(strings.TrimPrefix(e.sentence(), "Alert: "), longestSummary),
			"source":  s.publicURL, "severity": cmp.Or(severities[e.Action], "error"), "timestamp": e.Time,
			"component": e.Object, "class": e.Action, "custom_details": e,
		},
	})
	return m, err
}

func (s *Service) sendResolve(ctx context.Context, spec Spec, key string) error {
	body, err := json.Marshal(map[string]string{
		"routing_key": spec.RoutingKey.Reveal(), "event_action": "resolve", "dedup_key": key,
	})
	if err != nil {
		return errCannotCompose
	}
	return post(ctx, spec, key+"-resolve", body)
}

// resolveNext resolves one incident whose condition is over.
func (s *Service) resolveNext(ctx context.Context, hook *row) (reconcile.Result, error) {
	open, err := store.Select[incident](s.store.Reader(ctx), store.Match{"webhook": hook.ID})
	if err != nil || len(open) == 0 {
		return reconcile.Done, err
	}
	for _, i := range open {
		if condition, name := s.conditionOf(i.Object); condition != nil {
			lasts, err := condition.Lasts(ctx, name)
			if err != nil && !fault.Is(err, fault.NotFound) {
				return reconcile.Done, err
			}
			if lasts {
				continue
			}
		}
		if err := s.sendResolve(ctx, hook.Spec, i.Dedup); err != nil {
			return reconcile.Done, err
		}
		return reconcile.After(formats[formatPagerDuty].pause), s.store.Update(ctx, func(tx *store.Tx) error {
			tx.Delete(&incident{Row: store.Row{ID: i.ID}})
			return nil
		})
	}
	return reconcile.After(resolvePause), nil
}

func (s *Service) isFailing(ctx context.Context, name string) (bool, error) {
	at, err := store.Get[cursor](s.store.Reader(ctx), name)
	return at != nil && at.Failure != "", err
}

func forgetIncidents(tx *store.Tx, name string, was Spec) {
	if was.Format != formatPagerDuty {
		return
	}
	open, err := store.Select[incident](tx, store.Match{"webhook": name})
	tx.Fail(err)
	for _, i := range open {
		tx.Delete(i)
	}
}
