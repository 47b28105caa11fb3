// Package redfish switches servers off and on through a BMC's Redfish service.
package redfish

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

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
	Open: func(settings driver.Settings) (driver.Driver, error) {
		client, err := web.New(baseURL(settings.Connection), settings)
		return bmc{client, settings}, err
	},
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

type bmc struct {
	*web.Client
	settings driver.Settings
}

type link struct {
	Path string `json:"@odata.id"`
}

type system struct {
	id                                   string
	Name, PowerState, PowerRestorePolicy string
	Status                               struct{ State string }
	Actions                              struct {
		Reset struct{ Target string } `json:"#ComputerSystem.Reset"`
	}
}

// signIn opens a session, if that is the method. A BMC has few, so each must be ended.
func (b bmc) signIn(ctx context.Context) (signOut func(), err error) {
	if b.settings.AuthMethod != "session" {
		return func() {}, nil
	}
	b.Header.Del("X-Auth-Token")
	var service struct{ Links struct{ Sessions link } }
	if err := b.Get(ctx, root+"/", &service); err != nil {
		return nil, err
	}
	reply, err := b.Do(ctx, http.MethodPost, service.Links.Sessions.Path, map[string]string{
		"UserName": b.settings.Auth["username"], "Password": b.settings.Secrets["password"].Reveal(),
	})
	if err != nil {
		return nil, err
	}
	if reply.Header.Get("X-Auth-Token") == "" {
		return nil, reply.Failure()
	}
	b.Header.Set("X-Auth-Token", reply.Header.Get("X-Auth-Token"))
	return func() {
		if session, err := url.Parse(reply.Header.Get("Location")); err == nil {
			_, _ = b.Do(ctx, http.MethodDelete, session.Path, nil) // or else it expires
		}
	}, nil
}

func (b bmc) systems(ctx context.Context) ([]system, error) {
	signOut, err := b.signIn(ctx)
	if err != nil {
		return nil, err
	}
	defer signOut()
	var collection struct{ Members []link }
	if err := b.Get(ctx, systems, &collection); err != nil {
		return nil, err
	}
	all := make([]system, len(collection.Members))
	for i, member := range collection.Members {
		all[i].id, _ = url.PathUnescape(path.Base(member.Path))
		if err := b.Get(ctx, member.Path, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (b bmc) Validate(ctx context.Context) (found driver.Validation, err error) {
	all, err := b.systems(ctx)
	for _, s := range all {
		if s.PowerRestorePolicy == "AlwaysOn" {
			found.Warnings = append(found.Warnings, fmt.Sprintf("system %s has PowerRestorePolicy AlwaysOn, "+
				"so a power cut would undo its fence; set LastState or AlwaysOff", s.id))
		}
	}
	return found, err
}

func (b bmc) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	all, err := b.systems(ctx)
	for _, s := range all {
		found = append(found, driver.Discovered{ID: s.id, Name: s.Name})
	}
	return found, err
}

var (
	resets = map[driver.Action]string{driver.Fence: "ForceOff", driver.Unfence: "On"}
	// states leaves out PoweringOff, PoweringOn and Paused, which prove nothing either way.
	states = map[string]driver.State{"Off": driver.Fenced, "On": driver.Unfenced}
)

func (b bmc) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	signOut, err := b.signIn(ctx)
	if err != nil {
		return driver.Answer{}, err
	}
	defer signOut()
	var s system
	place := systems + "/" + url.PathEscape(call.Resource)
	if err := b.Get(ctx, place, &s); err != nil {
		return driver.Answer{}, err
	}
	// An empty bay has no power either, and its blade may be running in another.
	if s.Status.State == "Absent" {
		return driver.Answer{}, fmt.Errorf(
			"system %s is absent, so its power state says nothing of any server", call.Resource)
	}
	state, known := states[s.PowerState]
	switch {
	case call.Action == driver.Observe:
		return driver.Either(known, state, driver.Unknown, "PowerState is "+s.PowerState), nil
	case resets[call.Action] == "":
		return driver.Answer{}, driver.Unsupported(call)
	case s.Actions.Reset.Target == "":
		return driver.Answer{}, fmt.Errorf("system %s has no Reset action", call.Resource)
	case call.Action == driver.Unfence && state == driver.Unfenced:
		return driver.Answer{}, nil
	}
	return b.reset(ctx, place, strings.TrimPrefix(s.Actions.Reset.Target, b.Base), call.Action)
}

// reset posts to a system's Reset action. For an unfence, it waits until the system is on.
func (b bmc) reset(ctx context.Context, place, target string, action driver.Action) (driver.Answer, error) {
	reply, err := b.Do(ctx, http.MethodPost, target, map[string]string{"ResetType": resets[action]})
	if err != nil {
		return driver.Answer{}, err
	}
	if reply.Denied() {
		return driver.Answer{}, reply.Failure()
	}
	// Whatever it has answered, the state decides: many say 400 to a system that is off already.
	var complaint error
	var answer driver.Answer
	if reply.Status/100 != 2 {
		complaint = reply.Failure()
		answer.Detail = complaint.Error()
	}
	if action != driver.Unfence {
		return answer, nil
	}
	err = driver.Await(ctx, "the system was on", func() bool {
		var s system
		err := b.Get(ctx, place, &s)
		return err == nil && s.PowerState == "On"
	})
	if err != nil {
		return driver.Answer{}, errors.Join(err, complaint)
	}
	return answer, nil
}
