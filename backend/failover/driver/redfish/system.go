package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

type system struct {
	id                                   string
	Name, PowerState, PowerRestorePolicy string
	Tag                                  string `json:"@odata.etag"`
	Status                               struct{ State string }
	Actions                              struct {
		Reset struct {
			Target  string
			Allowed []string `json:"ResetType@Redfish.AllowableValues"`
			Info    string   `json:"@Redfish.ActionInfo"`
		} `json:"#ComputerSystem.Reset"`
	}
}

func (b bmc) system(ctx context.Context, id string) (system, error) {
	s := system{id: id}
	reply, err := b.read(ctx, systems+"/"+url.PathEscape(id))
	if err != nil {
		return s, err
	}
	err = reply.Decode(&s)
	s.PowerState, s.Tag = strings.TrimSpace(s.PowerState), cmp.Or(reply.Header.Get("ETag"), s.Tag)
	return s, err
}

// allowedResets returns none if the BMC does not say.
func (b bmc) allowedResets(ctx context.Context, s system) []string {
	reset := s.Actions.Reset
	if len(reset.Allowed) > 0 || reset.Info == "" {
		return reset.Allowed
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	ctx, cancel := context.WithTimeout(ctx, longestSearch/4) // the power state must not wait for this
	defer cancel()
	_ = b.get(ctx, pathOf(reset.Info), &info)
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			return parameter.AllowableValues
		}
	}
	return nil
}

// couldSwitch says why a system could not leave its present state. Some BMCs list only the resets that apply now.
func (b bmc) couldSwitch(ctx context.Context, s system) error {
	if s.Actions.Reset.Target == "" {
		return errNoReset(s)
	}
	wanted := []string{"ForceOff"}
	if s.PowerState == "Off" {
		wanted = []string{"On", "ForceOn"}
	}
	allowed := b.allowedResets(ctx, s)
	isAllowed := func(reset string) bool { return slices.Contains(allowed, reset) }
	if len(allowed) == 0 || slices.ContainsFunc(wanted, isAllowed) {
		return nil
	}
	return fmt.Errorf("system %s does not allow %s, only %s; update the BMC's firmware, or use the type ipmi",
		s.id, wanted[0], strings.Join(allowed, ", "))
}

func errNoReset(s system) error { return fmt.Errorf("system %s has no Reset action", s.id) }

func (b bmc) switchOff(ctx context.Context, s system) (driver.Answer, error) {
	return b.reset(ctx, s, "ForceOff", "Off")
}

// switchOn waits until the system is on.
func (b bmc) switchOn(ctx context.Context, s system) (driver.Answer, error) {
	if s.PowerState == "On" {
		return driver.Answer{}, nil
	}
	resetType := "On"
	if allowed := b.allowedResets(ctx, s); !slices.Contains(allowed, "On") && slices.Contains(allowed, "ForceOn") {
		resetType = "ForceOn"
	}
	answer, err := b.reset(ctx, s, resetType, "On")
	if err != nil {
		return answer, err
	}
	err = driver.Await(ctx, "the system was on", func() bool {
		now, err := b.system(ctx, s.id)
		return err == nil && now.PowerState == "On"
	})
	if err != nil && answer.Detail != "" {
		err = errors.Join(err, errors.New(answer.Detail))
	}
	return answer, err
}

// notYet matches how an iDRAC and an iLO refuse a reset while they are still at the last one.
var notYet = regexp.MustCompile(`SYS518|InvalidOperationForSystemState`)

// reset posts to a system's Reset action. Whatever the BMC answers, the state decides:
// many say 400 or 409 to a system that is so already.
func (b bmc) reset(ctx context.Context, s system, resetType, wanted string) (driver.Answer, error) {
	if s.Actions.Reset.Target == "" {
		return driver.Answer{}, errNoReset(s)
	}
	for {
		reply, err := b.post(ctx, s, resetType)
		switch {
		case err != nil:
			return driver.Answer{}, err
		case reply.Status/100 == 2:
			return driver.Answer{}, nil
		case reply.Denied():
			return driver.Answer{}, reply.Failure()
		}
		complaint := driver.Answer{Detail: reply.Failure().Error()}
		isBusy := reply.Status == http.StatusServiceUnavailable || notYet.Match(reply.Body)
		if !isBusy || s.PowerState == wanted || !rest(ctx) {
			return complaint, nil
		}
		if s, err = b.system(ctx, s.id); err != nil || s.PowerState == wanted {
			return complaint, err
		}
	}
}

// post sends the system's ETag only to a BMC that asks for it, as others refuse their own.
func (b bmc) post(ctx context.Context, s system, resetType string) (*web.Reply, error) {
	r := request{
		method: http.MethodPost, path: pathOf(s.Actions.Reset.Target), body: map[string]string{"ResetType": resetType},
	}
	reply, err := b.do(ctx, r)
	if err != nil || reply.Status != http.StatusPreconditionRequired && reply.Status != http.StatusPreconditionFailed {
		return reply, err
	}
	r.ifMatch = cmp.Or(s.Tag, "*")
	return b.do(ctx, r)
}
