package engine

import (
	"maps"
	"time"

	"holdfast/backend/failover/driver"
)

// overdue is how long after its deadline a call is taken to be over: time in transit, and a slow clock at the target.
func overdue(timeout time.Duration) time.Duration { return time.Second + timeout/10 }

// span is how long after it is sent a call can take effect.
func (i Intent) span() time.Duration { return i.Timeout + overdue(i.Timeout) + i.Delay }

// Ledger is one node's account of the calls that it has made since it started, which is the zero of its clock.
// The zero value is ready. A node opens an action here before it asks the leader to confirm it, so once
// the ledger has said that an intent is over, no call for it can begin unless the present leader wants it.
type Ledger struct {
	accounts map[account]balance
	sweptAt  time.Duration
}

type account struct {
	plan, binding string
	action        driver.Action
}

type balance struct {
	open  int
	until time.Duration
}

func accountOf(plan string, i Intent) account { return account{plan, i.Binding, i.Action} }

// Inquire says for how much longer this node's calls for an intent can take effect. It may have made one just before it started.
func (l *Ledger) Inquire(now Now, plan string, i Intent) Result {
	b := l.accounts[accountOf(plan, i)]
	return Result{Lost: b.open > 0, Lingers: max(0, max(b.until, i.span())-now.Elapsed)}
}

// Open reports whether the call may go ahead. A feed waits for the one before, so that each node can be late with one at most.
func (l *Ledger) Open(now Now, plan string, i Intent) bool {
	if earlier := l.Inquire(now, plan, i); i.Action == driver.Feed && (earlier.Lost || earlier.Lingers > 0) {
		return false
	}
	if l.accounts == nil {
		l.accounts = map[account]balance{}
	}
	if now.Elapsed >= l.sweptAt+time.Minute { // an account whose calls are over says no more than none does
		l.sweptAt = now.Elapsed
		maps.DeleteFunc(l.accounts, func(_ account, b balance) bool { return b.open == 0 && b.until <= now.Elapsed })
	}
	b := l.accounts[accountOf(plan, i)]
	l.accounts[accountOf(plan, i)] = balance{b.open + 1, b.until}
	return true
}

// Close ends an opened call, and returns the result with its Lingers.
func (l *Ledger) Close(now Now, plan string, i Intent, result Result) Result {
	switch {
	case result.Unanswered:
		result.Lingers = i.span() // a node that was frozen may have sent it only just now
	case result.Failure == "" && !result.Withdrawn:
		result.Lingers = i.Delay
	}
	b := l.accounts[accountOf(plan, i)]
	l.accounts[accountOf(plan, i)] = balance{b.open - 1, max(b.until, now.Elapsed+result.Lingers)}
	return result
}
