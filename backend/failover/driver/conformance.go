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

// inspection gathers findings, and all the text that the controller has sent.
type inspection struct {
	findings []Finding
	heard    strings.Builder
}

// note adds a finding, which has failed if there is an error, and otherwise has the detail.
func (i *inspection) note(check, about string, err error, detail string) {
	found := Finding{Check: check, About: about, Result: Passed, Detail: detail}
	if err != nil {
		found.Result, found.Detail = Failed, err.Error()
	}
	i.findings = append(i.findings, found)
	i.heard.WriteString(found.Detail)
}

// Inspect is the part of the conformance suite that changes nothing. Each probe is an observation.
func Inspect(ctx context.Context, d Driver, probes []Call) []Finding {
	var i inspection
	validation, err := d.Validate(ctx)
	i.note("answers", "", err, "")
	if err != nil {
		return i.findings
	}
	for _, warning := range validation.Warnings {
		i.findings = append(i.findings, Finding{Check: "answers", Result: Warned, Detail: warning})
	}
	resources, err := d.Resources(ctx)
	if !errors.Is(err, ErrNoDiscovery) {
		i.note("lists its resources", "", err, fmt.Sprintf("it has %d", len(resources)))
		fmt.Fprint(&i.heard, resources)
	}
	for _, probe := range probes {
		i.probe(ctx, d, probe)
	}
	var leak error
	if strings.Contains(i.heard.String(), secret.Mask) {
		leak = errors.New("it repeats a secret in its answers; Holdfast masks that, but its logs may not")
	}
	i.note("keeps its secrets", "", leak, "")
	return i.findings
}

func (i *inspection) probe(ctx context.Context, d Driver, probe Call) {
	about := strings.TrimSpace(probe.Capability + " " + probe.Resource)
	first, err := observeWithin(ctx, d, probe, probe.TimeoutSeconds)
	i.note("observes", about, err, strings.TrimSuffix(string(first.State)+": "+first.Detail, ": "))
	if err != nil {
		return
	}
	var obstacle error
	if first.Obstacle != "" {
		obstacle = errors.New(first.Obstacle)
	}
	i.note("could act", about, obstacle, "")
	second, err := observeWithin(ctx, d, probe, probe.TimeoutSeconds)
	if err == nil && stateAndSite(second) != stateAndSite(first) {
		err = fmt.Errorf("it was %s, and then %s", stateAndSite(first), stateAndSite(second))
	}
	i.note("changes nothing by observing", about, err, "")

	// With so little time the call may well fail. It only must not take longer.
	var late error
	if _, err := observeWithin(ctx, d, probe, 0.001); errors.Is(err, errOverran) {
		late = err
	}
	i.note("keeps to a deadline", about, late, "")
}

func stateAndSite(a Answer) string { return strings.TrimSpace(string(a.State) + " " + a.Site) }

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
