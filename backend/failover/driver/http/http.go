// Package http tells an application's health and readiness from its own pages.
package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

var (
	page = &driver.Field{
		Name: "resource", Help: "a path below the URL, such as /healthz",
		Check: driver.Matches(`/\S*`, "must be a path that starts with /"),
	}
	statuses = driver.Field{
		Name: "status", Help: "the good statuses, if not all from 200 to 299",
		Shape: driver.List, Check: driver.Between(100, 599),
	}
	contains  = driver.Field{Name: "contains", Help: "text that a good answer holds"}
	lagField  = driver.Field{Name: "lag_field", Help: "where a JSON answer has the lag in seconds, such as replica.lag"}
	stateless = driver.Field{
		Name: "stateless", Help: "true if the application holds no data, and so has no lag",
		Default: "false", Choices: driver.Flag,
	}
)

// Type is the controller type "http".
var Type = driver.Type{
	Name: "http", Help: "An application's own health and readiness pages.",
	Connection: []driver.Field{
		web.URL("the application's base URL, such as https://shop-east.example.com"),
		driver.CA, driver.Insecure, driver.Node,
	},
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.Bearer, driver.Basic, driver.MTLS},
	Offers: []driver.Offer{{
		Capability: driver.CapabilityFor("health", driver.RoleHealth),
		Help:       "Unhealthy on a bad answer, a refused connection, or a request that hangs.",
		Resource:   page,
		Params:     []driver.Field{statuses, contains},
	}, {
		Capability: driver.CapabilityFor("readiness", driver.RoleReadiness),
		Help:       "Ready on a good answer. Without lag_field or stateless, the lag is unknown.",
		Resource:   page,
		Params:     []driver.Field{statuses, contains, lagField, stateless},
	}},
	Locate: func(connection map[string]string, binding driver.Call) []driver.Location {
		return []driver.Location{driver.At("http", connection["url"]+binding.Resource, connection)}
	},
	Open: func(settings driver.Settings) (driver.Driver, error) {
		client, err := web.New(settings.Connection["url"], settings)
		return application{client}, err
	},
}

type application struct{ *web.Client }

func (a application) Validate(ctx context.Context) (driver.Validation, error) {
	reply, err := a.Do(ctx, http.MethodGet, "", nil)
	if err == nil && reply.Status == http.StatusUnauthorized { // a 403 is what many servers say of their root
		err = reply.Failure()
	}
	return driver.Validation{}, err
}

func (application) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

func (a application) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	if call.Action != driver.Observe {
		return driver.Answer{}, driver.Unsupported(call)
	}
	// A hang is an answer too, so it must be given before the deadline.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(call.TimeoutSeconds*0.9*float64(time.Second)))
	defer cancel()
	var fault string
	reply, err := a.Do(ctx, http.MethodGet, call.Resource, nil)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		fault = a.Base + " refuses connections"
	case errors.Is(err, driver.ErrUnanswered):
		fault = err.Error()
	case err != nil:
		return driver.Answer{}, err
	case !isWanted(reply.Status, call.Params) && reply.Denied(): // a stale password must not cause a failover
		return driver.Answer{}, reply.Failure()
	case !isWanted(reply.Status, call.Params):
		fault = fmt.Sprintf("it answered %d %s", reply.Status, http.StatusText(reply.Status))
	case !bytes.Contains(reply.Body, []byte(call.Params.Text(contains))):
		fault = "its answer lacks the expected text"
	}
	if call.Capability == "health" {
		return driver.Either(fault == "", driver.Healthy, driver.Unhealthy, fault), nil
	}
	answer := driver.Either(fault == "", driver.Ready, driver.NotReady, fault)
	if reply != nil {
		answer.LagSeconds = lagIn(reply.Body, call.Params)
	}
	return answer, nil
}

func isWanted(status int, params driver.Params) bool {
	if listed := params.Text(statuses); listed != "" {
		return slices.Contains(driver.Split(listed), strconv.Itoa(status))
	}
	return status/100 == 2
}

func lagIn(body json.RawMessage, params driver.Params) (lag *float64) {
	if params.Text(lagField) == "" && params.Text(stateless) == "true" {
		return new(0.0)
	}
	for key := range strings.SplitSeq(params.Text(lagField), ".") {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(body, &object) // anything else has no such key
		body = object[key]
	}
	if json.Unmarshal(body, &lag) != nil {
		return nil
	}
	return lag
}
