package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/base/secret"
)

// Finding is the result of one check of a controller.
type Finding struct {
	Check string `json:"check"`
	// About names a capability and its resource, or nothing for the controller as a whole.
	About  string `json:"about,omitempty"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// The results of a check.
const (
	Passed = "passed"
	Warned = "warned"
	Failed = "failed"
)

// overrun is by how much a call may pass its deadline.
const overrun = time.Second

// Inspect is the part of the conformance suite that changes nothing. Each probe is an observation.
func Inspect(ctx context.Context, d Driver, probes []Call) (all []Finding) {
	var said strings.Builder
	note := func(check, about string, err error, otherwise string) {
		found := Finding{Check: check, About: about, Result: Passed, Detail: otherwise}
		if err != nil {
			found.Result, found.Detail = Failed, err.Error()
		}
		all = append(all, found)
		said.WriteString(found.Detail)
	}
	validation, err := d.Validate(ctx)
	if note("answers", "", err, ""); err != nil {
		return all
	}
	for _, warning := range validation.Warnings {
		all = append(all, Finding{Check: "answers", Result: Warned, Detail: warning})
	}
	if resources, err := d.Resources(ctx); !errors.Is(err, ErrNoDiscovery) {
		note("lists its resources", "", err, fmt.Sprintf("it has %d", len(resources)))
		fmt.Fprint(&said, resources)
	}
	for _, probe := range probes {
		about := strings.TrimSpace(probe.Capability + " " + probe.Resource)
		first, err := observeWithin(ctx, d, probe, probe.TimeoutSeconds)
		if note("observes", about, err, strings.TrimSuffix(string(first.State)+": "+first.Detail, ": ")); err != nil {
			continue
		}
		second, err := observeWithin(ctx, d, probe, probe.TimeoutSeconds)
		if err == nil && (second.State != first.State || second.Site != first.Site) {
			err = fmt.Errorf("it was %s, and then %s", strings.TrimSpace(string(first.State)+" "+first.Site), strings.TrimSpace(string(second.State)+" "+second.Site))
		}
		note("changes nothing by observing", about, err, "")
		if _, err = observeWithin(ctx, d, probe, 0.001); !errors.Is(err, errOverran) {
			err = nil
		}
		note("keeps to a deadline", about, err, "")
	}
	if err = nil; strings.Contains(said.String(), secret.Mask) {
		err = errors.New("it repeats a secret in its answers; Holdfast masks that, but its logs may not")
	}
	note("keeps its secrets", "", err, "")
	return all
}

var errOverran = errors.New("it ran past its deadline")

// observeWithin fails unless the answer is in time, and says something that the role can.
func observeWithin(ctx context.Context, d Driver, probe Call, seconds float64) (Answer, error) {
	limit, began := time.Duration(seconds*float64(time.Second)), time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	probe.Action, probe.TimeoutSeconds = Observe, seconds
	answer, err := d.Call(ctx, probe)
	switch {
	case time.Since(began) > limit+overrun:
		return answer, errOverran
	case err != nil:
		return answer, err
	case answer.State == Unknown:
		return answer, fmt.Errorf("it is unknown: %s", answer.Detail)
	case !probe.Role.Answers(answer.State):
		return answer, fmt.Errorf("%.40q is no state of a %s binding", answer.State, probe.Role)
	}
	return answer, nil
}
