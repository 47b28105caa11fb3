package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/trust"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

const (
	mostEvents  = 500
	sendTimeout = 10 * time.Second
	// giveUpAfter keeps one message that a receiver will never take from holding back all later ones.
	giveUpAfter = 24 * time.Hour
)

// deliver sends what has happened since a webhook's last delivery, or as much of that as one message holds.
func (s *Service) deliver(ctx context.Context, name string) (reconcile.Result, error) {
	r := s.store.Reader(ctx)
	hook, err := store.Get[row](r, name)
	if err != nil || hook == nil {
		return reconcile.Done, err
	}
	at, err := store.Get[cursor](r, name)
	if err != nil || at == nil {
		return reconcile.Done, err
	}
	records, err := audit.Announced(r, hook.Spec.Events, at.Seq, mostEvents)
	switch {
	case err == nil && len(records) == 0 && hook.Spec.Format == formatPagerDuty:
		return s.resolveNext(ctx, hook)
	case err != nil || len(records) == 0:
		return reconcile.Done, err
	}
	sent, failure := s.send(ctx, hook, records)
	if failure == nil {
		records = sent.records
	}
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		current, err := store.Get[cursor](tx, name)
		if current != nil && current.Version == at.Version {
			current.note(ctx, tx, records, failure)
			if failure == nil && sent.opens != nil {
				tx.Put(sent.opens)
			}
		}
		return err
	})
	return reconcile.After(formats[hook.Spec.Format].pause), cmp.Or(failure, err)
}

// note records how a delivery went. Of failures in a row it writes only the first.
func (c *cursor) note(ctx context.Context, tx *store.Tx, records []*audit.Record, failure error) {
	event := audit.Event{Object: refOf(c.ID).String()}
	stale := 0
	for stale < len(records) && tx.Now.Sub(records[stale].Time) > giveUpAfter {
		stale++
	}
	switch {
	case failure == nil:
		c.Seq = records[len(records)-1].Seq
		c.Status = Status{Delivered: &tx.Now}
	case c.Failure == "":
		c.Failure = failure.Error()
		event.Action = "fail"
		event.Detail = "Deliveries fail, and are retried: " + c.Failure
		event.Topic = audit.Alerts
	case stale > 0:
		c.Seq = records[stale-1].Seq
		event.Action = "give-up"
		event.Detail = fmt.Sprintf("%d events could not be delivered within a day.", stale)
	default:
		return
	}
	tx.Put(c)
	if event.Action != "" {
		audit.Write(ctx, tx, event)
	}
}

// SendUrgentAlert sends an alert straight from this node, once, for when there is no quorum to record it.
// It reports no failure, because the alert is recorded, and sent again, when quorum returns.
func (s *Service) SendUrgentAlert(ctx context.Context, event audit.Event) {
	hooks, err := store.Select[row](s.store.Reader(ctx), nil)
	if err != nil {
		return
	}
	record := unstoredRecord(ctx, event)
	var sending sync.WaitGroup
	for _, hook := range hooks {
		if slices.Contains(hook.Spec.Events, audit.Alerts) {
			sending.Go(func() { _, _ = s.send(ctx, hook, []*audit.Record{record}) }) // see above
		}
	}
	sending.Wait()
}

func unstoredRecord(ctx context.Context, event audit.Event) *audit.Record {
	id := strings.ToLower(rand.Text())
	return &audit.Record{ID: id, Time: time.Now().UTC(), Actor: identity.From(ctx).Name, Event: event}
}

// Test sends a webhook an event that means nothing, and says how that went.
func (s *Service) Test(ctx context.Context, name string) error {
	hook, err := find(ctx, s.store.Reader(ctx), name, "test webhooks")
	if err != nil {
		return err
	}
	event := audit.Event{Action: "test", Object: refOf(name).String(), Detail: "This is a test.", Topic: audit.Alerts}
	record := unstoredRecord(ctx, event)
	sent, err := s.send(ctx, hook, []*audit.Record{record})
	if err == nil && sent.opens != nil {
		err = s.sendResolve(ctx, hook.Spec, sent.opens.Dedup)
	}
	if err != nil {
		return fault.New(fault.Unavailable, "webhook %s: %v", name, err)
	}
	return nil
}

// errCannotCompose has no cause, which could quote the URL.
var errCannotCompose = errors.New("the message could not be made")

// send sends the first message about some records.
func (s *Service) send(ctx context.Context, hook *row, records []*audit.Record) (message, error) {
	m, err := s.firstMessage(hook, records)
	if err != nil {
		return m, errCannotCompose
	}
	if m.body == nil {
		return m, nil
	}
	return m, post(ctx, hook.Spec, records[0].ID+"-"+strconv.Itoa(len(m.records)), m.body)
}

// post signs as Standard Webhooks lays down. Its errors leave the URL out.
func post(ctx context.Context, spec Spec, id string, body []byte) error {
	settings, err := trust.TLS(spec.CA)
	if err != nil {
		return errCannotCompose
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, spec.URL.Reveal(), bytes.NewReader(body))
	if err != nil {
		return errCannotCompose
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	if !spec.Secret.IsZero() {
		mac := hmac.New(sha256.New, signingKey(spec.Secret))
		fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	client := trust.Client(settings, sendTimeout)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the receiver: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the receiver answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// signingKey is the secret's bytes, or what it encodes if it is whsec_ and base64.
func signingKey(value secret.Value) []byte {
	encoded, marked := strings.CutPrefix(value.Reveal(), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if marked && err == nil {
		return key
	}
	return []byte(value.Reveal())
}
