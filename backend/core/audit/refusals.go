package audit

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
)

// What a node records of refusals one by one. The rest it only counts, so a flood cannot fill the disk.
const (
	sourceBurst = 50
	sourceEvery = 5 * time.Minute
	classBurst  = 1000
	classEvery  = 24 * time.Hour / classBurst

	firstSummary   = 5 * time.Second
	longestSummary = time.Hour

	longestRefusal = 500
)

// IsRefusal reports whether an error is one that the trail records: a caller was turned away,
// or a rule kept a change from being made. A malformed request is no refusal.
func IsRefusal(err error, changes bool) bool {
	switch fault.Public(err).Code {
	case fault.Unauthorized, fault.Forbidden, fault.RateLimited:
		return true
	case fault.Refused, fault.Conflict:
		return changes
	}
	return false
}

// Refuse records that the caller was refused an action, and why.
func (t *Trail) Refuse(ctx context.Context, action, object string, cause error) {
	if !t.refusals.admit(identity.From(ctx), time.Now()) {
		t.summarizer.Wake(spoolKey)
		return
	}
	t.Spool(ctx, Refused, Event{Action: clip(action), Object: clip(object), Detail: clip(fault.Public(cause).Message)})
}

func clip(text string) string {
	if len(text) > longestRefusal {
		return strings.ToValidUTF8(text[:longestRefusal], "") + "…"
	}
	return text
}

// summarize records how many refusals were only counted.
func (t *Trail) summarize(ctx context.Context, _ string) (reconcile.Result, error) {
	detail, wait := t.refusals.summary(time.Now())
	if detail != "" {
		t.Spool(ctx, Refused, Event{Action: "flood", Detail: detail, Topic: Alerts})
	}
	if wait > 0 {
		return reconcile.After(wait), nil
	}
	return reconcile.Done, nil
}

// refusalBudget decides which refusals get a record. Strangers and those who have signed
// in draw on separate budgets, so that a flood from outside hides nothing that a user does.
type refusalBudget struct {
	mu       sync.Mutex
	bySource *simplelru.LRU[string, *rate.Limiter]
	// Callers who have signed in have a budget of their own, which strangers cannot use up.
	signedIn, strangers *rate.Limiter

	counted int
	latest  string
	// A summary is due at a time, and the wait for the next doubles while the flood lasts.
	due  time.Time
	wait time.Duration
}

func newRefusalBudget() *refusalBudget {
	sources, _ := simplelru.NewLRU[string, *rate.Limiter](4096, nil) // only a size below 1 is an error
	class := func() *rate.Limiter { return rate.NewLimiter(rate.Every(classEvery), classBurst) }
	return &refusalBudget{bySource: sources, signedIn: class(), strangers: class()}
}

func (b *refusalBudget) admit(who identity.Identity, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	source := strings.TrimSpace(who.Name + " " + who.Address)
	own, known := b.bySource.Get(source)
	if !known {
		own = rate.NewLimiter(rate.Every(sourceEvery), sourceBurst)
		b.bySource.Add(source, own)
	}
	class := b.signedIn
	if who.Name == "" {
		class = b.strangers
	}
	if own.AllowN(now, 1) && class.AllowN(now, 1) {
		return true
	}
	if b.counted == 0 {
		if now.Sub(b.due) > longestSummary {
			b.wait = 0
		}
		b.wait = min(max(2*b.wait, firstSummary), longestSummary)
		b.due = now.Add(b.wait)
	}
	b.counted++
	b.latest = source
	return false
}

// summary returns the text of a summary that is due, or how long it is until one will be.
func (b *refusalBudget) summary(now time.Time) (detail string, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counted == 0 {
		return "", 0
	}
	if now.Before(b.due) {
		return "", b.due.Sub(now)
	}
	detail = fmt.Sprintf("%d more refusals in %s were counted, and not recorded one by one. The last came from %s.",
		b.counted, b.wait, b.latest)
	b.counted = 0
	return detail, 0
}
