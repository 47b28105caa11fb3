// Package redfish switches servers off and on through a BMC's Redfish service.
package redfish

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

// Type is the controller type "redfish".
var Type = driver.Type{
	Name: "redfish", Help: "A BMC that speaks Redfish.",
	Connection: []driver.Field{
		web.URL("the BMC's URL with no path, such as https://bmc-east.example.com"), driver.CA, driver.Insecure,
	},
	AuthMethods: []driver.AuthMethod{
		driver.Basic, {Name: "session", Config: driver.Basic.Config, Secrets: driver.Basic.Secrets},
	},
	Offers: []driver.Offer{{
		Capability: driver.FenceCapability("power", driver.Compute),
		Help:       "Cuts the power with ForceOff. Only the state Off counts.",
		Resource: &driver.Field{
			Name: "resource", Help: "the system's id, such as System.Embedded.1", Required: true,
			Check: driver.Matches(`\w[^/\s]*`, "must be a system's id, not its path"),
		},
	}},
	Locate: locate,
	Open:   open,
}

// baseURL accepts a URL with or without the service's root.
func baseURL(connection map[string]string) string {
	return strings.TrimSuffix(strings.TrimRight(connection["url"], "/"), root)
}

func locate(connection map[string]string, binding driver.Call) []driver.Location {
	location := driver.At(driver.PowerFamily, baseURL(connection), connection)
	location.Naming = "system"
	return []driver.Location{location.Within(driver.NormalName(binding.Resource))}
}

const (
	root    = "/redfish/v1"
	systems = root + "/Systems"
)

func (b bmc) systems(ctx context.Context) ([]system, error) {
	paths, err := b.members(ctx, systems)
	if err != nil {
		return nil, err
	}
	all := make([]system, len(paths))
	for i, place := range paths {
		id, _ := url.PathUnescape(path.Base(place))
		if all[i], err = b.system(ctx, id); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (b bmc) Validate(ctx context.Context) (found driver.Validation, err error) {
	defer b.account.use()()
	all, err := b.systems(ctx)
	if err != nil {
		return found, err
	}
	for _, s := range all {
		if s.PowerRestorePolicy == "AlwaysOn" {
			found.Warnings = append(found.Warnings, fmt.Sprintf("system %s has PowerRestorePolicy AlwaysOn, "+
				"so a power cut would undo its fence; set LastState or AlwaysOff", s.id))
		}
	}
	b.learnRole(ctx)
	if err := b.account.maySwitch(); err != nil {
		found.Unfit = map[string]string{"power": err.Error()}
	}
	return found, nil
}

// learnRole notes the user's role, if the BMC shows it. That takes many requests, so an observation goes by the note.
func (b bmc) learnRole(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestSearch)
	defer cancel()
	paths, _ := b.members(ctx, root+"/AccountService/Accounts")
	for _, place := range paths {
		var user struct{ UserName, RoleID string }
		if b.get(ctx, place, &user) == nil && user.UserName == b.username {
			b.account.setRole(user.RoleID)
			return
		}
	}
}

// longestSearch is how long a validation spends on what it can do without.
const longestSearch = 4 * time.Second

// powerlessRoles are the roles that Redfish and its vendors define without the right to reset a system.
var powerlessRoles = []string{"readonly", "readonlyuser", "noaccess", "none"}

func (a *account) maySwitch() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.Contains(powerlessRoles, strings.ToLower(a.role)) {
		return fmt.Errorf("the user has the role %s, and cannot switch the power; give it Operator", a.role)
	}
	return nil
}

func (b bmc) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	defer b.account.use()()
	all, err := b.systems(ctx)
	for _, s := range all {
		found = append(found, driver.Discovered{ID: s.id, Name: s.Name})
	}
	return found, err
}

// states leaves out PoweringOff, PoweringOn and Paused, which prove nothing either way.
var states = map[string]driver.State{"Off": driver.Fenced, "On": driver.Unfenced}

func (b bmc) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	defer b.account.use()()
	s, err := b.system(ctx, call.Resource)
	if err != nil {
		return driver.Answer{}, err
	}
	// An empty bay has no power either, and its blade may be running in another.
	if s.Status.State == "Absent" {
		return driver.Answer{}, fmt.Errorf(
			"system %s is absent, so its power state says nothing of any server", call.Resource)
	}
	switch call.Action {
	case driver.Observe:
		answer := driver.Answer{State: cmp.Or(states[s.PowerState], driver.Unknown), Detail: "PowerState is " + s.PowerState}
		return answer.Despite(cmp.Or(b.account.maySwitch(), b.couldSwitch(ctx, s))), nil
	case driver.Fence:
		return b.switchOff(ctx, s)
	case driver.Unfence:
		return b.switchOn(ctx, s)
	}
	return driver.Answer{}, driver.Unsupported(call)
}
